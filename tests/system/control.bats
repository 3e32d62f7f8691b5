#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Configuration, reload and berthctl against a running daemon.

source "$BATS_TEST_DIRNAME/harness.bash"

@test "with no file the daemon starts empty, with its drivers" {
    start
    equal "$(berthctl get workloads --json | jq -c .)" "[]"
    equal "$(berthctl get drivers --json | jq -r '.[] | select(.state == "ready").name' | sort)" \
        "$(find "$TOP/drivers" -mindepth 1 -maxdepth 1 -type d ! -name lib -printf '%f\n' | sort)"
}

@test "the sample configuration changes nothing" {
    start
    cp "$TOP/conf/berth.conf" etc
    equal "$(berthctl reload --json | jq .changed)" false
}

@test "a file that is no driver harms only itself" {
    mkdir drivers
    echo text >drivers/broken.so
    start
    good=$(field driver host-path .file)
    stop
    DAEMON_OPTIONS=("${DAEMON_OPTIONS[@]:0:6}" --driver-dir "$T/drivers" --driver-dir "${good%/*}")
    launch
    is driver host-path .state ready
    equal "$(berthctl get drivers --json | jq -r '.[] | select(.state == "failed").file')" \
        "$T/drivers/broken.so"
}

@test "conf.d adds up, plan shows what reload would do, and SIGHUP reloads" {
    mkdir a b
    config <<<"volumes = ( $(folder a "$(at a)") );"
    echo "not a configuration" >etc/conf.d/b.conf.bak
    start
    echo "volumes = ( $(folder b "$(at b)") );" >etc/conf.d/b.conf
    equal "$(berthctl plan --json | jq -c '.changes[] | [.kind, .name, .action]')" '["volume","b","create"]'
    unmounted mnt/b
    kill -HUP "$DAEMON"
    eventually mounted mnt/b
    rm etc/conf.d/b.conf
    reload
    equal "$(mounts)" "$T/mnt/a"
}

@test "a bad reload changes nothing" {
    mkdir a b
    config <<<"volumes = ( $(folder a "$(at a)") );"
    start
    table=$(mount_table)
    config <<<"volumes = ( $(folder b "$(at b) raedonly = true;") );"
    exits 2 berthctl reload
    says berth.conf:1: '"read_only"'
    config <<<"volumes = ( $(folder b "at = \"$T/state\";") );"
    exits 2 berthctl reload
    says "would hide"
    equal "$(mount_table)" "$table"
}

@test "apply is all or none, and the same file twice changes nothing" {
    mkdir a
    start
    exits 2 apply <<<"volumes = ( $(folder a) ); workloads = ( $(workload w 'volume = "b";') );"
    equal "$(berthctl get volumes --json | jq length)" 0
    sed -i 's/"b"/"a"/' applied.conf
    equal "$(berthctl plan -f applied.conf --json | jq '.changes | length')" 2
    equal "$(berthctl apply -f applied.conf --wait --json | jq .changed)" true
    mounted mnt/w
    equal "$(berthctl apply -f applied.conf --json | jq -c '[.changed, .changes]')" "[false,[]]"
}

@test "delete is refused while others refer to it, or own it; an absent name is no error" {
    mkdir a b
    config <<<"volumes = ( $(folder b) );"
    start
    apply <<<"volumes = ( $(folder a) ); workloads = ( $(workload w 'volume = "a";') );"
    exits 1 delete volume a
    says 'workload "w"'
    exits 1 delete volume b
    says "config files"
    exits 1 apply <<<"volumes = ( $(folder b 'read_only = true;') );"
    exits 0 delete volume absent
    mounted mnt/w
}

@test "a wait that times out says why and cancels nothing; --wait covers only its own change" {
    mkdir here
    start
    echo "volumes = ( $(folder late "$(at late)") );" >late.conf
    exits 1 berthctl apply -f late.conf --wait --timeout 100ms
    eventually waits_in_vain "$T/late does not exist"
    apply <<<"volumes = ( $(folder here "$(at here)") );"
    equal "$(berthctl status --json | jq .converged)" false
    mkdir late
    berthctl wait --timeout 30s volume:late
    equal "$(berthctl status --json | jq -c '[.synced, .converged, (.volumes_in_use | sort)]')" \
        '[true,true,["here","late"]]'
}

@test "a size written as a large number is exact" {
    config <<<'claims = ( { name = "a"; size = 10737418240; }, { name = "b"; size = 5368709120L; } );'
    start
    is claim a .size 10737418240
    is claim b .size 5368709120
}

@test "get and describe show every kind, without colour in a pipe" {
    config <<<"claims = ( { name = \"db\"; size = \"64MiB\"; $(at db) } );"
    start
    for pair in volumes:n1-db claims:db classes:default workloads:claim:db drivers:loop-block \
        attachments:n1-db nodes:n1 volume:n1-db; do
        exits 0 berthctl get "${pair%%:*}"
        says "${pair#*:}"
        [[ $output != *$'\e'* ]]
    done
    is volume n1-db '[.owner, .type, .driver, .size, .phase, .claim, .attach, .health]' \
        '["config","loop-block","loop-block",67108864,"bound","db","attached","healthy"]'
    is workload claim:db '.mounts[0] | [.name, .volume, .path, .state, .error]' \
        "[\"data\",\"n1-db\",\"$T/mnt/db\",\"mounted\",null]"
    is attachment n1-db '[.node, .state, .in_use]' '["n1","attached",true]'
    exits 0 berthctl describe volume n1-db
    says claim:db "formatted as ext4"
    exits 1 berthctl describe volume absent
}

@test "events are numbered, replayed and followed" {
    mkdir a b
    config <<<"volumes = ( $(folder a "$(at a)") );"
    start
    background berthctl events --follow >followed
    eventually grep -q "$T/mnt/a" followed
    apply <<<"volumes = ( $(folder b "$(at b)") );"
    eventually grep -q "$T/mnt/b" followed
    equal "$(grep -c "$T/mnt/a" followed)" 1
    equal "$(berthctl events --json | jq -s 'flatten | map(.seq) | . == [range(1; length + 1)]')" true
    has_event mounted volume:b
}

@test "another user can change nothing" {
    mkdir a
    start
    echo "volumes = ( $(folder a "$(at a)") );" >a.conf
    cp bin/berthctl ./ctl
    chmod a+rX ctl a.conf
    as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups ./ctl)
    exits 0 "${as_nobody[@]}" --help
    not "${as_nobody[@]}" apply -f a.conf 2>error
    contains "$(<error)" "$T/run: permission denied" "needs root"
    equal "$(berthctl get volumes --json | jq length)" 0
    # Only the user was wrong: root succeeds with the same program and file.
    ./ctl apply -f a.conf --wait
    not "${as_nobody[@]}" delete volume a
    settle
    mounted mnt/a
}

@test "an idle daemon does not wake" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start
    sleep 1
    before=$(grep voluntary_ctxt "/proc/$DAEMON/status")
    sleep 1.5
    equal "$(grep voluntary_ctxt "/proc/$DAEMON/status")" "$before"
}
