#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A cluster's objects: applying them, binding, provisioning and reclaiming.

source "$BATS_TEST_DIRNAME/cluster.bash"

@test "a claim is provisioned by the controller, follows its workload, and is deleted" {
    start_etcd
    start_nodes n1 n2 n3
    { pool_class && echo 'claims = ( { name = "db"; class = "c"; } );' && placed w n2 'claim = "db";'; } >all
    exits 0 put n3 --wait <all
    held_by w n2
    on n2 sh -c 'echo text >mnt/w/file'
    ask n3 is claim db '[.owner, .phase, .volume]' '["cluster","bound","cluster-db"]'
    ask n3 is workload w '[.node, .state, .mounts[0].state]' '["n2","ready","mounted"]'
    ask n1 is node n2 '[.state, .controller, .attached]' '["ready",false,["cluster-db"]]'
    exits 0 put n1 <all
    says "No changes."

    move w n3 'claim = "db";' n1
    held_by w n3
    equal "$(on n3 cat mnt/w/file)" text
    exits 1 ctl n2 path w m
    says 'workload "w" is on node "n3"'
    exits 1 ctl n2 delete claim db
    says "add --cluster"
    exits 1 ctl n2 delete --cluster claim db
    says 'it is used by workload "w"'

    ctl n2 delete --cluster -f all --wait
    equal "$(ls pool)$(loops)$(holders w)" ""
    eventually has_no_keys /berth/objects
    eventually has_no_keys /berth/attachments
}

@test "a recycled volume is empty for its next claim, on another node" {
    start_etcd
    start_nodes n1 n2 n3
    { pool_class 'reclaim = "recycle";' && echo 'claims = ( { name = "a"; class = "c"; } );'; } | put n2
    move w n2 'claim = "a";'
    on n2 touch mnt/w/old
    ctl n3 delete --cluster workload w
    ctl n3 delete --cluster claim a --wait
    echo 'claims = ( { name = "b"; class = "c"; } );' | put n3
    move w n3 'claim = "b";'
    equal "$(on n3 ls -A mnt/w)" ""
    equal "$(find pool -name '*.img' | wc -l)" 1
}

@test "a claim grows on the node that has it, and any node can wait for that" {
    start_etcd
    start_nodes n1 n2
    { pool_class && echo 'claims = ( { name = "a"; class = "c"; mode = "block"; size = "8MiB"; } );'; } >all
    put n1 <all
    move w n2 'claim = "a";' n1
    sed s/8MiB/16MiB/ all | put n1 --wait
    equal "$(on n2 blockdev --getsize64 mnt/w)" $((16 * MiB))
}

@test "any node resizes a claim, grow enlarges it, and its class's limits hold for both" {
    start_etcd
    start_nodes n1 n2
    pool_class 'fs = "xfs"; max_total = "700MiB";' >all
    echo 'claims = ( { name = "a"; class = "c"; size = "300MiB"; grow = { by = "100MiB"; up_to = "1GiB"; }; } );' >>all
    put n1 <all
    move w n2 'claim = "a";' n1
    ctl n1 resize a +100MiB
    ask n2 is claim a '[.size, .actual_size]' "[$((400 * MiB)),$((400 * MiB))]"
    on n2 fallocate -l 280MiB mnt/w/rows
    eventually ask n1 is claim a .size $((500 * MiB))
    exits 0 put n2 --wait <all
    says "No changes."
    exits 1 ctl n1 resize a 701MiB
    says max_total
    exits 1 put n2 <<<'claims = ( { name = "b"; class = "c"; size = "300MiB"; } );'
    says max_total
}

@test "what one node has seen on a disk, no other formats" {
    start_etcd
    start_nodes n1 n2
    shared_image v | put n1
    move w n1 'volume = "v";'
    ctl n1 delete --cluster workload w --wait
    truncate -s 0 v.img
    truncate -s 32M v.img
    placed w n2 'volume = "v";' | put n1
    eventually ask n2 reports "has had a filesystem"
    exits 1 ctl n1 wait w --timeout 0.3s
    says 'not ready on node "n2"' "has had a filesystem"
    cmp -n $((32 * MiB)) v.img /dev/zero
    ctl n2 format v --yes
    held_by w n2
}

