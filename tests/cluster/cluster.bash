# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# A real etcd on loopback, and daemons that each have a mount namespace and folders of their own.
# $T is the shared filesystem. `on NODE COMMAND...` runs anything as on that node.

source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

declare -gA SPACE=() PID=()
LEASE=2s
SCHEME=http
ETCD_OPTIONS=()
# Each test has an address of its own, so that any number can run at once.
HOST=127.$((1 + ($$ >> 16))).$((($$ >> 8) % 256)).$(($$ % 256))

start_etcd() {
    command -v etcd >/dev/null || skip "there is no etcd"
    ENDPOINT=$SCHEME://$HOST:23790
    background etcd --data-dir "$T/etcd" --listen-client-urls "$ENDPOINT" \
        --advertise-client-urls "$ENDPOINT" --listen-peer-urls "http://$HOST:23800" \
        --initial-advertise-peer-urls "http://$HOST:23800" \
        --initial-cluster "default=http://$HOST:23800" --heartbeat-interval 20 \
        --election-timeout 200 "${ETCD_OPTIONS[@]}" >>"$T/etcd.log" 2>&1
    ETCD=$!
    eventually etcd_ctl endpoint health
}

etcd_ctl() {
    ETCDCTL_API=3 etcdctl --endpoints "$ENDPOINT" --dial-timeout 500ms "$@"
}

has_no_keys() {
    equal "$(etcd_ctl get --prefix --keys-only "$1")" ""
}

stop_etcd() {
    end_process "$ETCD"
}

exits_naming() {
    exits 1 "${@:2}" && says "$1"
}

restore_etcd() {
    stop_etcd
    rm -r etcd
    ETCDCTL_API=3 "$(command -v etcdutl || echo etcdctl)" snapshot restore backup.db --data-dir etcd \
        --initial-cluster "default=http://$HOST:23800" --initial-advertise-peer-urls "http://$HOST:23800"
    start_etcd
}

has_key() {
    [[ -n $(etcd_ctl get --keys-only "/berth/$1") ]]
}

# configure NODE [CLUSTER-KEYS [NAME]]: writes its configuration, with $COMMON.
configure() {
    local between='", "'

    mkdir -p "$T/$1/conf.d"
    cat >"$T/$1/berth.conf" <<END
node = { name = "${3:-$1}"; };
cluster = { endpoints = [ "${ENDPOINT//,/$between}" ]; lease = "$LEASE"; ${2:-} };
${COMMON:-}
END
}

on() {
    BERTH_RUN_DIR=$T/$1/run nsenter --mount="/proc/${SPACE[$1]}/ns/mnt" --wdns="$T" "${@:2}"
}

ctl() {
    berthctl --run-dir "$T/$1/run" "${@:2}"
}

# Has the harness's own helpers ask that node.
ask() {
    BERTH_RUN_DIR=$T/$1/run "${@:2}"
}

spawn_node() {
    [[ -f $T/$1/berth.conf ]] || configure "$1"
    if [[ -z ${SPACE[$1]:-} ]]; then
        background unshare --mount --propagation private sleep 3000
        SPACE[$1]=$!
        eventually grep -qx sleep "/proc/$!/comm"
    fi
    background nsenter --mount="/proc/${SPACE[$1]}/ns/mnt" berthd --config "$T/$1/berth.conf" \
        --state-dir "$T/$1/state" --run-dir "$T/$1/run" "${DRIVER_OPTIONS[@]}" >>"$T/$1.log" 2>&1
    PID[$1]=$!
}

is_online() {
    equal "$(ctl "$1" status --json | jq .cluster.online)" true
}

# The node follows only its inbox.
rests() {
    equal "$(ctl "$1" status --json | jq -c '.cluster | [.online, .whole_view]')" "[true,false]"
}

# The first becomes the controller.
start_nodes() {
    local node

    for node; do
        spawn_node "$node"
        eventually is_online "$node"
        eventually has_controller "$node"
    done
}

