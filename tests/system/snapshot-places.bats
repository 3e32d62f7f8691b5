#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Where the bundled drivers keep a snapshot, and what they refuse for want of a safe place.

source "$BATS_TEST_DIRNAME/harness.bash"
source "$BATS_TEST_DIRNAME/trees.bash"

hidden_entries() {
    find "$1" -mindepth 1 -maxdepth 1 -name '.berth-*' -printf '%f\n' | sed -E 's/-[0-9a-f-]{32,}$//' | sort | xargs
}

shares_blocks() {
    filefrag -v "$1" | grep -q shared
}

@test "a declared folder comes back with all that it had, and nothing is left beside it" {
    mkdir site
    plant site
    cp -a site before
    config <<<"volumes = ( $(folder site) );"
    start
    berthctl snapshot site --name s
    equal "$(stat -c %u:%a .berth-snapshot-*)" 0:700
    rm -r site/locked site/plain
    echo later >site/later
    chmod 700 site
    berthctl restore site@s
    same_trees before site
    berthctl export site@s -o site.tar.zst
    berthctl get snapshots --json | jq -r '.[].name' | xargs berthctl delete snapshot --wait
    equal "$(hidden_entries .)" ""
}

@test "a declared image keeps its owner and mode through a restore" {
    config <<<"volumes = ( $(image v "$(at v)" 16MiB) );"
    start
    echo old >mnt/v/file
    chown 7:8 v.img
    chmod 640 v.img
    berthctl snapshot v --name s
    echo new >mnt/v/file
    berthctl stop v
    berthctl restore v@s
    berthctl start v
    holds mnt/v/file old
    equal "$(stat -c %u:%g:%a v.img)" 7:8:640
    equal "$(hidden_entries .)" ".berth-snapshot .berth-snapshot"
}

@test "a mount point, a link and a file are refused, with the reason" {
    mkdir disk real
    cover disk
    ln -s real link
    touch note
    config <<END
volumes = ( $(folder disk), $(folder link),
  { name = "note"; type = "host-path"; params = { path = "$T/note"; kind = "file"; }; } );
END
    start
    exits 1 berthctl snapshot disk
    says "is a mount point" "declare a folder within it"
    exits 1 berthctl snapshot link
    says "is a link"
    exits 1 berthctl snapshot note
    says "is not a directory"
    equal "$(hidden_entries .)" ""
}

@test "a restore does not carry away a mount within the folder" {
    mkdir -p site/uploads
    config <<<"volumes = ( $(folder site) );"
    start
    cover site/uploads
    echo kept >site/uploads/file
    berthctl snapshot site --name s --live
    exits 1 berthctl restore site@s
    holds site/uploads/file kept
    mounted site/uploads
}

@test "a snapshot whose disk is not mounted is not taken for deleted" {
    mount_new ext4 disk 16M
    mkdir disk/site
    config <<<"volumes = ( { name = \"site\"; type = \"host-path\"; params = { path = \"$T/disk/site\"; }; } );"
    start
    berthctl snapshot site --name s
    umount disk
    berthctl delete snapshot site@s
    eventually grep -q "which is not mounted" log
    is snapshot site@s .state deleting
    mount -o loop disk.img disk
    berthctl retry
    eventually equal_hidden disk ""
}

equal_hidden() {
    equal "$(hidden_entries "$1")" "$2"
}

# thick_stays_thick FS
thick_stays_thick() {
    mount_new "$1" pool
    config <<END
classes = ( { name = "thin"; type = "loop-block"; size = "16MiB"; params = { pool = "$T/pool"; }; },
  { name = "thick"; type = "loop-block"; size = "16MiB"; params = { pool = "$T/pool"; thick = true; }; } );
claims = ( { name = "a"; class = "thin"; $(at a) }, { name = "b"; class = "thick"; $(at b) } );
END
    start
    echo text >mnt/b/file
    berthctl snapshot a b --name s
    shares_blocks pool/n1-a.img
    not shares_blocks pool/n1-b.img
    berthctl create claim c --from b@s --at "$T/mnt/c"
    berthctl stop b
    berthctl restore b@s
    berthctl start b
    for claim in b c; do
        holds "mnt/$claim/file" text
        not shares_blocks "pool/n1-$claim.img"
        (($(allocated "pool/n1-$claim.img") >= 16 * MiB))
    done
}

@test "on XFS, a thick image shares no block with a snapshot or clone" {
    thick_stays_thick xfs
}

@test "on btrfs too, and it stays free of copy-on-write" {
    thick_stays_thick btrfs
    contains "$(lsattr pool/n1-b.img | cut -d ' ' -f 1)" C
    contains "$(lsattr pool/n1-c.img | cut -d ' ' -f 1)" C
}

@test "a snapshot that would not fit is refused before it fills the pool" {
    mount_new ext4 pool 32M
    config <<END
classes = ( { name = "c"; type = "host-path"; params = { pool = "$T/pool"; }; } );
claims = ( { name = "db"; class = "c"; $(at db) } );
END
    start
    head -c 16M /dev/urandom >mnt/db/rows
    exits 1 berthctl snapshot db --live
    says "no space for the copy in $T/pool: it needs 16 MiB"
    equal "$(hidden_entries pool)" .berth-pool
}
