#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A full state disk: the journal has room of its own for deleting, starting and mounting.

source "$BATS_TEST_DIRNAME/harness.bash"

# state_disk FS [SIZE]: for tmpfs, SIZE is its options.
state_disk() {
    mkdir -p state
    if [[ $1 == tmpfs ]]; then
        mount -t tmpfs -o "${2:-size=32M}" state state
    else
        truncate -s "$2" state.img
        "mkfs.$1" -q state.img >/dev/null
        mount -o loop state.img state
    fi
}

populate() {
    mkdir site
    config <<END
classes = ( { name = "dirs"; type = "host-path"; } );
volumes = ( $(folder site "$(at site)") );
END
    start
    apply <<<"claims = ( { name = \"hog\"; class = \"dirs\"; $(at hog) } );"
}

# Smaller files get the blocks that larger ones leave.
fill() {
    local size

    for size in 16M 1M 64K 4K; do
        while fallocate -l "$size" "$(mktemp -p "$1" 2>/dev/null)" 2>/dev/null; do :; done
    done
    not dd if=/dev/zero of="$1/rest" bs=4k conv=fsync status=none
}

# As reboot_machine, but the state disk stays mounted.
boot_with_state_disk() {
    umount mnt/*
    rm -r run
    cat /proc/sys/kernel/random/uuid >boot-id
    mount --bind boot-id /proc/sys/kernel/random/boot_id
}

survives_a_full_disk() {
    populate
    stop
    fill mnt/hog
    boot_with_state_disk
    start
    mounted mnt/site
    mounted mnt/hog
    fill mnt/hog
    delete claim hog
    equal "$(ls state/pools/host-path)" ""
    [[ ! -e state/damaged.1 ]]
}

@test "on a full tmpfs the daemon starts, mounts after a boot, and deletes" {
    state_disk tmpfs
    survives_a_full_disk
}

@test "on a full ext4 the daemon starts, mounts after a boot, and deletes" {
    state_disk ext4 48M
    survives_a_full_disk
}

@test "on a full XFS the daemon starts, mounts after a boot, and deletes" {
    state_disk xfs 300M
    survives_a_full_disk
}

@test "on a full btrfs the daemon starts, mounts after a boot, and deletes" {
    state_disk btrfs 256M
    survives_a_full_disk
}

@test "a disk that fills under the running daemon does not stop a delete" {
    state_disk btrfs 256M
    populate
    fill mnt/hog
    sync -f state
    delete claim hog
}

@test "a claim is deleted while a writer takes every block that comes free" {
    state_disk tmpfs
    populate
    stop
    background bash -c 'while :; do cat /dev/zero >>state/log; done 2>/dev/null'
    fill mnt/hog
    start
    for _ in {1..10}; do
        berthctl remount site
    done
    delete claim hog
}

@test "the room comes back once space is freed" {
    state_disk tmpfs
    populate
    reserved=$(allocated state/journal.reserve)
    stop
    fill mnt/hog
    start
    berthctl apply -f - <<<"classes = ( $(seq -f '{ name = "c%g"; type = "host-path"; },' 2000) );" >/dev/null
    (($(allocated state/journal.reserve) < reserved))
    delete claim hog
    equal "$(allocated state/journal.reserve)" "$reserved"
}

@test "with no inode left the daemon starts, and deletes" {
    state_disk tmpfs size=32M,nr_inodes=64
    populate
    stop
    not touch mnt/hog/{1..64} 2>/dev/null
    start
    delete claim hog
}

@test "the last room is not spent on new objects" {
    state_disk tmpfs size=2M
    populate
    fill mnt/hog
    exits 1 apply <<<'claims = ( { name = "new"; class = "dirs"; } );'
    says "its disk is full" "nothing was changed"
    delete claim hog
    berthctl apply -f applied.conf --wait --timeout 30s
}