@test "a one-node volume waits for its holder, and names it; a many-nodes one does not" {
    start_etcd
    start_nodes n1 n2
    mkdir site
    shared_image v | put n1
    move a n1 'volume = "v";'
    placed b n2 'volume = "v";' | put n2
    eventually ask n2 reports 'it is for one node at a time, and node "n1" has it'
    exits 1 ctl n2 format v --yes
    says 'node "n1" has it'
    held_by b ""
    ctl n1 delete --cluster workload a
    ctl n1 wait b
    held_by b n2

    put n1 <<<"volumes = ( { name = \"s\"; type = \"host-path\"; access = \"many-nodes\";
                params = { path = \"$T/site\"; shared = true; }; } );"
    move s1 n1 'volume = "s";'
    move s2 n2 'volume = "s";'
    attachments_are n1 "s@n1:attached:true s@n2:attached:true v@n2:attached:true"
}

@test "a volume that is busy stays where it is, and is restored if the move is taken back" {
    start_etcd
    start_nodes n1 n2
    shared_image v | put n1
    move w n1 'volume = "v";'
    background nsenter --mount="/proc/${SPACE[n1]}/ns/mnt" --wdns="$T/mnt/w" sleep 600
    eventually grep -qx sleep "/proc/$!/comm"
    placed w n2 'volume = "v";' >moved
    exits 1 put n2 --timeout 1s <moved
    says 'node "n1" has it'
    eventually ask n2 reports 'node "n1" has it and cannot let go' sleep
    eventually ask n2 is attachment v '[.node, .reported, .in_use, .detach_wanted_at > 0]' '["n1",false,true,true]'
    move w n1 'volume = "v";'
    eventually ask n2 is attachment v '[.node, .reported, .in_use, .detach_wanted_at]' '["n1",true,true,null]'
    held_by w n1
}

@test "what cannot be a cluster's is refused, with the reason" {
    start_etcd
    start_nodes n1
    mkdir own
    ctl n1 apply -f - <<<"volumes = ( $(folder own) );"
    exits 2 put n1 <<<"volumes = ( $(image v) );"
    says "local to a node" "shared = true"
    exits 2 put n1 <<<'classes = ( { name = "c"; type = "loop-block"; params = { shared = true; }; } );'
    says "needs a pool"
    exits 2 put n1 <<<"$(shared_image v 'at = "/srv/v";')"
    says "names no node"
    exits 2 put n1 <<<'claims = ( { name = "db"; } );'
    says "each node's own"
    exits 2 put n1 <<<"workloads = ( $(workload w 'volume = "own";') );"
    says "needs its node"
    exits 2 put n1 <<<"$(placed w n1 'volume = "own";')"
    says "this node's own"
    exits 2 ctl n1 apply -f - <<<"$(placed w n2 'volume = "own";')"
    says "apply it with --cluster"
    exits 1 ctl n1 delete --cluster volume own
    has_no_keys /berth/objects
    exits 0 put n1 <<<'workloads = ( { name = "w"; node = "n9"; } );'
    says 'no node "n9" has joined'
}

@test "a name that a node has for itself is never taken for the cluster's" {
    start_etcd
    start_nodes n1 n2
    mkdir v
    ctl n1 apply -f - <<<"volumes = ( $(folder v) );"
    { shared_image v && placed w n1 'volume = "v";'; } | put n2
    eventually ask n1 reports 'this node has a volume "v" of its own'
    eventually ask n1 is node n2 .controller true
    held_by w ""
    ctl n1 delete volume v
    ctl n2 wait w
    equal "$(on n1 findmnt -no FSTYPE mnt/w)" ext4
}

@test "a node's own workload may use a cluster's volume, and keeps the node from leaving" {
    start_etcd
    start_nodes n1 n2
    shared_image v | put n2
    ctl n2 apply --wait -f - <<<"workloads = ( $(workload w 'volume = "v";') );"
    attachments_are n2 "v@n2:attached:true"
    sed -i /^cluster/d n2/berth.conf
    exits 2 ctl n2 reload
    says "cannot leave its cluster"
    ctl n2 drain
    held_by w ""
    eventually attachments_are n1 ""
    ctl n2 delete workload w
    ctl n2 reload
    equal "$(ctl n2 get volumes --json | jq length)" 0
    ask n1 is volume v .owner cluster
}

@test "a class's change reaches more volumes than a transaction holds, and warns once" {
    local first

    start_etcd
    start_nodes n1 n2
    mkdir pool
    echo "classes = ( { name = \"c\"; type = \"host-path\"; params = { pool = \"$T/pool\"; shared = true; }; } );" >class
    put n1 <class
    for first in 1 66; do
        put n2 --wait <<<"claims = ( $(seq "$first" $((first + 64)) | sed 's/.*/{ name = "c&"; class = "c"; },/') );" >/dev/null
    done
    sed -i 's/type =/reclaim = "recycle"; &/' class
    echo 'workloads = ( { name = "w"; node = "n9"; } );' >>class
    exits 0 put n2 <class
    equal "$(grep -c 'no node "n9"' <<<"$output")" 1
    equal "$(etcd_ctl get --prefix /berth/objects/volume/ | grep -c '"recycle"')" 130
}

@test "a volume that another node is erasing cannot be released, until that has failed" {
    start_etcd
    use_san
    start_nodes n1 n2
    put n2 --wait <<<'classes = ( { name = "c"; type = "san"; } ); claims = ( { name = "a"; class = "c"; } );'
    touch san/hold-delete san/fail-delete
    ctl n2 delete --cluster claim a
    eventually calls_are "delete n1"
    exits 1 ctl n2 release cluster-a
    says 'being reclaimed just now, by node "n1"'
    rm san/hold-delete
    eventually ask n2 reports "delete is made to fail"
    eventually ctl n2 release cluster-a
    (($(wc -l <san/calls) < 8)) # it backed off
    rm san/fail-delete
    ctl n1 retry
    ctl n1 wait
    ask n1 is volume cluster-a .phase available
    [[ -e san/made-cluster-a ]]
}
