# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of stacks.bats.

source "${BASH_SOURCE[0]%/*}/cases.sh"

# raw NAME DEVICE
raw() {
    echo "{ name = \"$1\"; type = \"block\"; mode = \"block\"; params = { device = \"$2\"; }; $(at "$1") }"
}

# map NAME DEVICE FIRST-SECTOR: 8 MiB of the device, as /dev/mapper/NAME.
map() {
    dmsetup create --noudevsync "$1" --table "0 16384 linear $2 $3"
    dmsetup mknodes "$1"
}

mapped_devices_overlap_their_disk() {
    local disk

    truncate -s 16M disk.img
    disk=$(losetup --find --show "$T/disk.img")
    config <<<"volumes = ( $(raw disk "$disk") );"
    start
    map low "$disk" 0
    map high "$disk" 16384
    apply_without_waiting <<<"volumes = ( $(raw low /dev/mapper/low), $(raw high /dev/mapper/high) );"
    eventually reports "overlaps $disk, which is volume \"disk\""
    unmounted mnt/low
    unmounted mnt/high
    berthctl delete -f applied.conf
    eventually dmsetup remove --noudevsync low high
    config <<<""
    reload
    map low "$disk" 0
    map high "$disk" 16384
    apply <<<"volumes = ( $(raw low /dev/mapper/low), $(raw high /dev/mapper/high) );"
    mounted mnt/low
    mounted mnt/high
    delete -f applied.conf
    dmsetup remove --noudevsync low high
}

swap_holds_a_claim() {
    local swap=$T/pool/n1-db/swap

    mkfs.ext4 -q pool.img 16M
    mkdir pool
    mount -o loop pool.img pool
    config <<<"classes = ( { name = \"dirs\"; type = \"host-path\"; params = { pool = \"$T/pool\"; }; } );"
    start
    apply <<<'claims = ( { name = "db"; class = "dirs"; } );'
    echo rows >pool/n1-db/file
    dd if=/dev/zero of="$swap" bs=1M count=2 status=none
    chmod 600 "$swap"
    mkswap "$swap" >/dev/null
    swapon "$swap"
    berthctl delete claim db
    eventually reports "held by swap on $swap"
    holds pool/n1-db/file rows
    swapoff "$swap"
    berthctl retry
    settle
    [[ ! -e pool/n1-db ]]
}

modprobe -a loop ext4 crc32c_generic dm_mod
run_cases mapped_devices_overlap_their_disk swap_holds_a_claim
