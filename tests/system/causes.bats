#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A filesystem that cannot be mounted or grown is reported with its true cause.

source "$BATS_TEST_DIRNAME/harness.bash"

# copy_while_mounted FS SIZE: v.img is mounted, and copy.img is as a power cut would leave it.
copy_while_mounted() {
    config <<<"volumes = ( $(image v "fs = \"$1\"; $(at v)" "$2") );"
    start
    echo old >mnt/v/old
    sync -f mnt/v
    echo new >mnt/v/new
    sync mnt/v/new
    cp --sparse=always v.img copy.img
}

# mount_copy KEYS
mount_copy() {
    apply_without_waiting <<<"volumes = ( $(given_image copy "$1 $(at copy)") );"
}

# names_the_journal FS SIZE OPTION
names_the_journal() {
    copy_while_mounted "$1" "$2"
    config </dev/null
    reload
    mount_copy "fs = \"$1\"; read_only = true;"
    eventually reports "its journal has not been replayed" "\"$3\""
    mount_copy "fs = \"$1\"; read_only = true; mount_options = [ \"$3\" ];"
    settle
    mounted mnt/copy
}

@test "a read-only copy of a mounted ext4 names its unreplayed journal" {
    names_the_journal ext4 16MiB norecovery
}

@test "a read-only copy of a mounted XFS names its unreplayed journal" {
    names_the_journal xfs 320MiB norecovery
}

@test "a read-only copy of a mounted btrfs names its unreplayed journal" {
    names_the_journal btrfs 128MiB rescue=nologreplay
}

@test "a copy of an XFS that is mounted names the duplicate UUID, and its twin" {
    copy_while_mounted xfs 320MiB
    mount_copy 'fs = "xfs";'
    eventually reports "duplicate UUID" "$(field volume v .device)" nouuid
    mount_copy 'fs = "xfs"; mount_options = [ "nouuid" ];'
    settle
    holds mnt/copy/new new
}

@test "a copy that was cut short names both sizes" {
    mkfs.ext4 -q copy.img 32M
    truncate -s 16M copy.img
    start
    mount_copy "read_only = true;"
    eventually reports "spans 32MiB, but the device has only 16MiB"
}

@test "an image that is append-only is named as that" {
    mkfs.ext4 -q copy.img 16M
    start
    chattr +a copy.img
    named=0
    { mount_copy "" && eventually reports "$T/copy.img is append-only" "chattr -a"; } || named=$?
    chattr -a copy.img
    equal "$named" 0
}

@test "a btrfs on a device that is too small to grow into names the kernel's least size" {
    truncate -s 128M copy.img
    mkfs.btrfs -q copy.img
    truncate -s 200M copy.img
    start
    mount_copy 'fs = "btrfs"; size = "200MiB";'
    eventually reports "btrfs cannot grow to 200MiB" 256MiB
    mounted mnt/copy
}
