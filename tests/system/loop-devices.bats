#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A loop device's settings pass neither from a volume to its next user, nor the other way.

source "$BATS_TEST_DIRNAME/harness.bash"

thick_volume() {
    config <<<"volumes = ( { name = \"v\"; type = \"loop-block\"; size = \"16MiB\"; $(at v)
        params = { file = \"$T/v.img\"; create = true; thick = true; }; } );"
    start
    device=$(loops)
    disk=$(stat -c %i "/sys/block/${device##*/}")
    holds "/sys/block/${device##*/}/queue/discard_max_bytes" 0
}

# Another test may have the device's number by now, but not the same device.
is_clean() {
    [[ $(stat -c %i "/sys/block/${device##*/}" 2>&1) != "$disk" ]] ||
        not holds "/sys/block/${device##*/}/queue/discard_max_bytes" 0
}

@test "a thick volume leaves no loop device with discard off" {
    thick_volume
    config </dev/null
    reload
    is_clean
}

@test "nor does it if its device was detached by hand" {
    thick_volume
    stop
    drop_mounts_and_loops
    config </dev/null
    start
    is_clean
}
