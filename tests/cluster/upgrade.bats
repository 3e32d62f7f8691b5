#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Nodes of release 1 beside present ones, and the way from there to the present keys.

source "$BATS_TEST_DIRNAME/cluster.bash"

# start_old NODE...: with the daemon and the drivers of release 1.
start_old() {
    local old

    old=$("$TOP/tests/abi/release" 1)
    # shellcheck disable=SC2034  # spawn_node reads it
    local DRIVER_OPTIONS=()
    PATH=$old/sbin:$PATH start_nodes "$@"
}

format_is() {
    equal "$(etcd_ctl get --print-value-only /berth/version | jq .format)" "$1"
}

roll() {
    kill_node "$1"
    start_nodes "$1"
}

@test "a cluster is upgraded node by node under a writer, and then as a whole" {
    LEASE=10s
    start_etcd
    start_old n1 n2 n3
    pool_class | put n1
    echo 'claims = ( { name = "db"; class = "c"; }, { name = "logs"; class = "c"; } );' | put n1
    move shop n2 'claim = "db";'
    move mail n1 'claim = "logs";'
    table=$(grep -F "$T/mnt/shop" "/proc/${SPACE[n2]}/mountinfo")
    background on n2 bash -c 'until [ -e enough ]; do
        echo row >>mnt/shop/rows && sleep 0.05 || exit; done; touch finished'

    roll n2
    move mail n2 'claim = "logs";' n2
    move mail n3 'claim = "logs";' n1
    roll n1
    echo 'claims = ( { name = "new"; class = "c"; } );' | put n1 --wait
    move news n3 'claim = "new";' n3
    exits 1 ctl n1 cluster upgrade
    says "last ran release 1" ": n3;" "nothing was changed"
    exits 1 put n1 <<<"workloads = ( $(seq 4000 | sed 's/.*/{ name = "w&"; node = "n1"; },/') );"
    says "cluster upgrade"
    put n1 <<<"workloads = ( $(seq 1000 | sed 's/.*/{ name = "w&"; node = "n3"; },/') );" >applied
    ctl n3 wait w1000
    format_is 1

    # A node that is off during the upgrade finds its inbox filled.
    roll n3
    kill_node n2
    exits 0 ctl n1 cluster upgrade
    says "are upgraded"
    format_is 2
    has_no_keys /berth/reports/
    start_nodes n2
    rests n2
    ctl n1 wait shop mail news w1000
    move mail n2 'claim = "logs";' n3
    exits 0 ctl n3 cluster upgrade
    says already

    touch enough
    eventually test -e finished
    equal "$(grep -F "$T/mnt/shop" "/proc/${SPACE[n2]}/mountinfo")" "$table"
    old=$("$TOP/tests/abi/release" 1)
    DRIVER_OPTIONS=()
    PATH=$old/sbin:$PATH spawn_node n4
    eventually ask n4 reports "format 2" "upgrade it"
}

@test "a new cluster that a node of release 1 has joined starts with its keys" {
    start_etcd
    start_nodes n1
    start_old n2
    shared_image db | put n1
    format_is 1
    move shop n2 'volume = "db";' n1
    held_by shop n2
}
