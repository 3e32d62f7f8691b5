# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the benchmarks of a cluster share: an etcd on loopback, real nodes, and simulated ones' keys.

top=$(cd "$(dirname "$0")/../.." && pwd)
prefix=$(realpath "${1:?usage: $0 PREFIX [NODES...]}")
T=$(mktemp -d "${BERTH_SCRATCH:-/var/tmp}/berth-bench.XXXXXX")
HOST=127.$((1 + ($$ >> 16))).$((($$ >> 8) % 256)).$(($$ % 256))
ENDPOINT=http://$HOST:23790
PATH=$prefix/bin:$prefix/sbin:$PATH
etcd=""
daemons=()
export LC_ALL=C ETCDCTL_API=3 ETCDCTL_ENDPOINTS=$ENDPOINT

end_process() {
    [[ -z $1 ]] || { kill -KILL "$1" && wait "$1"; } 2>/dev/null || true
}

end_all() {
    local pid

    for pid in "${daemons[@]}" "$etcd"; do
        end_process "$pid"
    done
    etcd="" daemons=()
}

finish() {
    end_all
    # Berth makes its mount points immutable.
    find "$T" -xdev -perm -1000 ! -perm /222 -exec chattr -f -i {} + 2>/dev/null || true
    rm -rf --one-file-system "$T"
}
trap finish EXIT

await() {
    local deadline=$((SECONDS + 600))

    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then
            echo "bench: this never came true: $*" >&2
            exit 1
        fi
        sleep 0.1
    done
}

start_etcd() {
    etcd --data-dir etcd --{listen,advertise}-client-urls="$ENDPOINT" \
        --{listen,initial-advertise}-peer-urls="http://$HOST:23800" \
        --initial-cluster "default=http://$HOST:23800" >etcd.log 2>&1 &
    etcd=$!
    await etcdctl endpoint health
}

is_controller() {
    [[ $(etcdctl get /berth/controller --print-value-only | jq -r .node) == "$1" ]]
}

post() {
    curl --silent --show-error --fail --noproxy '*' --data-binary "$2" "$ENDPOINT/v3/$1"
}

# draft NODES FILTER: the filter gives each [key, value, lease] of $node; five share a transaction.
draft() {
    rm -f txn.*
    jq -nc --argjson count "$1" --argjson volume "${volume:-0}" --argjson workload "${workload:-0}" \
        --arg lease "${lease?}" "def volumes(\$node): range(10) as \$i | \$volume | .name = \"\(\$node)-v\(\$i)\" | .storage = \"san:\" + .name;
        range(0; \$count; 5) as \$first |
        { success: [ range(\$first; [\$first + 5, \$count] | min) as \$i | \"n\(\$i)\" as \$node | $2 |
            { request_put: { key: (\"/berth/\" + .[0] | @base64), value: (.[1] | tojson | @base64), lease: .[2] } } ] }" |
        split --lines 1 --suffix-length 4 - txn.
}

send() {
    local file arguments=()

    for file in txn.*; do
        arguments+=(--next --fail --noproxy '*' --data-binary "@$file" "$ENDPOINT/v3/kv/txn")
    done
    curl --silent --show-error --fail-early "${arguments[@]:1}" >/dev/null
}

now_ms() {
    echo $((${EPOCHREALTIME/./} / 1000))
}

expect() {
    [[ $2 == "$3" ]] || { echo "bench: $1 are $2, not $3" >&2 && exit 1; }
}

start_node() {
    cat >"$1.conf" <<END
node = { name = "$1"; };
cluster = { endpoints = [ "$ENDPOINT" ]; lease = "60s"; verify_every = "1h"; };
drivers = ( { name = "san"; settings = { folder = "$PWD"; }; } );
END
    export BERTH_RUN_DIR=$PWD/$1.run
    berthd --config "$1.conf" --state-dir "$1.state" --run-dir "$BERTH_RUN_DIR" \
        --driver-dir "$T/drivers" 2>"$1.log" &
    daemons+=($!)
    berthctl wait --timeout 10m
}

mkdir "$T/drivers"
cc -O2 -shared -fPIC -I"$top/sdk/include" -o "$T/drivers/san.so" "$top/tests/cluster/san.c"
