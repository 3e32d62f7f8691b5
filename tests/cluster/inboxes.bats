#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A node at rest follows only its inbox, and a change of any size is all or nothing.

source "$BATS_TEST_DIRNAME/cluster.bash"

# count NODE KIND: how many the node has, by a query that does not widen its view.
count() {
    ctl "$1" status --json | jq ".counts.$2"
}

# crowd COUNT NODE: as many volumes, each with a workload on that node.
crowd() {
    awk -v count="$1" -v node="$2" -v top="$T" 'BEGIN {
        print "volumes = ("
        for (i = 1; i <= count; i++)
            printf "{ name = \"v%d\"; type = \"host-path\"; params = { path = \"%s/v%d\"; shared = true; }; },\n", i, top, i
        print "); workloads = ("
        for (i = 1; i <= count; i++)
            printf "{ name = \"w%d\"; node = \"%s\"; mounts = ( { name = \"m\"; volume = \"v%d\"; } ); },\n", i, node, i
        print ");" }'
}

keys() {
    etcd_ctl get --prefix --keys-only "/berth/$1" | { grep -c . || true; }
}

has_keys() {
    equal "$(keys "$1")" "$2"
}

has_some_keys() {
    (($(keys "$1") > 0))
}

# How many messages of a watch the node behind the relay has been sent. The cluster's health is
# left out: every node gets it, whenever the controller has noticed a change.
messages() {
    grep -a '"events"' relay-answers | grep -avcF "$(printf /berth/health | base64)"
}

@test "a node at rest has its own objects alone, and passes a volume to another" {
    LEASE=60s
    start_etcd
    start_nodes n1
    crowd 50 elsewhere | put n1 &>/dev/null
    shared_image db | put n1
    start_relay n4
    start_nodes n2 n3 n4
    move shop n2 'volume = "db";' n1
    on n2 sh -c 'echo rows >mnt/shop/file'
    rests n2
    rests n3
    equal "$(count n1 volumes) $(count n2 volumes) $(count n3 volumes)" "51 1 0"

    before=$(messages)
    move shop n3 'volume = "db";' n1
    equal "$(messages)" "$before"
    held_by shop n3
    equal "$(on n3 cat mnt/shop/file)" rows
    rests n2
    rests n3
    eventually has_keys nodes/n2/ 2 # its head and its mark
    equal "$(count n2 volumes) $(count n3 volumes)" "0 1"

    table=$(grep -F "$T/mnt/shop" "/proc/${SPACE[n3]}/mountinfo")
    kill_node n3
    start_nodes n3
    rests n3
    ask n3 settle
    equal "$(grep -F "$T/mnt/shop" "/proc/${SPACE[n3]}/mountinfo")" "$table"
}

@test "a node reads the whole cluster for a client, and then lets go of it" {
    start_etcd
    start_nodes n1
    pool_class | put n1
    crowd 20 elsewhere | put n1 &>/dev/null
    echo 'claims = ( { name = "db"; class = "c"; } );' | put n1
    start_nodes n2
    move shop n2 'claim = "db";' n1
    table=$(grep -F "$T/mnt/shop" "/proc/${SPACE[n2]}/mountinfo")
    ask n2 is claim db .phase bound
    rests n2
    ask n2 is workload w7 .node elsewhere
    equal "$(count n2 volumes)" 21
    eventually rests n2
    equal "$(count n2 volumes)" 1
    equal "$(grep -F "$T/mnt/shop" "/proc/${SPACE[n2]}/mountinfo")" "$table"
    equal "$(ctl n2 events | grep -c 'bound to')" 1
}

@test "a node at rest has the controller make its change, or else makes it itself" {
    LEASE=60s
    start_etcd
    start_nodes n1
    shared_image db | put n1
    start_nodes n2 n3
    move shop n2 'volume = "db";' n3
    held_by shop n2
    contains "$(ctl n1 events)" 'workload "shop": accepted: create'
    eventually has_keys nodes/n3/ 0
    exits 2 put n3 < <(placed typo n2 'volume = "bd";')
    says "standard input:1:" 'no volume "bd"'

    kill -STOP "${PID[n1]}"
    move shop n3 'volume = "db";' n2
    held_by shop n3
    contains "$(ctl n2 events)" 'workload "shop": accepted: update'
}

@test "nodes at rest take over from a controller that is gone, one at a time" {
    start_etcd
    start_nodes n1
    shared_image db | put n1
    start_nodes n2 n3
    rests n2
    rests n3
    power_off n1
    eventually equal_controller n3 n2
    rests n3
    move shop n3 'volume = "db";' n2
    held_by shop n3
}

equal_controller() {
    equal "$(controller "$1")" "$2"
}

@test "an etcd that is wiped under a node at rest costs it no mount" {
    start_etcd
    start_nodes n1
    shared_image db | put n1
    start_nodes n2
    move shop n2 'volume = "db";' n1
    rests n2
    etcd_ctl del --prefix /berth/
    eventually ask n2 reports "etcd has lost the cluster's objects"
    held_by shop n2
}

