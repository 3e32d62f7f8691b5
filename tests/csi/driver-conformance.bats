#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `berthctl driver test` on the csi driver. BERTH_ALL_FAULTS=1 adds the checks that kill it.

source "$BATS_TEST_DIRNAME/driver.bash"

conforms() {
    local skipped=(--skip "kill,kill-storage,kill-snapshot") folder

    [[ -z ${BERTH_ALL_FAULTS:-} ]] || skipped=()
    folder=${BERTH_PREFIX:+$(PKG_CONFIG_PATH=$BERTH_PREFIX/lib/pkgconfig pkg-config --variable=driverdir berth-driver)}
    exits 0 berthctl driver test "${folder:-${DRIVER_OPTIONS[1]}}/csi.so" -f test.conf "${skipped[@]}"
    says " 0 failed"
    echo "$output"
    [[ $output != *"$PASSWORD"* ]]
}

@test "it passes against a slow plugin that needs attach and staging" {
    start_mock
    echo 0.02 >plugin/delay
    class 'mutable_parameters = { iops = 100; };' >test.conf
    conforms
    nothing_left
    plugin_is_empty
    [[ ! -e plugin/violations ]]
}

@test "it passes against berth-csi on a second daemon" {
    # XFS, since not every kernel lets a test grow a mounted ext4.
    mount_reflink_pool
    config <<END
classes = ( { name = "images"; type = "loop-block"; fs = "xfs"; params = { pool = "$T/pool"; }; } );
END
    start
    background "${PROGRAMS[0]%/*}/berth-csi" --endpoint "unix://$T/csi.sock" --node-id n1 2>plugin.log
    eventually grep -q serving plugin.log
    cat >test.conf <<END
classes = ( { name = "c"; type = "csi"; size = "300MiB";
              params = { socket = "$T/csi.sock"; parameters = { class = "images"; }; }; } );
END
    conforms
    equal "$(berthctl get all --json | jq -c '[.claims, .volumes, .snapshots, .workloads]')" "[[],[],[],[]]"
    equal "$(mounts) $(ls -A pool)" "$T/pool .berth-pool"
}
