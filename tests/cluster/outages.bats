#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Nodes and etcd that go away, and what the controller asks of drivers.

source "$BATS_TEST_DIRNAME/cluster.bash"

@test "while etcd is away a node keeps its mounts, across a restart, and mounts nothing of the cluster's" {
    local table

    start_etcd
    start_nodes n1
    shared_image v | put n1
    move w n1 'volume = "v";'
    table=$(on n1 grep -F "$T/" /proc/self/mountinfo)
    stop_etcd
    eventually ask n1 reports "etcd is away"
    kill_node n1
    spawn_node n1
    ctl n1 wait w
    ask n1 reports "etcd is away: $ENDPOINT"
    equal "$(on n1 grep -F "$T/" /proc/self/mountinfo)" "$table"

    mkdir own
    ctl n1 apply --wait -f - <<<"volumes = ( $(folder own "$(at own)") );"
    exits 1 ctl n1 remount v
    says "etcd is away"
    on n1 umount mnt/w
    exits 1 ctl n1 wait w --timeout 1s
    says "etcd is away"
    held_by w ""
    exits 1 ctl n1 delete --cluster workload w
    says "nothing was changed"

    start_etcd
    ctl n1 wait w
    held_by w n1
}

@test "a node that is gone keeps what cannot be fenced, until it is out of service" {
    start_etcd
    start_nodes n1 n2
    shared_image v | put n1
    move w n2 'volume = "v";'
    on n2 sh -c 'echo text >mnt/w/file && sync mnt/w/file'
    exits 1 ctl n1 node out-of-service n2
    says "still holds its lease"
    exits 1 ctl n1 node out-of-service n3
    says 'there is no node "n3"'
    power_off n2
    loops | xargs losetup -d
    placed w n1 'volume = "v";' | put n1
    eventually ask n1 reports 'node "n2" has it and is gone' "berthctl node out-of-service n2"
    ask n1 is node n2 .state gone
    exits 1 ctl n1 wait w --timeout 2s
    attachments_are n1 "v@n2:attached:true"

    ctl n1 node out-of-service n2
    ctl n1 wait w
    equal "$(on n1 cat mnt/w/file)" text
    ask n1 is node n2 .state out-of-service
    start_nodes n2
    ctl n2 wait
    ask n1 is node n2 '[.state, .attached]' '["ready",[]]'
    held_by w n1
}

@test "a node that is gone is fenced by the next holder, and gives the volume up when it is back" {
    start_etcd
    use_san
    touch san/can-fence
    start_nodes n1 n2
    put n1 <<<"$SAN"
    move a n2 'volume = "v";'
    kill -STOP "${PID[n2]}"
    touch san/fail-fence
    placed b n1 'volume = "v";' | put n1
    eventually ask n1 reports "cannot fence"
    attachments_are n1 "v@n1:attached:true v@n2:detached:true"
    held_by b ""
    rm san/fail-fence
    ctl n1 wait b
    (($(of fence n1 grant) > $(of fence n2 grant)))
    eventually attachments_are n1 "v@n1:attached:true"

    kill -CONT "${PID[n2]}"
    eventually held_by a ""
    ask n2 has_event lost v
    eventually ask n2 reports 'node "n1" has it'
    equal "$(calls | sed 's/\( fence n1\)\+/ fence n1/')" \
        "attach n2 fence n2 set_up n2 detach n2 attach n1 fence n1 set_up n1"
}

@test "force_detach_after takes a volume that cannot be fenced" {
    start_etcd
    use_san
    configure n1 'force_detach_after = "2s";'
    start_nodes n1 n2
    put n1 <<<"$SAN"
    move w n2 'volume = "v";'
    power_off n2
    move w n1 'volume = "v";'
    ctl n1 events | grep -F 'taken from node "n2", by force'
    calls_are "attach n2 set_up n2 detach n2 attach n1 set_up n1"
}