@test "10,000 objects are applied and deleted at once" {
    LEASE=60s
    start_etcd
    start_nodes n1
    crowd 5000 elsewhere >crowd.conf
    ctl n1 apply --cluster -f crowd.conf &>applied
    equal "$(keys objects/) $(keys nodes/elsewhere/objects/) $(keys staged/)" "10000 10000 0"
    equal "$(count n1 volumes)" 5000
    ctl n1 delete --cluster -f crowd.conf &>applied
    equal "$(keys objects/) $(keys nodes/elsewhere/objects/) $(keys staged/)" "0 0 0"
}

# Passes a node's requests on to etcd until the file `stop-at` is found in one, and then no more.
start_relay() {
    background python3 "$BATS_TEST_DIRNAME/relay.py" "$HOST" 23791 23790 "$T"
    eventually test -e relay-ready
    ENDPOINT=http://$HOST:23791 configure "$1"
}

# interrupted_apply TEXT: n2 applies 3,000 objects, and is held before the write that has the text.
interrupted_apply() {
    LEASE=20s
    start_etcd
    start_nodes n1
    pool_class | put n1
    start_relay n2
    start_nodes n2
    crowd 1500 elsewhere >crowd.conf
    echo "$1" >stop-at
    background ctl n2 apply --cluster -f crowd.conf >applied 2>&1
    eventually test -e relay-stopped
}

@test "a large change whose node is killed before the commit leaves nothing" {
    interrupted_apply '"pending"'
    has_some_keys staged/
    contains "$(etcd_ctl get --prefix /berth/staged/)" '"nodes/elsewhere/head":{"more":true}'
    kill_node n2
    shared_image db | put n1
    equal "$(keys objects/) $(keys staged/) $(count n1 volumes)" "2 0 1"
}

@test "a large change whose node and etcd are killed after the commit is carried through" {
    interrupted_apply /berth/nodes/elsewhere/head
    kill -STOP "${PID[n1]}"
    kill_node n2
    stop_etcd
    start_etcd
    has_some_keys staged/
    (($(keys objects/) > 1))
    kill -CONT "${PID[n1]}"
    until [[ $(count n1 volumes) == 1500 ]]; do
        equal "$(count n1 volumes | sed s/^1500$/0/)" 0
        ((SECONDS < 120))
    done
    equal "$(keys objects/) $(keys nodes/elsewhere/objects/) $(keys staged/)" "3001 3000 0"
}

@test "a node takes nothing from an inbox that has more to come" {
    start_etcd
    start_nodes n1
    shared_image db | put n1
    start_nodes n2
    move shop n2 'volume = "db";' n1
    rests n2
    etcd_ctl put /berth/nodes/n2/head '{"more": true}'
    etcd_ctl del /berth/nodes/n2/objects/workload/shop
    eventually not is_online n2 # it has read the whole cluster, to carry the change through
    equal "$(count n2 workloads)" 1
    held_by shop n2
}

# guarded KEY GUARD...: the last transaction that wrote the key depended on all of these.
guarded() {
    local guard

    for guard in "${@:2}"; do
        jq -se --arg key "$1" --arg guard "$guard" \
            'map(select(.writes | index($key))) | last | .compares | index($guard)' relay-guards ||
            fail "the write of $1 does not depend on $guard"
    done
}

# The races that these guards decide are too short to bring about.
@test "each write depends on the keys that its safety rests on" {
    local record=attachments/volume/v

    LEASE=4s
    use_san
    start_etcd
    etcd_ctl put /berth/version '{"format": 1}'
    start_relay n1
    start_nodes n1
    put n1 <<<"$SAN"
    move shop n1 'volume = "v";'
    guarded nodes/n1/mark live/n1 "$record" version
    ctl n1 cluster upgrade
    guarded layout version attachments/ members/

    ENDPOINT=http://$HOST:23791 configure n2
    start_nodes n2
    move shop n2 'volume = "v";' n1
    rests n2
    guarded nodes/n2/mark live/n2 "$record" nodes/n2/head
    power_off n2
    eventually ctl n1 node out-of-service n2
    guarded "retired/$(etcd_ctl get --print-value-only /berth/members/n2 | jq -r .id)" live/n2 members/n2
    eventually attachments_are n1 ""
    jq -se --arg key "$record" 'any(contains({writes: [$key],
        compares: [$key, "live/n1", "controller", "live/n2", "members/n2"]}))' relay-guards

    put n1 --wait <<<'classes = ( { name = "c"; type = "san"; } ); claims = ( { name = "a"; class = "c"; } );'
    guarded objects/binding/cluster-a live/n1 controller version
    touch san/fail-delete
    ctl n1 delete --cluster claim a
    eventually ask n1 reports "delete is made to fail"
    eventually ctl n1 release cluster-a
    guarded objects/binding/cluster-a version attachments/volume/cluster-a
}
