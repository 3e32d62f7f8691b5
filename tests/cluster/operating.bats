#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Alarms, a node's life cycle, and the cluster's objects as any node shows them.

source "$BATS_TEST_DIRNAME/cluster.bash"

# has_metric NODE LINE
has_metric() {
    ctl "$1" metrics | grep -qxF "$2"
}

# shared NODE KIND NAME JQ-FILTER
shared() {
    ctl "$1" get "$2" "$3" --cluster --json | jq -rc ".[0] | $4"
}

node_names() {
    ctl "$1" get nodes --json | jq -r 'map(.name) | join(" ")'
}

@test "a node that dies with a workload is reported everywhere, evacuated and removed" {
    start_etcd
    start_nodes n1
    shared_image db | put n1
    start_nodes n2 n3
    move shop n2 'volume = "db";' n1
    exits 1 ctl n1 node remove n2
    says "still holds its lease"
    power_off n2
    loops | xargs losetup -d # they would go with the machine
    for node in n1 n3; do
        eventually ask "$node" reports 'node "n2": it is gone, and has 1 workload' "node evacuate n2"
        exits 1 ctl "$node" status --check
        has_metric "$node" 'berth_cluster_stranded_workloads{node="n2"} 1'
        has_metric "$node" 'berth_cluster_nodes{state="gone"} 1'
    done
    rests n3
    placed other n1 'volume = "db";' | put n1
    fields='[keys, (.mounts[0] | keys)]'
    equal "$(shared n1 workload shop "$fields")" "$(ask n1 field workload other "$fields")"
    ctl n1 delete --cluster workload other

    exits 1 ctl n1 node evacuate n2 --to n3 --timeout 1s
    says "out-of-service n2"
    eventually ask n1 reports 'volume "db": on node "n3": ' 'node "n2" has it and is gone'
    has_metric n1 'berth_cluster_volume_stuck{volume="db",node="n3"} 1'
    ctl n1 metrics | promtool check metrics
    exits 1 ctl n3 node remove n2
    says 'may still be writing to volume "db"'
    held_by shop ""

    ctl n1 node out-of-service n2
    ctl n3 node remove n2
    ctl n1 wait shop
    held_by shop n3
    equal "$(node_names n1)" "n1 n3"
    has_no_keys /berth/nodes/n2/
    eventually ctl n3 status --check
    eventually has_no_keys /berth/health
    exits 1 ctl n1 node remove n2
    says 'there is no node "n2"'
}

@test "a workload whose node was removed says so" {
    use_san
    start_etcd
    start_nodes n1 n2
    put n1 <<<"$SAN"
    move shop n2 'volume = "v";'
    power_off n2
    eventually ctl n1 node out-of-service n2
    exits 0 ctl n1 node remove n2
    says "1 workload still names"
    ask n1 is workload shop '.mounts[0].error' 'node "n2" was removed'
    eventually ask n1 reports 'node "n2": it is not in the cluster, and has 1 workload'
    has_metric n1 'berth_cluster_stranded_workloads{node="n2"} 1'
}

@test "a drained node takes no evacuation, and a cluster at work is not resumed" {
    start_etcd
    start_nodes n1 n2
    shared_image db | put n1
    move shop n1 'volume = "db";'
    ctl n2 drain
    eventually ask n1 is node n2 .drained true
    exits 1 ctl n1 node evacuate n1 --to n2
    says "that node is drained"
    exits 1 ctl n2 cluster resume --yes
    says "may still use the cluster's volumes: n1;"
    held_by shop n1
    ctl n2 drain --undo
    eventually ask n1 is node n2 .drained false
    ctl n1 node evacuate n1 --to n2
    held_by shop n2
    ctl n1 drain
    ctl n2 drain
    eventually ctl n1 cluster resume --yes
}

@test "a volume that a node's own workload keeps is named by evacuate, get and the alarms" {
    start_etcd
    start_nodes n1 n2
    shared_image db | put n1
    ctl n2 apply --wait -f - <<<'workloads = ( { name = "own"; mounts = ( { name = "data"; volume = "db"; } ); } );'
    exits 0 ctl n1 node evacuate n2 --to n1
    says 'node "n2" keeps volume "db"'
    equal "$(shared n1 volume db '[.nodes, .attach, .error]')" '[["n2"],"attached",null]'
    power_off n2
    eventually ask n1 reports 'volume "db": on node "n2": that node is gone'
    equal "$(shared n1 volume db '[.attach, .error]')" '["attached","that node is gone"]'
}

@test "a size that a claim never reached is taken back, from any node" {
    start_etcd
    start_nodes n1 n2
    pool_class | put n1
    ctl n1 apply --cluster --wait -f - <<<'claims = ( { name = "db"; class = "c"; size = "32MiB"; } );'
    exits 0 ctl n2 resize db 900TiB
    says "it grows at its next mount"
    ctl n2 resize db 32MiB
    move shop n1 'claim = "db";'
    exits 1 ctl n2 resize db 900TiB --timeout 1s
    exits 1 ctl n2 resize db 16MiB
    says "cannot shrink from 32MiB"
    ctl n2 resize db 32MiB
    equal "$(shared n2 claim db '[.size, .actual_size]')" "[$((32 * MiB)),$((32 * MiB))]"
}

