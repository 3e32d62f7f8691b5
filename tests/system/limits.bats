#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Input that is too large, and output that nobody reads.

source "$BATS_TEST_DIRNAME/requests.bash"

# repeat TEXT MEBIBYTES
repeat() {
    awk -v text="$1" -v size=$(($2 * MiB)) 'BEGIN {
        for (block = text; length(block) < 4096; block = block block);
        for (; size > 0; size -= length(block)) printf "%s", block }'
}

stayed_small() {
    (($(awk '/^VmHWM/ { print $2 }' "/proc/$DAEMON/status") < 512 * 1024))
}

@test "a file of millions of empty groups is refused within 512 MiB" {
    start
    { echo 'claims = (' && repeat '{},' 29 && echo '{} );'; } >etc/conf.d/huge.conf
    exits 2 berthctl reload
    says "huge.conf:2: there are more than 200000 objects"
    stayed_small
}

@test "so is a file that has them all inside one object" {
    start
    { echo 'workloads = ( { name = "w"; mounts = (' && repeat '{},' 29 && echo '{} ); } );'; } >huge.conf
    exits 2 berthctl apply -f huge.conf
    says "huge.conf:2: one object has more than 500000 values"
    stayed_small
}

@test "so is a file that spreads them over its objects" {
    start
    { echo 'claims = (' && repeat "{a=[$(printf '"",%.0s' {1..50})]}," 29 && echo '{} );'; } >etc/conf.d/huge.conf
    exits 2 berthctl reload
    says "huge.conf:2: the file has more than 2000000 values"
    stayed_small
}

@test "a request of millions of empty objects is refused within 512 MiB" {
    start
    connect
    { echo -n '{"version":1,"command":"apply","objects":{"claims":[' && repeat '{},' 29 && echo -n '{}]}}'; } >huge
    send_file huge
    receive
    replies .code invalid
    stayed_small
    says "more than 2000000 values"
}

@test "commas and braces in a string are not counted as values" {
    start
    { echo -n '# \"' && repeat '{},' 4 && echo; } >comment.conf
    exits 0 berthctl apply -f comment.conf
}

@test "an error does not quote a huge key or name in full" {
    start
    { echo -n 'claims = ( { name = "db"; ' && repeat k 2 && echo ' = 1; } );'; } >etc/conf.d/key.conf
    exits 2 berthctl reload
    ((${#output} < 1000))
    says 'key.conf:1: claim "db": unknown key "kkk' "bytes left out" "use one of name"
    (($(stat -c %s log) < 10000))
    connect
    for members in '"kind":"volume","name":"%s"' '"kind":"%s"' '"%s":1'; do
        # shellcheck disable=SC2059  # the format is the point
        ask get "$(printf "$members" "$(repeat k 1)")"
        replies .ok false
        ((${#output} < 1000))
    done
    ask apply "\"text\":\"a=1; b=1;\",\"file\":\"$(repeat k 1)\""
    ((${#output} < 1000))
}

# Each refused reload logs 200 lines of 4 KiB.
flood_log() {
    local key

    key=$(printf %04000d 0)
    for index in {1..200}; do
        echo "k$index$key = 1;"
    done >etc/conf.d/noise.conf
    for ((index = 0; index < $1; index++)); do
        exits 2 berthctl reload --timeout 20s
    done
    rm etc/conf.d/noise.conf
}

start_with_unread_pipe() {
    mkfifo pipe
    exec 5<>pipe
    berthd "${DAEMON_OPTIONS[@]}" >pipe 2>&1 3>&- &
    DAEMON=$!
    settle
}

@test "with standard error on a pipe that nobody reads, berthd answers, mounts and stops" {
    mkdir a
    start_with_unread_pipe
    flood_log 1
    apply <<<"volumes = ( $(folder a "$(at a)") );"
    mounted mnt/a
    stop
}

@test "a reader of the log that comes back is told how many lines it lost" {
    start_with_unread_pipe
    flood_log 12
    background sh -c 'exec cat pipe >log-read'
    eventually grep -q "lines of the log were dropped" log-read
    reload
    stop
    eventually grep -q "berthd is stopping" log-read
}
