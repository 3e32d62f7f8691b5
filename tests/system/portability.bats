#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What differs between machines: the width of sizes and times, and the age of the tools.

source "$BATS_TEST_DIRNAME/harness.bash"

GiB=$((1024 * MiB))

# features TOOL...: the lines in which it describes the image a.img, once that is down.
features() {
    config </dev/null
    reload
    "$@" a.img
}

@test "a claim of 5 GiB has 5 GiB, and grows to 9" {
    config <<END
classes = ( { name = "c"; type = "loop-block"; fs = "xfs"; } );
claims = ( { name = "db"; class = "c"; size = "5GiB"; $(at db) } );
END
    start
    equal "$(stat -c %s state/pools/loop-block/*.img)" $((5 * GiB))
    (($(capacity mnt/db) > 4 * GiB))
    edit_config s/5GiB/9GiB/
    reload
    is claim db .actual_size $((9 * GiB))
    (($(capacity mnt/db) > 8 * GiB))
}

@test "a disk of 5 GiB with data in its last MiB is not formatted" {
    truncate -s $((5 * GiB - 4096)) disk.img
    printf '%-4096s' precious >>disk.img
    config <<END
volumes = ( { name = "d"; type = "block"; params = { device = "$(losetup -f --show disk.img)"; };
              $(at d) } );
END
    launch
    eventually reports "nothing was formatted"
    cmp -n "$MiB" disk.img /dev/zero
}

@test "a folder with a file of 5 GiB, dated after 2038, is measured, regrouped and deleted" {
    config <<<'classes = ( { name = "c"; type = "host-path"; } );'
    start
    apply <<<"claims = ( { name = \"a\"; class = \"c\"; $(at a) } );"
    cp applied.conf claim.conf
    truncate -s 5G mnt/a/large
    # On a 32-bit system, touch itself may not know such a date.
    TZ=UTC tar -C mnt/a --format=posix --pax-option=mtime:=2208988800 -cS large | tar -C mnt/a -x
    equal "$(stat -c %Y mnt/a/large)" 2208988800
    apply <<<"workloads = ( $(workload w 'claim = "a";' 'fs_group = 4242;') );"
    equal "$(stat -c %g mnt/a/large)" 4242
    delete -f applied.conf
    delete -f claim.conf
    equal "$(find state -name large)" ""
}

@test "the flags that pkg-config gives a vendor make sizes and times 64 bits wide" {
    local folder=${BERTH_PREFIX:+$BERTH_PREFIX/lib/pkgconfig} flags

    read -ra flags < <(PKG_CONFIG_PATH=${folder:-${BERTH_BUILD:-$TOP/build/strict}/sdk} \
        pkg-config --cflags berth-driver)
    cc "${flags[@]}" -fsyntax-only -x c - <<END
#include <sys/types.h>
_Static_assert(sizeof(off_t) == 8 && sizeof(ino_t) == 8 && sizeof(time_t) == 8, "too narrow");
END
}

@test "XFS is made without the features that Linux 5.15 lacks" {
    config <<<"volumes = ( $(image a "fs = \"xfs\"; $(at a)" 300MiB) );"
    start
    exits 0 features xfs_db -r -c info
    says reflink=1
    not grep -E '(nrext64|exchange|parent|metadir)=1' <<<"$output"
}

@test "btrfs is made without the features that Linux 5.15 lacks" {
    config <<<"volumes = ( $(image a "fs = \"btrfs\"; $(at a)" 128MiB) );"
    start
    exits 0 features btrfs inspect-internal dump-super
    says SKINNY_METADATA
    not grep BLOCK_GROUP_TREE <<<"$output"
}

@test "an mkfs.ext4 that does not know assume_storage_prezeroed formats all the same" {
    cat >bin/mkfs.ext4 <<END
#!/bin/bash
echo "\$*" >>"$T/runs"
exec $(command -v mkfs.ext4) "\${@//assume_storage_prezeroed/unheard_of}"
END
    chmod +x bin/mkfs.ext4
    config <<<"volumes = ( $(image a "$(at a)") );"
    start
    mounted mnt/a
    contains "$(head -n 1 runs)" assume_storage_prezeroed
    contains "$(tail -n 1 runs)" nodiscard
}

@test "a failed mount gives the kernel's own message, where libmount has it" {
    local version

    config <<<"volumes = ( $(image a "mount_options = [ \"unheard_of\" ]; $(at a)") );"
    launch
    eventually reports "ext4 rejects it" unheard_of
    version=$(pkg-config --modversion mount)
    if printf '%s\n' 2.40 "$version" | sort -CV; then
        reports "Unknown parameter 'unheard_of'"
    else
        reports "dmesg says more"
    fi
}
