#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Users and passwords, and what a node says when etcd says no.

source "$BATS_TEST_DIRNAME/cluster.bash"

# secure PERMISSION: switches authentication on, with the user "berth".
secure() {
    etcd_ctl user add root:admin
    etcd_ctl user grant-role root root
    etcd_ctl user add 'berth:open-sesame'
    etcd_ctl role add nodes
    etcd_ctl role grant-permission nodes --prefix "$1" /berth/
    etcd_ctl user grant-role berth nodes
    etcd_ctl auth enable
    export ETCDCTL_USER=root:admin
}

as_user() {
    configure "$1" "user = \"berth\"; password_file = \"$T/password\";"
}

joins() {
    ctl "$1" events | grep -c "has joined"
}

@test "a node logs in once etcd asks, again when its token has gone, and no more once etcd is open" {
    LEASE=20s
    ETCD_OPTIONS=(--bcrypt-cost 4)
    start_etcd
    printf '\xef\xbb\xbfopen-sesame\r\n' >password
    as_user n1
    start_nodes n1
    secure readwrite
    shared_image db | put n1
    etcd_ctl user passwd berth --interactive=false <<<"open-sesame" # which ends its tokens
    move shop n1 'volume = "db";'
    equal "$(joins n1)" 1
    as_user n2
    start_nodes n2
    move shop n2 'volume = "db";' n1
    held_by shop n2
    not grep -r "open-sesame" n1 n2 n1.log n2.log
    etcd_ctl auth disable
    unset ETCDCTL_USER
    move shop n1 'volume = "db";' n1
}

@test "no user, a wrong password, a missing file and a missing right are each named" {
    ETCD_OPTIONS=(--bcrypt-cost 4)
    start_etcd
    secure read
    spawn_node n1
    eventually ask n1 reports "etcd refuses this node" "user name is empty"
    as_user n1
    ctl n1 reload
    eventually ask n1 reports "password_file $T/password" "No such file"
    echo wrong >password
    eventually ask n1 reports "etcd refuses this node" "invalid user ID or password"
    echo "open-sesame" >password
    eventually ask n1 reports "etcd refuses this node" "permission denied"
    etcd_ctl role grant-permission nodes --prefix readwrite /berth/
    eventually is_online n1
}

@test "user and password_file go together" {
    ENDPOINT=http://$HOST:23790 configure n1 'user = "berth";'
    exits 2 berthctl check --config n1/berth.conf
    says "berth.conf:2:" "needs both user and password_file"
}

@test "a write that is too large is refused in etcd's words, and costs no session" {
    LEASE=20s
    ETCD_OPTIONS=(--max-request-bytes 20000)
    start_etcd
    start_nodes n1
    for i in {1..200}; do
        folder "v$i" | sed 's/; }; /; shared = true; }; /; s/$/,/'
    done | { echo "volumes = (" && cat && echo ");"; } >many.conf
    exits 1 put n1 <many.conf
    says "etcd refused it" "request is too large" "nothing was changed"
    shared_image db | put n1
    equal "$(joins n1)" 1
}

@test "an etcd without space is named, and the node goes on once it has some" {
    LEASE=20s
    ETCD_OPTIONS=(--quota-backend-bytes 1000000)
    start_etcd
    start_nodes n1
    shared_image db | put n1
    move shop n1 'volume = "db";'
    while head -c 200000 /dev/zero | tr '\0' x | etcd_ctl put /filler; do :; done
    exits 1 put n1 < <(shared_image more)
    says "etcd refused it" "database space exceeded"
    ask n1 reports "etcd refuses a write" "database space exceeded"
    etcd_ctl compact "$(etcd_ctl del /filler -w json | jq .header.revision)" --physical
    etcd_ctl defrag
    etcd_ctl alarm disarm
    shared_image more | put n1
    equal "$(joins n1)" 1
    held_by shop n1
}

@test "an etcd whose JSON gateway is off is told so" {
    ETCD_OPTIONS=(--enable-grpc-gateway=false)
    start_etcd
    spawn_node n1
    eventually ask n1 reports "no JSON gateway" enable-grpc-gateway
}
