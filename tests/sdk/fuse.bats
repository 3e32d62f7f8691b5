#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The example that wraps a FUSE client. A client ends when teardown drops its mount.

source "$BATS_TEST_DIRNAME/sdk.bash"

setup_file() {
    build_examples fuse.so
}

use_fuse() {
    [[ -e /dev/fuse ]] || skip "there is no FUSE"
    command -v bindfs >/dev/null || skip "bindfs is not installed"
    use_example fuse "$1"
    mkdir source
}

# The id of this test's own client.
client() {
    pgrep -f "^bindfs .* $T/source $T/run/"
}

outlives_driver_and_daemon() {
    local table helper driver

    use_fuse "$1"
    start
    runs fuse "$1"
    contains "$(findmnt -no FSTYPE mnt/mirror)" fuse
    table=$(mount_table)
    helper=$(client)
    exec 5>mnt/mirror/file

    if [[ $1 == true ]]; then
        driver=$(field driver fuse .pid)
        ((driver > 1 && driver != DAEMON))
        kill -KILL "$driver"
        eventually is driver fuse ".state == \"ready\" and .pid > 1 and .pid != $driver" true
    fi
    echo one >&5
    crash
    echo two >&5
    start 5>&-
    echo three >&5
    exec 5>&-
    equal "$(xargs <source/file)" "one two three"
    equal "$(mount_table)" "$table"
    equal "$(client)" "$helper"

    config </dev/null
    reload
    nothing_left
    eventually has_exited "$helper"
}

@test "a FUSE mount outlives SIGKILL of the daemon, in process" {
    outlives_driver_and_daemon false
}

@test "a FUSE mount outlives SIGKILL of driver and daemon, isolated" {
    outlives_driver_and_daemon true
}

is_served_again() {
    berthctl get volumes >/dev/null && holds mnt/mirror/file text
}

@test "a mount whose FUSE client has died is replaced" {
    use_fuse false
    echo text >source/file
    start
    helper=$(client)
    kill -KILL "$helper"
    eventually has_exited "$helper"
    eventually is_served_again
    has_event stale volume:mirror
    mounted mnt/mirror
}

@test "fuse passes the conformance test" {
    use_fuse false
    conforms fuse
    eventually not client
}
