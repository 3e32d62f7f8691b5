# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of guest.bats. bats itself is too slow under emulation.

source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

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

modprobe -a loop ext4 crc32c_generic
mount -t tmpfs scratch /var/tmp
BERTH_TEST_PID=$$ # the whole guest is the tests' own
for name in ext4_grows scsi_disk_is_known; do
    (
        set -eE
        trap 'echo "failed: $BASH_COMMAND"' ERR
        setup
        trap teardown EXIT
        "$name"
        stop
        echo "passed: $name"
    )
done
