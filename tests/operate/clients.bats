#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The two ways to the control socket: libnng's, and berthctl's own.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

@test "a client of libnng is answered, several times on one connection" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    exits 0 "$BATS_TEST_DIRNAME/nng-client.py" run/control.sock '{"version":1,"command":"status"}' \
        '{"version":1,"command":"get","kind":"volume"}'
    equal "$(jq -sc '[.[0].result.volumes_in_use[0], .[1].result[0].name]' <<<"$output")" '["site","site"]'
}

@test "a change that a stopped daemon did not take is not made once it goes on" {
    config </dev/null
    start
    signal STOP "$DAEMON"
    exits 3 berthctl apply -f - <<<"volumes = ( $(folder late) );"
    signal CONT "$DAEMON"
    says "did not answer in 5s"
    settle
    equal "$(berthctl get volumes --json | jq length)" 0
}

@test "berthctl loads neither libnng nor libmount, and says so if the program that does is broken" {
    not grep -E 'libnng|libmount' <(ldd bin/berthctl)
    mkdir alone
    cp bin/berthctl alone
    echo "no program" >alone/berthctl-full
    chmod +x alone/berthctl-full
    exits 0 alone/berthctl --version
    exits 1 alone/berthctl check
    says "cannot run" "berthctl-full" "install Berth again"
}

@test "a request and a reply that are larger than the socket's buffer arrive whole" {
    config </dev/null
    start
    for number in $(seq 4000); do
        folder "a-volume-with-a-rather-long-name-$number"
    done | paste -s -d , | sed 's/.*/volumes = ( & );/' >many.conf
    berthctl apply -f many.conf >/dev/null
    equal "$(berthctl get volumes --json | jq length)" 4000
}
