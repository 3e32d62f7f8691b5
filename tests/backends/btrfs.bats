#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The btrfs driver, on a btrfs in a file.

source "$BATS_TEST_DIRNAME/../kit/kit.bash"

# make_btrfs NAME: mounts one at $T/NAME, with quotas off and a folder "pool" in it.
make_btrfs() {
    truncate -s 1G "$1.img"
    mkfs.btrfs -q "$1.img" >/dev/null
    mkdir "$1"
    mount -o loop "$1.img" "$1"
    mkdir "$1/pool"
}

with_quotas() {
    make_btrfs disk
    btrfs quota enable disk
    btrfs quota rescan -w disk >/dev/null
}

# class NAME FILESYSTEM [KEYS]
class() {
    echo "{ name = \"$1\"; type = \"btrfs\"; params = { pool = \"$T/$2/pool\"; }; ${3:-} }"
}

# subvolume NAME PATH [KEYS]
subvolume() {
    echo "{ name = \"$1\"; type = \"btrfs\"; params = { path = \"$T/$2\"; }; $(at "$1") ${3:-} }"
}

# claim NAME SIZE [KEYS]: of the class "c".
claim() {
    echo "{ name = \"$1\"; class = \"c\"; size = \"$2\"; $(at "$1") ${3:-} }"
}

# fill FILE MEBIBYTES
fill() {
    dd if=/dev/zero of="$1" bs=1M count="$2" conv=fsync status=none
}

subvolumes() {
    btrfs subvolume list disk | awk '{ print $NF }' | sort | xargs
}

@test "a claim is a subvolume whose size holds root, grows in use, and is measured with no walk" {
    local table

    with_quotas
    config <<<"classes = ( $(class c disk 'root_uid = 12;') );"
    start
    apply <<<"claims = ( $(claim db 16MiB) );"
    equal "$(subvolumes)" pool/n1-db
    equal "$(stat -c '%u %a' mnt/db)" "12 750"
    fill mnt/db/first 8
    exits 1 fill mnt/db/second 12
    says "Disk quota exceeded"

    table=$(mount_table)
    apply <<<"claims = ( $(claim db 64MiB) );"
    fill mnt/db/second 24
    equal "$(mount_table)" "$table"
    is claim db .actual_size $((64 * MiB))

    # A walk would count a reflink's blocks twice.
    cp --reflink=always mnt/db/second mnt/db/third
    sync -f disk
    eventually is volume n1-db "[.health, .usage.capacity, (.usage.used / $MiB | floor)]" \
        "[\"healthy\",$((64 * MiB)),32]"
    equal "$(berthctl get pools --json | jq -c '.[] | select(.driver == "btrfs") | [.name, .promised]')" \
        "[\"$T/disk/pool\",$((64 * MiB))]"

    btrfs subvolume create mnt/db/inner
    btrfs subvolume snapshot -r mnt/db/inner mnt/db/inner/sealed
    delete claim db
    equal "$(subvolumes)" ""
    equal "$(ls -A disk/pool)" .berth-pool
}

@test "grow sees what was written since the last commit" {
    with_quotas
    mount -o remount,commit=300 disk
    config <<<"classes = ( $(class c disk) ); claims = ( $(claim db 64MiB 'grow = { up_to = "1GiB"; };') );"
    start
    dd if=/dev/zero of=mnt/db/first bs=1M count=56 status=none
    eventually is claim db .actual_size $((80 * MiB))
    fill mnt/db/second 12
}

@test "with quotas off it says so, leaves them off, and limits the volume once they are on" {
    make_btrfs disk
    config <<<"classes = ( $(class c disk) ); claims = ( $(claim db 16MiB) );"
    start
    eventually reports "size is not enforced" "btrfs quota enable $T/disk"
    not btrfs qgroup show disk
    fill mnt/db/first 4
    eventually is volume n1-db ".usage.used / $MiB | floor" 4

    btrfs quota enable disk
    btrfs quota rescan -w disk
    eventually is volume n1-db '[.health, .usage.capacity]' "[\"healthy\",$((16 * MiB))]"
    exits 1 fill mnt/db/second 20
    says "Disk quota exceeded"
}