@test "evacuate moves all of a live node's workloads, or none" {
    start_etcd
    start_nodes n1 n2
    shared_image a | put n1
    shared_image b | put n1
    move one n2 'volume = "a";'
    move two n2 'volume = "b";'
    exits 1 ctl n1 node evacuate n2 --to n9
    says "no such node"
    exits 1 ctl n1 node evacuate n9 --to n1
    says 'there is no node "n9"'
    exits 2 ctl n1 node evacuate n2
    before=$(etcd_ctl get --prefix /berth/objects/ && etcd_ctl get /berth/version)
    for node in n1 n2; do
        exits 0 ctl "$node" node evacuate n2 --to n1 --dry-run
        says one two
        ctl "$node" wait
        ask "$node" is workload one .node n2
    done
    equal "$(etcd_ctl get --prefix /berth/objects/ && etcd_ctl get /berth/version)" "$before"
    equal "$(holders one) $(holders two)" "n2 n2"
    ctl n2 node evacuate n2 --to n1
    held_by one n1
    held_by two n1
    exits 0 ctl n1 node evacuate n2 --to n1
    says "No changes"
}

@test "get --cluster shows each volume as its node has it, and none of a node's own" {
    start_etcd
    start_nodes n1 n2
    pool_class | put n1
    echo 'claims = ( { name = "db"; class = "c"; }, { name = "idle"; class = "c"; } );' | put n1
    move shop n2 'claim = "db";'
    ctl n1 create claim own --size 16MiB
    volume=$(ask n1 field claim db .volume)
    equal "$(shared n1 volume "$volume" '[.nodes, .stage, .in_use, .device]')" \
        "$(ask n2 field volume "$volume" '[["n2"], "staged", true, .device]')"
    equal "$(ctl n1 get claims --cluster --json | jq -c 'map([.name, .nodes])')" '[["db",["n2"]],["idle",[]]]'
    exits 0 ctl n1 get all --cluster
    says NODES shop
    not grep -w own <<<"$output"
    exits 1 ctl n1 get claim own --cluster
    exits 0 ctl n1 get driver loop-block --cluster
    equal "$(ctl n1 get pools --cluster --json | jq -c 'map(.classes)')" '[["c"]]'
    exits 1 ctl n1 remount db
    says 'node "n2" has it; run this there'
    stop_etcd
    eventually exits 1 ctl n1 get claims --cluster
    says "etcd is away"
}

@test "from any node a claim is resized, a failed growth has its cause, and the rest is refused" {
    start_etcd
    start_nodes n1 n2
    pool_class 'fs = "xfs";' | sed s/32MiB/300MiB/ | put n1
    echo 'claims = ( { name = "db"; class = "c"; } );' | put n1
    move shop n2 'claim = "db";'
    start_nodes n3
    ctl n3 resize db 400MiB
    (($(on n2 stat -f -c '%b * %S' mnt/shop) > 320 * MiB))
    for command in snapshot stop start fsck; do
        exits 1 ctl n3 "$command" db
        says "is the cluster's" "only on a node's own volumes"
    done
    on n2 prlimit --pid "${PID[n2]}" --fsize=$((450 * MiB))
    eventually exits_naming "File too large" ctl n3 resize db 500MiB --timeout 1s
    eventually ask n1 reports 'on node "n2"' "File too large"
}

@test "a cluster's volume is trimmed by the node that has it, and another says so" {
    start_etcd
    start_nodes n1
    pool_class | put n1
    echo 'claims = ( { name = "db"; class = "c"; } );' | put n1
    start_nodes n2 n3
    move shop n2 'claim = "db";' n1
    on n2 sh -c 'head -c 8M /dev/urandom >mnt/shop/rows && sync -f mnt/shop && rm mnt/shop/rows && sync -f mnt/shop'
    before=$(allocated pool/cluster-db.img)

    exits 0 ctl n2 trim
    says "db: gave back"
    (($(allocated pool/cluster-db.img) < before - 7 * MiB))
    rests n2
    exits 1 ctl n3 trim db
    says "only the node that has it mounted"
}

@test "after etcd is restored nothing moves until all are drained, and grants go on rising" {
    use_san
    touch san/can-fence
    start_etcd
    start_nodes n1
    put n1 <<<"$SAN"
    start_nodes n2 n3
    move shop n2 'volume = "v";' n1
    etcd_ctl snapshot save backup.db
    move shop n3 'volume = "v";' n1
    grant=$(of fence n3 grant)
    kill_node n2 # so that only its journal can tell
    restore_etcd
    spawn_node n2
    for node in n1 n2 n3; do
        eventually ask "$node" reports "etcd has gone back in time" "cluster resume"
    done
    held_by shop n3
    ctl n1 drain
    ctl n2 drain
    eventually exits_naming "may still use the cluster's volumes: n3;" ctl n1 cluster resume
    held_by shop n3
    ctl n3 drain
    eventually ctl n1 cluster resume
    for node in n1 n2 n3; do
        ctl "$node" drain --undo
    done
    ctl n1 wait shop
    held_by shop n2
    (($(of fence n2 grant) > grant))
    move shop n3 'volume = "v";' n1
    exits 1 ctl n1 cluster resume
    says "not halted"
}
