#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# No block is writable through two volumes.

source "$BATS_TEST_DIRNAME/harness.bash"

# Attaches disk.img as $DISK, with two partitions.
plug_partitioned() {
    truncate -s 64M disk.img
    sfdisk -q disk.img <<<$',24M\n,'
    DISK=$(losetup --find --show --partscan "$T/disk.img")
    partx --update "$DISK"
}

# device NAME PATH [KEYS]: a block volume at $T/mnt/NAME.
device() {
    echo "{ name = \"$1\"; type = \"block\"; params = { device = \"$2\"; }; $(at "$1") ${3:-} }"
}

raw() {
    device "$1" "$2" 'mode = "block";'
}

host_path() {
    echo "{ name = \"$1\"; type = \"host-path\"; params = { path = \"$2\"; kind = \"any\"; }; $(at "$1") }"
}

start_with() {
    config <<<"volumes = ( $1 );"
    start
    BEFORE=$(cksum <disk.img)
}

has_verdict() {
    mounted mnt/second || reports "$@"
}

stays_down() {
    eventually has_verdict "overlaps" "which is volume \"first\""
    unmounted mnt/second
    equal "$(cksum <disk.img)" "$BEFORE"
}

mounts_on_retry() {
    berthctl retry && mounted mnt/second
}

is_refused() {
    apply_without_waiting <<<"volumes = ( $1 );"
    stays_down
}

@test "a partition of a disk in block mode is refused, until the disk is given up" {
    plug_partitioned
    start_with "$(raw first "$DISK")"
    is_refused "$(device second "${DISK}p2")"
    exits 1 berthctl format second --yes
    says overlaps
    config <<<""
    berthctl reload
    eventually mounts_on_retry
}

@test "a disk whose partition is in block mode is refused" {
    plug_partitioned
    start_with "$(raw first "${DISK}p1")"
    is_refused "$(raw second "$DISK")"
}

@test "a disk that was opened before a restart still refuses its partition" {
    plug_partitioned
    start_with "$(raw first "$DISK")"
    crash
    config <<<"volumes = ( $(raw second "${DISK}p2"), $(raw first "$DISK") );"
    launch
    stays_down
}

@test "a partition of a disk in block mode that is down is not formatted" {
    plug_partitioned
    start_with "$(raw first "$DISK" | sed 's/at = "[^"]*";//')"
    is_refused "$(device second "${DISK}p2")"
}

@test "of a disk and its partition that are declared together, one is opened" {
    plug_partitioned
    config <<<"volumes = ( $(raw a "$DISK"), $(raw b "${DISK}p2") );"
    launch
    eventually reports overlaps
    eventually compgen -G "mnt/[ab]"
    equal "$(berthctl get volumes --json | jq 'map(select(.device != null)) | length')" 1
}

@test "partitions side by side are two volumes" {
    plug_partitioned
    start_with "$(raw a "${DISK}p1"), $(device b "${DISK}p2")"
    mounted mnt/a
    mounted mnt/b
}

@test "a loop device on a volume's image is refused" {
    truncate -s 64M disk.img
    start_with "$(given_image disk "mode = \"block\"; $(at first)" | sed 's/"disk"/"first"/')"
    is_refused "$(device second "$(losetup --find --show "$T/disk.img")")"
}

@test "a device that is stacked on a volume's disk is refused" {
    plug_partitioned
    start_with "$(raw first "${DISK}p2")"
    stacked=$(losetup --find --show --offset 32MiB "$DISK")
    background sleep 600 4<"$stacked" # the device goes with this process
    losetup --detach "$stacked"
    is_refused "$(device second "$stacked")"
}

@test "loop devices on one image are two volumes only where their ranges are apart" {
    truncate -s 64M disk.img
    low=$(losetup --find --show --sizelimit 16MiB "$T/disk.img")
    high=$(losetup --find --show --offset 32MiB "$T/disk.img")
    across=$(losetup --find --show --offset 8MiB --sizelimit 24MiB "$T/disk.img")
    start_with "$(raw first "$low"), $(raw other "$high")"
    is_refused "$(raw second "$across")"
}

@test "a partition of a disk that is a host path is refused" {
    plug_partitioned
    start_with "$(host_path first "$DISK")"
    is_refused "$(raw second "${DISK}p2")"
}

@test "a host path that is the image beneath a volume is refused" {
    plug_partitioned
    start_with "$(raw first "${DISK}p2")"
    is_refused "$(host_path second "$T/disk.img")"
}

@test "a disk whose partition a process has open is not closed" {
    plug_partitioned
    start_with "$(raw first "$DISK")"
    background sleep 600 4<"${DISK}p1"
    config <<<""
    berthctl reload
    eventually reports "held by process $! "
    end_process $!
    berthctl retry
    settle
}

@test "a disk that a process has open is not formatted on command" {
    mkfs.ext4 -q disk.img 16M
    DISK=$(losetup --find --show "$T/disk.img")
    start_with "$(device first "$DISK" | sed 's/at = "[^"]*";//')"
    background sleep 600 4<>"$DISK"
    exits 1 berthctl format first --yes
    says "held by process $! "
    equal "$(cksum <disk.img)" "$BEFORE"
}
