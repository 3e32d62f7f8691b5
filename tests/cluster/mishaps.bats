#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Things that come at an awkward moment: a restore, an upgrade, a refusal, a change half written.

source "$BATS_TEST_DIRNAME/cluster.bash"

@test "an etcd that runs empty before it is restored still halts the cluster" {
    use_san
    start_etcd
    start_nodes n1
    put n1 <<<"$SAN"
    start_nodes n2
    move shop n2 'volume = "v";' n1
    etcd_ctl snapshot save backup.db
    move shop n1 'volume = "v";'
    stop_etcd
    rm -r etcd
    start_etcd
    eventually ask n1 reports "etcd has lost the cluster's objects"
    eventually has_key members/n2

    # Either node can tell by itself.
    kill_node n1
    restore_etcd
    eventually ask n2 reports "etcd has gone back in time"
    held_by shop n1

    kill_node n2
    etcd_ctl del --prefix /berth/halted/
    spawn_node n1
    eventually ask n1 reports "etcd has gone back in time"
    held_by shop n1
}

# The new cluster's identity is its first key, and so has the revision that the old one's had.
@test "an empty etcd that another node has joined first is not taken for a restored one" {
    use_san
    start_etcd
    start_nodes n1
    put n1 <<<"$SAN"
    start_nodes n2
    move shop n1 'volume = "v";'
    signal STOP "${PID[n1]}"
    stop_etcd
    rm -r etcd
    start_etcd
    eventually has_key members/n2
    signal CONT "${PID[n1]}"
    eventually ask n1 reports "etcd has lost the cluster's objects"
    held_by shop n1
}

@test "a node that joined after the backup halts the cluster by itself" {
    use_san
    start_etcd
    start_nodes n1
    put n1 <<<"$SAN"
    etcd_ctl snapshot save backup.db
    start_nodes n2
    move shop n2 'volume = "v";' n1
    kill_node n1
    kill_node n2
    restore_etcd
    spawn_node n2
    eventually ask n2 reports "etcd has gone back in time"
    held_by shop n2
}

@test "a node that takes its old name again does not halt the cluster" {
    use_san
    start_etcd
    start_nodes n1
    put n1 <<<"$SAN"
    for name in n1 other n1; do
        configure n1 "" "$name"
        ctl n1 reload
        eventually is_online n1
        move shop "$name" 'volume = "v";' n1
        ctl n1 delete --cluster workload shop --wait
        equal "$(etcd_ctl get --prefix --keys-only /berth/ | grep reports/shop/)" ""
    done
    has_no_keys /berth/halted/
}

@test "a node that dies undrained in a halt can be vouched for, and a live one cannot" {
    start_etcd
    start_nodes n1
    shared_image db | put n1
    start_nodes n2
    etcd_ctl put /berth/halted/n1 '{"node": "n1"}'
    ctl n1 drain
    eventually has_key halted/n2
    eventually exits_naming "may still use the cluster's volumes: n2;" ctl n1 cluster resume --yes
    power_off n2
    eventually exits_naming "nothing has been heard from these nodes: n2;" ctl n1 cluster resume
    ctl n1 cluster resume --yes
    eventually is_online n1
}

@test "the end of storage whose id ends in a slash leaves the records of other storage" {
    use_san
    start_etcd
    start_nodes n1
    put n1 <<<'volumes = ( { name = "outer"; type = "san"; params = { id = "pool/"; }; },
                           { name = "inner"; type = "san"; params = { id = "pool/a"; }; } );'
    move one n1 'volume = "outer";'
    move two n1 'volume = "inner";'
    before=$(etcd_ctl get /berth/attachments/storage/san:pool/a -w json | jq -e '.kvs[0].create_revision')
    ctl n1 delete --cluster workload one --wait
    ctl n1 delete --cluster volume outer --wait
    eventually not has_key attachments/storage/san:pool/
    equal "$(etcd_ctl get /berth/attachments/storage/san:pool/a -w json | jq '.kvs[0].create_revision')" "$before"
}

reclaim_has_begun() {
    equal "$(etcd_ctl get --print-value-only /berth/attachments/volume/cluster-a |
        jq -c '.seats[0] | [.in_use, .error]')" "[true,null]"
}

@test "no erase starts while a large change, which may call it off, is being written" {
    use_san
    start_etcd
    start_nodes n1
    put n1 --wait <<<'classes = ( { name = "c"; type = "san"; } ); claims = ( { name = "a"; class = "c"; } );'
    touch san/fail-delete
    ctl n1 delete --cluster claim a
    eventually ask n1 reports "delete is made to fail"

    # etcd refuses a part that writes its own key, so the change stays half done.
    etcd_ctl put /berth/staged/t/000000 '{"staged/t/000000": {}}'
    etcd_ctl put /berth/version '{"format": 2, "pending": "t"}'
    eventually ask n1 reports "etcd refuses a write"
    rm san/fail-delete
    ctl n1 retry
    eventually reclaim_has_begun
    etcd_ctl put /berth/staged/t/000000 '{"objects/binding/cluster-a": null}'
    eventually ask n1 is volume cluster-a .phase available
    ctl n1 wait
    [[ -L san/made-cluster-a ]]
}

@test "an alarm from before the upgrade ends with its cause" {
    start_etcd
    etcd_ctl put /berth/version '{"format": 1}'
    start_nodes n1 n2 n3
    put n1 <<<'workloads = ( { name = "w"; node = "n2"; } );'
    kill_node n2
    for node in n1 n3; do
        eventually ask "$node" reports 'node "n2": it is gone'
    done
    ctl n1 cluster upgrade
    eventually has_key health
    start_nodes n2
    for node in n1 n3; do
        eventually ctl "$node" status --check
    done
}

@test "a client is answered while etcd refuses what the controller would bind" {
    LEASE=60s
    ETCD_OPTIONS=(--quota-backend-bytes 1000000)
    start_etcd
    start_nodes n1
    pool_class | put n1
    start_nodes n2
    kill -STOP "${PID[n1]}"
    put n2 <<<'claims = ( { name = "db"; class = "c"; } );'
    while head -c 200000 /dev/zero | tr '\0' x | etcd_ctl put /filler; do :; done
    kill -CONT "${PID[n1]}"
    eventually ask n1 reports "etcd refuses a write"
    exits 1 timeout 20 berthctl --run-dir n1/run delete --cluster claim db
    says "database space exceeded"
}
