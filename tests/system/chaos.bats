#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Bad clients, and a state disk that is full.

source "$BATS_TEST_DIRNAME/harness.bash"

# Sends printf's output to the control socket, and prints what comes back.
send_raw() {
    # shellcheck disable=SC2059  # the bytes are given as a format
    printf "$1" | socat -t "${2:-0.5}" - "UNIX-CONNECT:$T/run/control.sock,shut-none" | tr -cd '[:print:]'
}

@test "a client that hangs up during the handshake, or sends nothing, rubbish or too much, harms no one" {
    start
    background socat -u "UNIX-CONNECT:$T/run/control.sock" /dev/null # says nothing, and stays
    kill -STOP "$DAEMON"
    send_raw '' 0
    kill -CONT "$DAEMON"
    send_raw 'GET / HTTP/1.0\r\n\r\n'
    send_raw '\0SP\0\0\x30\0\0\1\0\0\0\0\0\0\0\x64half' 0
    contains "$(send_raw '\0SP\0\0\x30\0\0\1\0\0\0\0\0\0\0\6\x80\0\0\1{x')" "not JSON"
    contains "$(send_raw '\0SP\0\0\x30\0\0\1\0\0\0\0\0\0\0\21\x80\0\0\1{"version":2}')" 'version\": 1'
    contains "$(send_raw '\0SP\0\0\x30\0\0\1\0\0\1\0\0\0\0\0\x80\0\0\1%28s')" "larger than the limit"
    berthctl status --timeout 2s
}

@test "more waiters than the limit are refused at once, and go with their client" {
    config <<<"volumes = ( $(folder absent "$(at absent)") );"
    launch
    request='{"version":1,"command":"wait"}' # 30 bytes
    {
        printf '\0SP\0\0\x30\0\0'
        printf "\1\0\0\0\0\0\0\0\x22\x80\0\0\1$request%.0s" {0..4096}
    } >requests
    background socat -t 600 "OPEN:requests!!CREATE:replies" "UNIX-CONNECT:$T/run/control.sock,shut-none"
    eventually grep -q "4096 requests are waiting already" replies
    end_process $!
    eventually answers
}

@test "a full state disk refuses changes, and leaves the mounts alone" {
    mkdir state site other
    mount -t tmpfs -o size=1M state state
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    table=$(mount_table)
    not dd if=/dev/zero of=state/ballast bs=4k
    exits 1 apply <<<"volumes = ( $(folder other "$(at other)") );"
    says "cannot write the journal" "full" "nothing was changed"
    equal "$(mount_table)" "$table"
    exits 1 berthctl get volume other
    rm state/ballast
    berthctl apply -f applied.conf --wait --timeout 30s
    mounted mnt/other
}
