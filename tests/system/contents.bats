#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Growth, usage and ownership.

source "$BATS_TEST_DIRNAME/harness.bash"

@test "XFS doubles under a writer" {
    grows_online xfs 320
}

@test "btrfs doubles under a writer" {
    grows_online btrfs 256
}

@test "shrinking is refused" {
    config <<<"claims = ( { name = \"db\"; size = \"64MiB\"; $(at db) } );"
    start
    edit_config s/64MiB/32MiB/
    exits 1 berthctl reload
    says shrink
    is claim db '[.size, .actual_size]' "[$((64 * MiB)),$((64 * MiB))]"
}

@test "a block-mode claim grows in place" {
    config <<<"claims = ( { name = \"db\"; size = \"8MiB\"; mode = \"block\"; $(at db) } );"
    start
    edit_config s/8MiB/16MiB/
    reload
    equal "$(blockdev --getsize64 mnt/db)" $((16 * MiB))
}

@test "usage of a filesystem is what statfs says" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start
    dd if=/dev/zero of=mnt/v/file bs=1M count=8 conv=fsync status=none
    eventually is volume v ".usage.used >= 8 * $MiB" true
    is volume v '.usage | "\(.capacity) \(.inodes)"' "$(capacity mnt/v) $(stat -f -c %c mnt/v)"
}

@test "usage of a folder counts only what is in it" {
    mkdir -p site/deep outside
    dd if=/dev/zero of=site/deep/file bs=1M count=2 status=none
    dd if=/dev/zero of=outside/file bs=1M count=8 status=none
    ln -s ../outside site/link
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    equal "$(berthctl get volume site --json | jq ".[0].usage.used / $MiB | floor")" 2
}

@test "root_uid, root_gid and root_mode are set once" {
    root='root_uid = 12; root_gid = 34; root_mode = "0710";'
    config <<END
classes = ( { name = "f"; type = "host-path"; $root } );
claims = ( { name = "a"; size = "32MiB"; $root $(at a) }, { name = "b"; class = "f"; $(at b) } );
END
    start
    equal "$(stat -c %u:%g:%a mnt/a mnt/b | xargs)" "12:34:710 12:34:710"
    chmod 755 mnt/a mnt/b
    reboot_machine
    start
    equal "$(stat -c %a mnt/a mnt/b | xargs)" "755 755"
}

@test "fs_group sets group, access and setgid, and follows no link" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start
    mkdir -m 700 mnt/v/dir
    install -m 600 /dev/null mnt/v/dir/file
    install -m 600 /dev/null outside
    ln -s "$T/outside" mnt/v/link
    apply <<<"workloads = ( $(workload w 'volume = "v";' 'fs_group = 999;') );"
    equal "$(stat -c %g:%a mnt/w/dir mnt/w/dir/file outside | xargs)" "999:2770 999:660 0:600"
    equal "$(stat -c %g mnt/w)" 999
}

@test "a second mount of 100,000 files with the same fs_group walks nothing, unless told to" {
    mkdir pool
    mount -t tmpfs pool pool
    config <<END
classes = ( { name = "c"; type = "host-path"; params = { pool = "$T/pool"; }; } );
claims = ( { name = "db"; class = "c"; } );
END
    start
    seq 100000 | env -C pool/n1-db xargs touch
    apply <<<"workloads = ( $(workload w 'claim = "db";' 'fs_group = 999;') );"
    equal "$(find mnt/w/ -type f -gid 999 | wc -l)" 100000
    delete workload w
    chgrp 0 pool/n1-db/50000 # any walk would put this right
    berthctl apply -f applied.conf --wait
    equal "$(stat -c %g mnt/w/50000)" 0
    apply <<<"workloads = ( $(workload x 'claim = "db";' 'fs_group = 999; fs_group_policy = "always";') );"
    equal "$(stat -c %g mnt/w/50000)" 999
}

@test "fs_group leaves a static host path, and a read-only mount, alone" {
    mkdir site
    config <<END
volumes = ( $(folder site), $(image v) );
workloads = ( $(workload a 'volume = "site";' 'fs_group = 999;'),
  $(workload b 'volume = "v"; read_only = true;' 'fs_group = 999;') );
END
    start
    equal "$(stat -c %g mnt/a mnt/b | xargs)" "0 0"
}

@test "a workload's groups are its own and its volumes', without repeats" {
    mkdir a b
    config <<END
volumes = ( $(folder a 'gid = 7;'), $(folder b 'gid = 8;') );
workloads = ( { name = "w"; groups = [ 5, 7 ];
  mounts = ( { name = "a"; volume = "a"; }, { name = "b"; volume = "b"; } ); } );
END
    start
    is workload w '.groups | sort' "[5,7,8]"
}
