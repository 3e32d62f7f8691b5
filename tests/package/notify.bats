#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What berthd tells a service manager. socat stands at the other end of NOTIFY_SOCKET.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

listen() {
    background socat -u "UNIX-RECV:$T/notify" "CREATE:$T/heard"
    eventually test -S notify
}

# The states that were reported, in order.
states() {
    grep -oE '(READY|RELOADING|STOPPING)=1' heard | paste -sd ' '
}

reported() {
    equal "$(states)" "$1"
}

pings() {
    grep -o WATCHDOG=1 heard | wc -l
}

pings_pass() {
    (($(pings) > $1))
}

# Returns once socat has written all that was sent before now.
catch_up() {
    printf 'MARK=%s' "$1" | socat -u - "UNIX-SENDTO:$T/notify"
    eventually grep -q "MARK=$1" heard
}

@test "it is ready once it answers, and reports reloads and its stop" {
    listen
    config </dev/null
    NOTIFY_SOCKET=$T/notify spawn
    eventually reported READY=1
    berthctl plan
    kill -HUP "$DAEMON"
    eventually reported "READY=1 RELOADING=1 READY=1"
    config <<<'claims = 1;'
    exits 2 berthctl reload
    eventually grep -q "last accepted configuration" heard
    stop
    eventually reported "READY=1 RELOADING=1 READY=1 RELOADING=1 READY=1 STOPPING=1"
    equal "$(pings)" 0
}

@test "a daemon that cannot start is never ready" {
    listen
    config <<<'claims = 1;'
    exits 2 env "NOTIFY_SOCKET=$T/notify" berthd "${DAEMON_OPTIONS[@]}"
    exits 1 env "NOTIFY_SOCKET=$T/notify" WATCHDOG_USEC=soon berthd "${DAEMON_OPTIONS[@]}"
    says "cannot use WATCHDOG_USEC"
    catch_up 1
    reported ""
}

@test "the watchdog is fed by the main loop, and starves when that is stuck" {
    local before

    listen
    config </dev/null
    cc -o stall "$BATS_TEST_DIRNAME/stall.c"
    NOTIFY_SOCKET=$T/notify WATCHDOG_USEC=60000 spawn
    eventually pings_pass 3

    background ./stall "$DAEMON" # only its main thread
    eventually grep -q "tracing stop" "/proc/$DAEMON/status"
    catch_up 1
    before=$(pings)
    sleep 0.5
    catch_up 2
    equal "$(pings)" "$before"

    end_process $!
    eventually pings_pass "$((before + 3))"
}

@test "no child inherits the service manager's variables" {
    local driver

    listen
    mkdir site
    config <<END
drivers = ( { name = "host-path"; isolate = true; } );
volumes = ( $(folder site "$(at site)") );
END
    NOTIFY_SOCKET=$T/notify WATCHDOG_USEC=60000000 start
    driver=$(field driver host-path .pid)
    grep -qz ^BERTH_RUN_DIR= "/proc/$driver/environ"
    not grep -zE '^(NOTIFY_SOCKET|WATCHDOG_)' "/proc/$driver/environ"
}

@test "without a service manager, libsystemd is not loaded" {
    start
    not grep libsystemd "/proc/$DAEMON/maps"
}
