# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The csi driver against driver-plugin.py, whose state is in $T/plugin.

# shellcheck source=../system/harness.bash
source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

PASSWORD=hush-7f3a

# start_mock [CAPABILITY...]: starts the plugin without these. Its id is $MOCK.
start_mock() {
    if [[ ! -d plugin ]]; then
        mkdir plugin
        protoc -I "$TOP/grpc" --python_out=plugin csi.proto
        echo "$PASSWORD" >plugin/secret
        (umask 077 && echo "password=$PASSWORD" >csi.secrets)
    fi
    rm -f plugin/starts
    PYTHONPATH=$T/plugin GRPC_ENABLE_FORK_SUPPORT=0 \
        background /usr/bin/python3 -B "$TOP/tests/csi/driver-plugin.py" "$T/plugin" "$@"
    export MOCK=$!
    eventually test -s plugin/starts
}

# class [PARAMS [KEYS]]: the class "san".
class() {
    echo "classes = ( { name = \"san\"; type = \"csi\"; size = \"16MiB\"; ${2:-}" \
        "params = { socket = \"$T/plugin/csi.sock\"; secrets_file = \"$T/csi.secrets\"; ${1:-} }; } );"
}

# claim NAME [KEYS]: one of that class, with its `at`.
claim() {
    echo "claims = ( { name = \"$1\"; class = \"san\"; $(at "$1") ${2:-} } );"
}

# serve [CAPABILITY...]: the plugin, and a daemon with the class.
# shellcheck disable=SC2120  # most give none
serve() {
    start_mock "$@"
    class "" "claim_params = { mutable_parameters = true; };" | config
    BERTH_DEBUG=1 start
}

# stored CLAIM JQ-FILTER: what the plugin knows of the claim's volume.
stored() {
    jq -rc "$2" "plugin/volumes/$(field volume "n1-$1" .params.volume_id).json"
}

# Berth has kept to CSI's order of calls, and shown no secret anywhere.
behaved() {
    [[ ! -e plugin/violations ]] || fail "$(cat plugin/violations)" || return
    { berthctl status --json; berthctl events --json; berthctl get all --json; } >replies 2>&1 || true
    exits 1 grep -rs --devices=skip "$PASSWORD" log replies state
}

plugin_is_empty() {
    equal "$(find plugin/volumes plugin/snapshots -type f)" ""
}

nothing_leaked() {
    nothing_left && is_empty run/volumes && plugin_is_empty &&
        equal "$(find state -path '*/csi/records/*')" "" && behaved
}