@test "a volume in use has snapshots with no freeze, clones, and a restore" {
    with_quotas
    make_btrfs other
    config <<<"classes = ( $(class c disk), $(class far other) );"
    start
    apply <<<"claims = ( $(claim db 16MiB) );"
    echo old >mnt/db/file
    occupy mnt/db
    berthctl snapshot db --name one
    end_process "$!"
    is snapshot db@one '[.state, .consistency, .used > 0]' '["ready","crash",true]'
    equal "$(btrfs property get disk/pool/.berth-snapshot-*/data ro)" ro=true
    equal "$(stat -c %a disk/pool/.berth-snapshot-*)" 700
    echo new >mnt/db/file

    berthctl create claim near --from db@one --at "$T/mnt/near"
    berthctl create claim far --from db@one --class far --at "$T/mnt/far"
    holds mnt/near/file old
    holds mnt/far/file old
    exits 1 fill mnt/near/large 20
    equal "$(berthctl export db@one | zstd -d | tar -xO --wildcards '*file')" old

    apply <<<"claims = ( $(claim db 64MiB) );"
    berthctl stop db
    berthctl restore db@one
    berthctl start db
    holds mnt/db/file old
    fill mnt/db/large 32
    exits 1 fill mnt/db/larger 40

    delete claim db near far --with-snapshots
    equal "$(subvolumes)" ""
    equal "$(ls -A disk/pool)" .berth-pool
}

@test "a snapshot that would leave a subvolume out is refused" {
    with_quotas
    btrfs subvolume create disk/site
    btrfs subvolume create disk/site/inner
    config <<<"volumes = ( $(subvolume site disk/site) );"
    start
    exits 1 berthctl snapshot site
    says 'holds the subvolume "inner"'
    equal "$(subvolumes)" "site site/inner"
}

@test "a full volume is recycled, and keeps its limit" {
    with_quotas
    config <<<"classes = ( $(class c disk 'reclaim = "recycle";') );"
    start
    apply <<<"claims = ( $(claim a 8MiB) );"
    not fill mnt/a/large 16
    sync -f disk
    delete claim a
    apply <<<"claims = ( $(claim b 8MiB) );"
    equal "$(subvolumes)" "pool/$(field claim b .volume)"
    is_empty mnt/b
    fill mnt/b/small 4
    not fill mnt/b/large 16
}

# seal FOLDER: leaves read-only subvolumes in it, one within the other, and a snapshot of them.
seal() {
    mkdir "$1/deep"
    btrfs subvolume create "$1/deep/outer"
    btrfs subvolume create "$1/deep/outer/inner"
    touch "$1/deep/outer/"{file,inner/file}
    btrfs subvolume snapshot -r "$1/deep/outer" "$1/copy"
    btrfs property set "$1/deep/outer/inner" ro true
    btrfs property set "$1/deep/outer" ro true
}

@test "read-only subvolumes that a workload has left stop neither a recycle nor a delete" {
    local name

    with_quotas
    mkdir disk/folders
    config <<END
classes = ( $(class c disk), $(class again disk 'reclaim = "recycle";'),
    { name = "folders"; type = "host-path"; params = { pool = "$T/disk/folders"; }; } );
END
    start
    apply <<END
claims = ( $(claim deleted 8MiB), $(claim recycled 8MiB | sed 's/"c"/"again"/'),
    { name = "folder"; class = "folders"; $(at folder) } );
END
    for name in deleted recycled folder; do
        seal "mnt/$name"
    done
    btrfs property set mnt/deleted ro true
    btrfs property set mnt/recycled ro true
    delete -f applied.conf
    equal "$(ls -A disk/folders)" .berth-pool

    apply <<<"claims = ( $(claim next 8MiB | sed 's/"c"/"again"/') );"
    equal "$(subvolumes)" "pool/$(field claim next .volume)"
    is_empty mnt/next
    fill mnt/next/small 4
    not fill mnt/next/large 16
}

@test "what is no subvolume, or not on btrfs, is refused and left alone" {
    with_quotas
    mkdir -p disk/plain disk/pool/n1-taken bare/pool
    cover bare/pool
    config <<END
classes = ( $(class c disk), $(class bare bare) );
volumes = ( $(subvolume plain disk/plain), $(subvolume absent disk/absent) );
claims = ( $(claim taken 8MiB), { name = "lost"; class = "bare"; } );
END
    launch
    eventually reports "disk/plain is a plain folder" "disk/absent does not exist" \
        "n1-taken is a plain folder" "bare/pool is not on btrfs"
    is_empty bare/pool
    equal "$(subvolumes)" ""
}

@test "btrfs passes the conformance test" {
    with_quotas
    btrfs subvolume create disk/given
    cat >test.conf <<END
classes = ( $(class c disk 'size = "16MiB";') );
volumes = ( { name = "given"; type = "btrfs"; params = { path = "$T/disk/given"; }; } );
END
    conform 0 "$(bundled btrfs)"
    says " 0 failed"
    contains "$(marked ok)" expand snapshot clone roll-back kill-snapshot alias
    equal "$(subvolumes)" given
}
