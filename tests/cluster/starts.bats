#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Nodes that start anew, once only, or from a damaged journal; etcd that changes beneath them.

source "$BATS_TEST_DIRNAME/cluster.bash"

# spoil NODE SQL-CONDITION: it starts again without those rows of its journal.
spoil() {
    kill_node "$1"
    sqlite3 "$1/state/journal.db" "UPDATE records SET sum = sum + 1 WHERE $2"
    spawn_node "$1"
    eventually ask "$1" reports "until \`berthctl recover\`"
}

once() {
    berthd --once --config "$T/$1/berth.conf" --state-dir "$T/$1/state" --run-dir "$T/$1/run" \
        "${DRIVER_OPTIONS[@]}"
}

@test "a new node's files may name a cluster's volume, and --once waits for the controller's call" {
    start_etcd
    use_san
    start_nodes n1
    put n1 <<<"$SAN"
    ENDPOINT=http://$HOST:23791,$ENDPOINT configure n2
    echo "workloads = ( $(workload w 'volume = "v";') );" >>n2/berth.conf
    berthctl check --config n2/berth.conf "${DRIVER_OPTIONS[@]}"
    touch san/hold-attach
    background once n2 >report 2>n2.log
    eventually calls_are "attach n2"
    ask n2 is volume v .owner cluster
    rm san/hold-attach
    wait $!
    holds report "converged: 1 of 1 workloads ready"
    mounted mnt/w
}

@test "recover leaves the cluster's objects alone, and unmounts nothing before etcd is read" {
    local table

    start_etcd
    start_nodes n1
    { pool_class 'reclaim = "recycle";' && echo 'claims = ( { name = "db"; class = "c"; } );'; } | put n1
    move w n1 'claim = "db";'
    table=$(on n1 grep -F "$T/" /proc/self/mountinfo)
    stop_etcd
    spoil n1 "kind IN ('binding', 'workload')"
    exits 1 ctl n1 apply --cluster -f - <<<'workloads = ( { name = "x"; node = "n1"; } );'
    says "until \`berthctl recover\`"
    ctl n1 recover
    eventually ask n1 reports "etcd is away"
    start_etcd
    eventually is_online n1
    ctl n1 wait
    ask n1 is workload w .state ready
    equal "$(ctl n1 status --json | jq -c .problems)" "[]"
    equal "$(on n1 grep -F "$T/" /proc/self/mountinfo)" "$table"
}

@test "a node whose journal has lost a mount keeps the attachment until it has had the volume again" {
    start_etcd
    start_nodes n1 n2
    shared_image v | put n1
    move w n2 'volume = "v";'
    spoil n2 "kind IN ('state', 'mount')"
    placed w n1 'volume = "v";' | put n1
    ctl n2 recover
    eventually ask n1 reports 'node "n2" has it and cannot let go: its journal was damaged'
    ask n2 reports 'cannot let go of volume "v"'
    held_by w n2
    move w n2 'volume = "v";'
    move w n1 'volume = "v";'
    held_by w n1
    not on n2 grep -F "$T/" /proc/self/mountinfo
}

@test "an etcd that has lost the cluster's keys costs no mount" {
    start_etcd
    start_nodes n1
    shared_image v | put n1
    move w n1 'volume = "v";'
    etcd_ctl del --prefix /berth/
    eventually ask n1 reports "etcd has lost the cluster's objects"
    kill_node n1
    spawn_node n1
    eventually ask n1 reports "etcd has lost the cluster's objects"
    ctl n1 wait w
    held_by w n1
    ctl n1 drain
    sed -i /^cluster/d n1/berth.conf
    ctl n1 reload
    equal "$(ctl n1 get volumes --json | jq length)" 0
}

@test "an attach that ends after its node has lost the volume is undone" {
    start_etcd
    use_san
    configure n2 'controller_attach = false;'
    start_nodes n1 n2
    put n1 <<<"$SAN"
    touch san/hold-attach
    placed w n2 'volume = "v";' | put n1
    eventually calls_are "attach n2"
    kill -STOP "${PID[n2]}"
    rm san/hold-attach
    move w n1 'volume = "v";'
    kill -CONT "${PID[n2]}"
    eventually calls_are "attach n2 detach n2 attach n1 set_up n1 detach n2"
    eventually attachments_are n1 "v@n1:attached:true"
    equal "$(echo san/at-*)" san/at-n1
    held_by w n1
}

leader() {
    etcd_ctl endpoint status -w json |
        jq -er 'map(select(.Status.leader == .Status.header.member_id))[0].Endpoint[-1:]'
}

@test "an etcd of three members loses its leader, and the nodes go on" {
    local member members=() peers="" all=""

    LEASE=4s
    for member in 0 1 2; do
        peers+=,e$member=http://$HOST:2380$member
        all+=,http://$HOST:2379$member
    done
    for member in 0 1 2; do
        background etcd --name "e$member" --data-dir "$T/e$member" --initial-cluster "${peers#,}" \
            --{listen,advertise}-client-urls="http://$HOST:2379$member" \
            --{listen,initial-advertise}-peer-urls="http://$HOST:2380$member" \
            --heartbeat-interval 50 --election-timeout 500 >>etcd.log 2>&1
        members+=($!)
    done
    ENDPOINT=${all#,}
    eventually etcd_ctl endpoint health
    member=$(leader)
    ENDPOINT=http://$HOST:2379$member,$ENDPOINT configure n1
    ENDPOINT=http://$HOST:2379$(((member + 1) % 3)),$ENDPOINT configure n2
    start_nodes n1 n2
    shared_image v | put n1
    move w n1 'volume = "v";'

    kill -STOP "${members[member]}"
    eventually move w n2 'volume = "v";'
    held_by w n2
    end_process "${members[member]}"
    eventually move w n1 'volume = "v";'
    held_by w n1
}