kill_node() {
    end_process "${PID[$1]}"
    unset "PID[$1]"
}

# The machine is switched off: its mounts go with it.
power_off() {
    kill_node "$1"
    end_process "${SPACE[$1]}"
    unset "SPACE[$1]"
    remove_scratch "${T:?}/$1/run"
}

controller() {
    ctl "$1" status --json | jq -r .cluster.controller
}

has_controller() {
    [[ $(controller "$1") != null ]]
}

# put NODE [OPTION...]: applies standard input to the cluster.
put() {
    ctl "$1" apply --cluster -f - "${@:2}"
}

shared_image() {
    echo "volumes = ( { name = \"$1\"; type = \"loop-block\"; size = \"32MiB\"; ${2:-}" \
        "params = { file = \"$T/$1.img\"; create = true; shared = true; }; } );"
}

# placed WORKLOAD NODE MOUNT-KEYS: it is mounted at $T/mnt/WORKLOAD, which only that node sees.
placed() {
    echo "workloads = ( $(workload "$1" "$3" "node = \"$2\";") );"
}

# move WORKLOAD NODE MOUNT-KEYS [ASKED-NODE]
move() {
    placed "$1" "$2" "$3" | put "${4:-$2}" --wait --timeout 30s
}

# The nodes that have anything mounted at $T/mnt/$1.
holders() {
    local node

    for node in $(printf '%s\n' "${!SPACE[@]}" | sort); do
        ! grep -qF " $T/mnt/$1 " "/proc/${SPACE[$node]}/mountinfo" || echo -n "$node"
    done
}

held_by() {
    equal "$(holders "$1")" "$2"
}

attachments() {
    ctl "$1" get attachments --json | jq -r 'map("\(.volume)@\(.node):\(.state):\(.in_use)") | join(" ")'
}

attachments_are() {
    equal "$(attachments "$1")" "$2"
}

# Builds the driver in san.c, whose storage is the folder $T/san.
use_san() {
    mkdir -p drivers san/data
    cc -shared -fPIC -I"$TOP/sdk/include" -o drivers/san.so "$TOP/tests/cluster/san.c"
    ((${#DRIVER_OPTIONS[@]} > 0)) || DRIVER_OPTIONS=(--driver-dir "$BERTH_PREFIX/lib/berth/drivers")
    DRIVER_OPTIONS+=(--driver-dir "$T/drivers")
    COMMON="drivers = ( { name = \"san\"; settings = { folder = \"$T/san\"; }; } );"
}

# shellcheck disable=SC2034  # the tests use it
SAN='volumes = ( { name = "v"; type = "san"; } );'

calls() {
    cut -d " " -f 1,2 san/calls | xargs
}

calls_are() {
    equal "$(calls)" "$1"
}

# of CALL NODE KEY: its value in the last such call.
of() {
    grep "^$1 $2 " san/calls | tail -n 1 | grep -oP "$3=\K\S+"
}

# shellcheck disable=SC2120  # most give no keys
pool_class() {
    mkdir -p pool
    echo "classes = ( { name = \"c\"; type = \"loop-block\"; size = \"32MiB\"; ${1:-}" \
        "params = { pool = \"$T/pool\"; shared = true; }; } );"
}

eval "harness_$(declare -f teardown)"

# A daemon that does not stop cleanly fails the test.
teardown() {
    local node result=0

    for node in "${!PID[@]}"; do
        kill -CONT "${PID[$node]}" || true
        DAEMON=${PID[$node]}
        stop || result=1
    done
    for node in "${T:-/nowhere}"/n*.log; do
        [[ ! -f $node ]] || tail -n 25 "$node" | sed "s/^/${node##*/}: /"
        ! grep -sE 'Sanitizer|runtime error:' "$node" || result=1
    done
    harness_teardown && return "$result"
}
