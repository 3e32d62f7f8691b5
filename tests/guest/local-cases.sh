# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of local.bats.

source "${BASH_SOURCE[0]%/*}/cases.sh"

# Growing a mounted ext4 takes CAP_SYS_RESOURCE, which a container may lack.
ext4_grows() {
    grows_online ext4 64
}

scsi_disk_is_known() {
    local first second

    modprobe sd_mod
    modprobe scsi_debug dev_size_mb=16 max_luns=2
    eventually test -b /dev/sda -a -b /dev/sdb
    first=$(</sys/block/sda/device/wwid)
    second=$(</sys/block/sdb/device/wwid)
    ln -s /dev/sda disk
    config <<<"volumes = ( { name = \"d\"; type = \"block\"; params = { device = \"$T/disk\"; }; $(at d) } );"
    start
    mounted mnt/d
    reboot_machine
    ln -sfn /dev/sdb disk
    launch
    eventually reports "another disk (wwid $second)" "was (wwid $first)"
}

# Only here is it certain which loop device the next volume gets.
loop_device_is_reset() {
    local device

    truncate -s 1M other.img
    device=$(losetup -f --show other.img)
    blockdev --setro "$device"
    echo 0 >"/sys/block/${device##*/}/queue/discard_max_bytes"
    losetup -d "$device"
    eventually is_bare
    config <<<"volumes = ( $(image v "$(at v)" 16MiB) );"
    start
    equal "$(loops)" "$device"
    touch mnt/v/file
    fstrim mnt/v
}

modprobe -a loop ext4 xfs btrfs crc32c_generic
run_cases ext4_grows scsi_disk_is_known loop_device_is_reset
