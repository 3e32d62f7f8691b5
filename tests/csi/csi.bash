# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# berth-csi on a berthd of its own, and Python's gRPC as its client.

# shellcheck source=../system/harness.bash
source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

# Starts berth-csi with these options, on $T/csi.sock unless CSI_ENDPOINT is set. Its id is $PLUGIN.
# shellcheck disable=SC2120  # most give none
start_plugin() {
    [[ -e $T/bin/berth-csi ]] || ln -s "${PROGRAMS[0]%/*}/berth-csi" "$T/bin"
    export CSI_ENDPOINT=${CSI_ENDPOINT:-unix://$T/csi.sock}
    : >"$T/plugin.log"
    background berth-csi --node-id n1 "$@" 2>>"$T/plugin.log"
    PLUGIN=$!
    eventually grep -q serving "$T/plugin.log"
}

# It must end cleanly, which also has the sanitizers look for leaks.
stop_plugin() {
    signal TERM "$PLUGIN"
    wait "$PLUGIN"
}

# serve [CLASS...]: berthd with these classes and one of folders, and berth-csi.
# shellcheck disable=SC2120  # most give none
serve() {
    config <<END
classes = ( { name = "folders"; type = "host-path"; params = { pool = "$T/folders"; }; }${*/#/, } );
END
    mkdir -p folders mnt
    start
    start_plugin
}

# Runs standard input as Python, after `from client import *`.
csi() {
    [[ -e $T/csi_pb2.py ]] || protoc -I "$TOP/grpc" --python_out="$T" csi.proto registration.proto
    { echo 'from client import *' && cat; } >"$T/script.py"
    PYTHONPATH=$TOP/tests/csi /usr/bin/python3 -B "$T/script.py"
}

# No claim, volume, snapshot or mount is left, and berth-csi ends cleanly.
ends_bare() {
    local kind

    stop_plugin
    for kind in claims volumes snapshots workloads; do
        equal "$(berthctl get "$kind" --json | jq -c .)" "[]"
    done
    nothing_left_mounted
}

nothing_left_mounted() {
    eventually is_bare && is_empty "$T/mnt"
}
