#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What a node does when etcd's keys are absent, out of date or wrong.

source "$BATS_TEST_DIRNAME/cluster.bash"

@test "a workload on a node that has not reported says why" {
    start_etcd
    start_nodes n1 n2
    kill_node n2
    { shared_image v && placed w n2 'volume = "v";'; } | put n1
    eventually ask n1 is workload w '[.state, .mounts[0].volume, .mounts[0].error]' \
        '["pending","v","node \"n2\" is gone"]'
    placed w n9 'volume = "v";' | put n1
    ask n1 is workload w '.mounts[0].error' 'node "n9" has never joined'
    stop_etcd
    eventually ask n1 is workload w '.mounts[0].error' 'nothing is known of node "n9" while etcd is away'
}

@test "an object that was deleted while a node was off leaves it at its next start" {
    start_etcd
    start_nodes n1 n2
    shared_image v | put n1
    eventually ctl n2 get volume v
    kill_node n2
    ctl n1 delete --cluster volume v
    start_nodes n2
    eventually not ctl n2 get volume v
}

@test "keys that vanish under a running node unmount nothing, and it cannot be renamed meanwhile" {
    start_etcd
    start_nodes n1
    shared_image v | put n1
    move w n1 'volume = "v";'
    configure n1 "" renamed
    exits 1 ctl n1 reload
    says "run \`berthctl drain\` first"
    configure n1
    ctl n1 reload

    etcd_ctl del /berth/objects/ /berth/version0
    eventually ask n1 reports "etcd has lost the cluster's objects"
    held_by w n1
}

@test "an object that is damaged, or under another's key, is reported and not used" {
    start_etcd
    start_nodes n1
    shared_image v | put n1
    etcd_ctl put /berth/objects/volume/twin "$(etcd_ctl get --print-value-only /berth/objects/volume/v)"
    etcd_ctl put /berth/objects/volume/broken '{"name":7}'
    eventually ask n1 reports "volume/twin cannot be used here: its key in etcd holds another object" \
        "volume/broken cannot be used here"
    equal "$(ctl n1 get volumes --json | jq -c 'map(.name)')" '["v"]'
}

@test "a volume whose storage record is damaged is not opened" {
    start_etcd
    start_nodes n1
    shared_image v | put n1
    move w n1 'volume = "v";'
    ctl n1 delete --cluster workload w --wait
    key=$(etcd_ctl get --prefix --keys-only /berth/attachments/ | head -n 1)
    etcd_ctl put "$key" "$(etcd_ctl get --print-value-only "$key" | jq -c '.storage.format = "nonsense"')"
    placed w n1 'volume = "v";' | put n1
    eventually ask n1 reports "is damaged"
    equal "$(loops)$(holders w)" ""
}

@test "an endpoint that is no etcd is named as such" {
    start_etcd
    ENDPOINT=http://$HOST:23800 # etcd's port for its peers
    spawn_node n1
    eventually ask n1 reports "etcd is away" "it has no JSON gateway"
}
