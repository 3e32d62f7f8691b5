#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Mount points: their seal, the files that they hide, and a writer that races a mount.

source "$BATS_TEST_DIRNAME/harness.bash"

is_sealed() {
    exits 1 tee "$1/stray" </dev/null && says "Operation not permitted"
}

one_folder() {
    mkdir -p site
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
}

# checksum TABLE KEY VALUE: that of a row in the journal, which is FNV-1a.
checksum() {
    local sum=2166136261 byte

    for byte in $(printf '%s\0' "$@" | od -An -v -tu1); do
        sum=$(((sum ^ byte) * 16777619 & 0xffffffff))
    done
    echo "$sum"
}

# Leaves mnt/site and its row in the journal as release 1 has them. Stops berthd.
unseal_like_release_1() {
    local row

    stop
    mkdir beneath
    mount --bind --make-private mnt beneath
    chattr -i beneath/site
    chmod 755 beneath/site
    umount beneath
    row=$(sqlite3 state/journal.db "SELECT value FROM records WHERE kind = 'mount'" | jq -c 'del(.point)')
    sqlite3 state/journal.db "UPDATE records SET value = '$row',
        sum = $(checksum mount volume:site/data/site "$row") WHERE kind = 'mount'"
}

@test "a mount point takes no writes while its mount is gone, and leaves with its volume" {
    mkdir site
    echo text >site/file
    config <<END
claims = ( { name = "db"; size = "16MiB"; $(at db) } );
volumes = ( $(folder site) );
workloads = ( $(workload file 'volume = "site"; sub_path = "file";'),
  { name = "w"; mounts = ( { name = "m"; volume = "site"; } ); } );
END
    start
    stop
    umount mnt/db mnt/file run/workloads/w/m
    is_sealed mnt/db
    is_sealed run/workloads/w/m
    exits 1 tee mnt/file <<<stray
    start
    touch mnt/db/file run/workloads/w/m/other
    config </dev/null
    reload
    nothing_left
}

@test "a folder that the admin made is never sealed" {
    mkdir -m 750 mnt mnt/site
    one_folder
    stop
    umount mnt/site
    touch mnt/site/file
    equal "$(stat -c %a mnt/site)" 750
}

@test "a mount point of release 1 is sealed beneath its mount" {
    one_folder
    table=$(mount_table)
    unseal_like_release_1
    start
    equal "$(mount_table)" "$table"
    touch mnt/site/file
    stop
    umount mnt/site
    is_sealed mnt/site
}

@test "a mount point of release 1 is sealed after a boot, though its volume does not come up" {
    one_folder
    unseal_like_release_1
    forget_boot
    rmdir site
    launch
    eventually reports "$T/site does not exist"
    is_sealed mnt/site
}

@test "a mount point that took writes under release 1 is sealed, warned of, and keeps its files" {
    one_folder
    unseal_like_release_1
    umount mnt/site
    echo stray >mnt/site/file
    start
    reports "$T/mnt/site was not empty"
    stop
    umount mnt/site
    is_sealed mnt/site
    config </dev/null
    start
    holds mnt/site/file stray
    equal "$(stat -c %a mnt/site)" 755
    rm mnt/site/file
}

@test "a sealed point within a volume stops neither fs_group nor that volume's deletion" {
    mkdir child
    config <<<'classes = ( { name = "dirs"; type = "host-path"; } );'
    start
    apply <<END
claims = ( { name = "top"; class = "dirs"; $(at top) } );
volumes = ( $(folder child "$(at top/in)") );
END
    apply <<<"workloads = ( $(workload w 'claim = "top";' 'fs_group = 999;') );"
    is_sealed mnt/w/in
    mkdir mnt/top/left
    chmod 1555 mnt/top/left # as if its mount had left the files during a reboot
    chattr +i mnt/top/left
    delete workload w
    delete volume child
    delete claim top
    [[ ! -e state/pools/host-path/n1-top ]]
}

@test "a mount point on a filesystem without attributes stops all but root" {
    mkdir mnt
    mount -t ramfs -o mode=755 plain mnt
    one_folder
    stop
    umount mnt/site
    equal "$(stat -c %a mnt/site)" 1555
    config </dev/null
    start
    is_empty mnt
}

@test "plan, apply and status warn of hidden files, until they are gone" {
    mkdir -p mnt/db beneath
    echo old >mnt/db/rows
    config </dev/null
    start
    echo "claims = ( { name = \"db\"; size = \"16MiB\"; $(at db) } );" >db.conf
    exits 0 berthctl plan -f db.conf
    says "db.conf:1" "$T/mnt/db is not empty" hidden
    exits 0 berthctl apply -f db.conf --wait
    says "$T/mnt/db is not empty" hidden
    reports "$T/mnt/db was not empty" hidden
    stop
    start
    reports "$T/mnt/db was not empty"
    mount --bind --make-private mnt beneath
    holds beneath/db/rows old
    rm beneath/db/rows
    is volume n1-db .health healthy
    eventually not reports hidden
}

@test "neither a volume's own files nor a nested mount count as hidden" {
    mkdir child parent
    touch child/file parent/file
    config <<<"volumes = ( $(folder child "$(at top/deep/in)") );"
    start
    for _ in first again; do
        exits 0 apply <<<"volumes = ( $(folder parent "$(at top)") );"
        not says hidden
    done
    settle
    not reports hidden
}

@test "a mount point far beneath a read-only or immutable folder is refused with that cause" {
    mkdir site child fixed
    chattr +i fixed
    config <<END
volumes = ( $(folder site "read_only = true; $(at top)"), $(folder child "$(at top/a/b)") );
workloads = ( { name = "w"; mounts = ( { name = "m"; volume = "child"; at = "$T/fixed/a/b"; } ); } );
END
    launch
    named=0
    eventually reports "$T/mnt/top/a/b: Read-only file system" "$T/mnt/top is mounted read-only" \
        "$T/fixed is immutable" || named=$?
    chattr -i fixed
    equal "$named" 0
}

@test "a writer that races a read-only publish never gets in, here or in a slave namespace" {
    cc -D_GNU_SOURCE -o racer "$TOP/tests/system/racer.c"
    mkdir -p site mnt/w{1..8}
    config <<<"volumes = ( $(folder site) );"
    start
    background ./racer mnt/w{1..8}/here
    background unshare --mount --propagation slave ./racer mnt/w{1..8}/slave
    for n in {1..8}; do
        eventually test -e "mnt/w$n/here" -a -e "mnt/w$n/slave" # both are at it
        apply <<<"workloads = ( $(workload "w$n" 'volume = "site"; read_only = true;') );"
        is_empty site
    done
    wait "${STARTED[0]}"
    wait "${STARTED[1]}"
    is_empty site
}
