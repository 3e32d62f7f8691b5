#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# `berthctl driver test` on the csi driver. The long tests are the whole suite, with the checks that
# kill the driver, and with a raw device beside the class.

source "$BATS_TEST_DIRNAME/driver.bash"

KILLS=kill,kill-storage,kill-snapshot

# conforms [OPTION...]
conforms() {
    local folder

    folder=${BERTH_PREFIX:+$(PKG_CONFIG_PATH=$BERTH_PREFIX/lib/pkgconfig pkg-config --variable=driverdir berth-driver)}
    exits 0 berthctl driver test "${folder:-${DRIVER_OPTIONS[1]}}/csi.so" -f test.conf "$@"
    says " 0 failed"
    echo "$output"
    [[ $output != *"$PASSWORD"* ]]
}

conforms_wholly() {
    conforms
    says "ok    "{kill,kill-storage,kill-snapshot}" " 'volume "raw":'
}

# raw_volume PARAMS
raw_volume() {
    echo "volumes = ( { name = \"raw\"; type = \"csi\"; mode = \"block\"; params = { $1 }; } );"
}

start_slow_plugin() {
    start_mock
    echo 0.02 >plugin/delay
    class 'mutable_parameters = { iops = 100; };' >test.conf
}

mock_is_bare() {
    nothing_left && plugin_is_empty && [[ ! -e plugin/violations ]]
}

start_second_daemon() {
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
}

second_daemon_is_bare() {
    equal "$(berthctl get all --json | jq -c '[.claims, .volumes, .snapshots, .workloads]')" "[[],[],[],[]]"
    equal "$(mounts) $(ls -A pool) $(loops | wc -l)" "$T/pool .berth-pool 1"
}

@test "it passes against a slow plugin that needs attach and staging" {
    start_slow_plugin
    conforms --skip "$KILLS"
    mock_is_bare
}

@test "it passes against berth-csi on a second daemon" {
    start_second_daemon
    conforms --skip "$KILLS"
    second_daemon_is_bare
}

# bats test_tags=long
@test "it passes the whole suite against the slow plugin" {
    start_slow_plugin
    truncate -s 16M plugin/volumes/raw
    jq -n '{name: "raw", source: null, mutable: {}, node: null, staged: null, published: []}' >plugin/volumes/raw.json
    raw_volume "socket = \"$T/plugin/csi.sock\"; secrets_file = \"$T/csi.secrets\"; volume_id = \"raw\";
        context = [ \"example.com/name=raw\" ];" >>test.conf
    conforms_wholly
    equal "$(jq -c '[.node, .staged, .published]' plugin/volumes/raw.json)" "[null,null,[]]"
    rm plugin/volumes/raw{,.json}
    mock_is_bare
}

# bats test_tags=long
@test "it passes the whole suite against berth-csi" {
    start_second_daemon
    apply <<<'claims = ( { name = "raw"; class = "images"; mode = "block"; size = "16MiB"; } );'
    raw_volume "socket = \"$T/csi.sock\"; volume_id = \"raw\";" >>test.conf
    conforms_wholly
    delete claim raw
    second_daemon_is_bare
}
