#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# An erase happens now or never.

source "$BATS_TEST_DIRNAME/requests.bash"
source "$BATS_TEST_DIRNAME/remote.bash"

keeps_its_data() {
    settle
    not has_event formatted far
    equal "$(debugfs -R 'cat rows' "$FAR_DEVICE" 2>/dev/null)" precious
}

# Starts a format that waits for the server. Its process id is in $!.
start_slow_format() {
    with_remote_volume
    start
    touch server/slow
    background berthctl format far --yes 2>errors
    eventually is volume far .step attach
}

@test "format is refused on a drained node, and does not happen when the drain ends" {
    with_remote_volume
    start
    berthctl drain
    exits 1 berthctl format far --yes --timeout 200ms
    berthctl drain --undo
    keeps_its_data
    says "the node is drained"
}

@test "a format that times out is called off, and can be given again" {
    with_remote_volume
    start
    touch server/slow
    exits 1 berthctl format far --yes --timeout 200ms
    rm server/slow
    keeps_its_data
    says "nothing was erased"
    [[ $output != *"keeps trying"* ]]
    berthctl format far --yes
    has_event formatted far
}

@test "a format whose client is interrupted is called off" {
    start_slow_format
    end_process $!
    berthctl status
    rm server/slow
    keeps_its_data
}

@test "a format that waits is called off when its volume is protected" {
    start_slow_format
    sed -i 's/type =/protect = true; &/' etc/conf.d/far.conf
    berthctl reload
    rm server/slow
    not wait $!
    keeps_its_data
    contains "$(cat errors)" protected
}

@test "a format whose volume is removed before its turn does not report success" {
    with_remote_volume
    start
    touch server/slow
    connect
    send format '"volume":"far"'
    eventually is volume far .step attach
    rm etc/conf.d/far.conf
    berthctl reload
    rm server/slow
    receive
    replies .ok false
    keeps_its_data
    ask wait '"scope":{"errand":["far"]}'
    replies .ok false
}

@test "a format or forget whose client gave up on a stopped daemon does not happen" {
    with_remote_volume
    start
    for command in format forget; do
        connect
        kill -STOP "$DAEMON"
        send "$command" '"volume":"far"'
        disconnect
        kill -CONT "$DAEMON"
    done
    keeps_its_data
    not has_event forgotten far
}

@test "a format that has begun says so when it times out, and when it fails" {
    with_remote_volume
    printf '#!/bin/sh\nwhile [ -e %s ]; do sleep 0.05; done\nexit 1\n' "$T/slow-mkfs" >bin/mkfs.ext4
    chmod +x bin/mkfs.ext4
    start
    exits 1 berthctl format far --yes
    says "the format had begun"
    touch slow-mkfs
    eventually times_out_after_beginning
    rm slow-mkfs
}

# On a busy machine the time-out may come before the format has begun.
times_out_after_beginning() {
    exits 1 berthctl format far --yes --timeout 500ms && says "has begun, and goes on"
}

@test "a forget that cannot be journalled does not happen" {
    config <<<"volumes = ( $(image v "$(at v)" 16MiB) );"
    start
    rm v.img
    edit_config "s|$(at v)||"
    reload
    prlimit --pid "$DAEMON" --fsize=0:
    exits 1 berthctl forget v
    prlimit --pid "$DAEMON" --fsize=unlimited:
    not has_event forgotten v
    apply_without_waiting <<<"workloads = ( $(workload w 'volume = "v";') );"
    eventually reports "created only once"
    crash
    launch
    eventually reports "created only once"
    [[ ! -e v.img ]]
}
