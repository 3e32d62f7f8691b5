#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A node's own volume and one of the cluster's never have the same storage at once.

source "$BATS_TEST_DIRNAME/cluster.bash"

# own_image NODE NAME [PARAMS]: its files get a volume on db.img, mounted at mnt/own.
own_image() {
    configure "$1"
    echo "volumes = ( { name = \"$2\"; type = \"loop-block\"; size = \"32MiB\"; $(at own)" \
        "params = { file = \"$T/db.img\"; create = true; ${3:-} }; } );" >>"$1/berth.conf"
}

@test "a node that restarts with a volume of its own on the cluster's storage leaves it alone" {
    start_etcd
    start_nodes n1
    shared_image db | put n1
    move shop n1 'volume = "db";'
    start_nodes n2
    rests n2

    # The first name also hides the cluster's volume from the node.
    for name in db mine; do
        kill_node n2
        own_image n2 "$name"
        spawn_node n2
        eventually ask n2 reports "it is the same device as the cluster's volume \"db\""
        held_by own ""
    done
    exits 1 ctl n2 format mine --yes
    says "the same device"
    exits 1 ctl n2 snapshot mine
    says "the same device"
    equal "$(loops | wc -l)" 1

    ctl n1 delete --cluster workload shop
    ctl n1 delete --cluster volume db
    eventually held_by own n2
    exits 2 put n1 < <(shared_image db)
    says "the same device as volume \"mine\", which is node \"n2\"'s own"
}

@test "without etcd a new volume of a node's own waits, unless the admin vouches for it" {
    start_etcd
    start_nodes n1
    stop_etcd
    own_image n1 mine
    ctl n1 reload
    eventually ask n1 reports "waits until etcd can say" "shared = false"
    held_by own ""
    own_image n1 mine 'shared = false;'
    ctl n1 reload --wait
    held_by own n1
}