@test "the controller attaches with the node's facts; uncertain counts as attached" {
    start_etcd
    use_san
    start_nodes n1 n2 n3
    put n1 <<<"$SAN"
    move w n2 'volume = "v";'
    equal "$(of attach n2 by) $(of attach n2 for)" "${PID[n1]} ${PID[n2]}"
    ask n3 is attachment v .details.port n2

    touch san/fail-detach
    placed w n3 'volume = "v";' | put n3
    eventually ask n3 reports 'on node "n2" that failed: detach is made to fail'
    attachments_are n3 "v@n2:uncertain:false"
    [[ ! -e san/at-n3 ]]

    # The controller dies in the middle of the call, and the next takes it up from etcd.
    mv san/fail-detach san/hold-detach
    : >san/calls
    eventually calls_are "detach n2"
    kill_node n1
    rm san/hold-detach
    ctl n3 wait w
    calls_are "detach n2 detach n2 attach n3 set_up n3"
    (($(of attach n3 epoch) > $(head -n 1 san/calls | grep -oP 'epoch=\K\d+')))
    equal "$(echo san/at-*)" san/at-n3
}

@test "with controller_attach = false a node makes its own calls; a lost attachment is made again" {
    start_etcd
    use_san
    configure n1 'verify_every = "2s";'
    configure n2 'controller_attach = false; verify_every = "2s";'
    start_nodes n1 n2 n3
    put n1 <<<'volumes = ( { name = "v"; type = "san"; access = "many-nodes"; } );'
    move a n2 'volume = "v";'
    move b n3 'volume = "v";'
    equal "$(of attach n2 by) $(of attach n3 by)" "${PID[n2]} ${PID[n1]}"
    rm san/at-n2 san/at-n3
    eventually test -e san/at-n2 -a -e san/at-n3
    ctl n1 delete --cluster workload a b --wait
    equal "$(of detach n2 by) $(of detach n3 by)" "${PID[n2]} ${PID[n1]}"
    equal "$(echo san/at-*)" "san/at-*"
}

@test "a second node of one name is refused, and never gets what the first had" {
    start_etcd
    start_nodes n1 n3
    shared_image v | put n1
    move w n1 'volume = "v";'
    configure n2 "" n1
    spawn_node n2
    eventually ask n2 reports 'another that is live has the name "n1"' "pid ${PID[n1]}"
    kill_node n1
    eventually ask n2 reports 'an earlier node "n1" has it and is gone'
    held_by w n1
}

@test "a record that cannot be read, or a newer format, stops the node and unmounts nothing" {
    start_etcd
    start_nodes n1
    shared_image v | put n1
    move w n1 'volume = "v";'
    etcd_ctl put "/berth/attachments/storage/loop-block:$T/v.img" rubbish
    placed x n1 'volume = "v";' | put n1
    eventually ask n1 reports "is damaged"
    etcd_ctl put /berth/version '{"format":3}'
    eventually ask n1 reports "format 3"
    held_by w n1
    held_by x ""
}

@test "TLS with client certificates, a prefix, and a first endpoint that is down" {
    local name

    for name in ours other; do
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$name" \
            -addext "subjectAltName=IP:$HOST" -keyout "$name.key" -out "$name.crt" 2>/dev/null
    done
    export ETCDCTL_CACERT=$T/ours.crt ETCDCTL_CERT=$T/ours.crt ETCDCTL_KEY=$T/ours.key
    ETCD_OPTIONS=(--cert-file ours.crt --key-file ours.key --client-cert-auth --trusted-ca-file ours.crt)
    SCHEME=https start_etcd
    configure n1 "prefix = \"/site\"; ca_file = \"$T/ours.crt\"; cert_file = \"$T/ours.crt\"; key_file = \"$T/ours.key\";"
    sed -i "s|endpoints = \[|& \"https://$HOST:23791\",|" n1/berth.conf
    configure n2 "ca_file = \"$T/other.crt\"; cert_file = \"$T/ours.crt\"; key_file = \"$T/ours.key\";"
    configure n3 "ca_file = \"$T/ours.crt\";"
    start_nodes n1
    shared_image v | put n1
    move w n1 'volume = "v";'
    spawn_node n2
    spawn_node n3
    eventually ask n2 reports "etcd is away" "certificate"
    eventually ask n3 reports "etcd is away"
    equal "$(etcd_ctl get --prefix --keys-only / | cut -d / -f 2 | sort -u | xargs)" site
    not grep -qF "$(sed -n 2p ours.key)" <(etcd_ctl get --prefix /)
}
