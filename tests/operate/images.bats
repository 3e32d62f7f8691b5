#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The short ways that an image takes: a proof of blankness without a read, and direct I/O.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

# Gives $DEVICE, a loop device of a new sparse image, to the volume "disk".
declare_disk() {
    truncate -s 16M disk.img
    DEVICE=$(losetup --find --show disk.img)
    config <<<"volumes = ( { name = \"disk\"; type = \"block\"; params = { device = \"$DEVICE\"; }; $(at disk) } );"
}

is_refused() {
    launch
    eventually grep -q "holds unknown data" log
    equal "$(head -c 4 "$DEVICE")" rows
    not grep -q "formatted as" log
}

@test "data that is still in the device's page cache keeps an empty image from being formatted" {
    declare_disk
    exec {writer}>"$DEVICE"
    echo rows >&"$writer"
    is_refused
    exec {writer}>&-
}

@test "an empty file at the path of a device's image proves nothing" {
    declare_disk
    echo rows | dd of="$DEVICE" conv=fsync status=none
    truncate -s 16M empty.img
    mount --bind empty.img disk.img
    is_refused
    umount disk.img
}

@test "an image that has blocks is read, and is formatted if they are zero" {
    declare_disk
    dd if=/dev/zero of="$DEVICE" bs=1M count=2 conv=fsync status=none
    start
    grep -q "formatted as" log
}

# claim_on FILESYSTEM: mounts a claim "db", whose pool is a new filesystem of that type on $POOL_DISK.
claim_on() {
    truncate -s 512M pool.img
    "mkfs.$1" -q pool.img >/dev/null
    POOL_DISK=$(losetup --find --show pool.img)
    mkdir pool
    mount "$POOL_DISK" pool
    config <<END
classes = ( { name = "c"; type = "loop-block"; params = { pool = "$T/pool"; }; } );
claims = ( { name = "db"; class = "c"; size = "64MiB"; $(at db) } );
END
    start
}

direct_io() {
    losetup --noheadings --raw --output DIO --associated pool/*-db.img
}

@test "a claim on ext4 has direct I/O, and its data reaches the image" {
    claim_on ext4
    head -c 4M /dev/urandom | tee rows >mnt/db/rows
    equal "$(direct_io)" 1
    berthctl stop db
    debugfs -R "dump rows found" pool/*-db.img
    cmp rows found
}

@test "a claim on btrfs, whose checksums need pages that hold still, has no direct I/O" {
    claim_on btrfs
    equal "$(direct_io)" 0
}

@test "a claim on a disk that needs stable writes has no direct I/O" {
    claim_on xfs
    equal "$(direct_io)" 1
    setting=/sys/block/${POOL_DISK#/dev/}/queue/stable_writes
    echo 1 >"$setting"
    berthctl remount db || true # The setting outlasts the attachment, so it must be undone.
    found=$(direct_io)
    echo 0 >"$setting"
    equal "$found" 0
}
