#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Nothing is reported as done, ready or healthy when it is not.

source "$BATS_TEST_DIRNAME/harness.bash"

@test "a second reload --wait waits for what the first left undone" {
    start
    config <<<"volumes = ( $(folder late "$(at late)") );"
    exits 1 berthctl reload --timeout 100ms
    exits 1 berthctl reload --timeout 100ms
    says 'workload "volume:late"'
    mkdir late
    reload
    mounted mnt/late

    occupy mnt/late
    config </dev/null
    exits 1 berthctl reload --timeout 100ms
    exits 1 berthctl reload --timeout 100ms
    says "still mounted"
    end_process $!
    reload
    unmounted mnt/late
}

@test "a second reload --wait waits for a pending claim, but not for what apply made" {
    mkdir a
    start
    apply_without_waiting <<<"volumes = ( $(folder late "$(at late)"), $(folder a 'class = "static"; size = "1MiB";') );"
    reload
    config <<<'claims = ( { name = "db"; class = "static"; size = "1GiB"; } );'
    exits 1 berthctl reload --timeout 100ms
    exits 1 berthctl reload --timeout 100ms
    says 'claim "db" is pending'
}

@test "a second delete --wait waits for the claim's volume too" {
    config </dev/null
    start
    apply <<<"claims = ( { name = \"db\"; size = \"16MiB\"; $(at db) } );"
    occupy mnt/db
    exits 1 berthctl delete claim db --timeout 100ms
    exits 1 berthctl delete claim db --timeout 100ms
    says n1-db
    end_process $!
    delete claim db
    equal "$(find state -name '*.img')" ""
}

@test "status checks health as get does, and does not show the last periodic check" {
    mkdir site
    config <<<"volumes = ( $(image v "$(at v)" 16MiB), $(folder site "$(at site)") );"
    start
    not cp /dev/zero mnt/v/filler
    eventually reports "more than 95% full"
    rm mnt/v/filler
    sync -f mnt/v
    eventually not reports "more than 95% full"
    mv site moved
    mkdir site
    eventually reports "$T/site has been replaced"
}

# unit_command KEY WORKLOAD: the command that berth-workload@WORKLOAD.service has for that key.
unit_command() {
    # shellcheck disable=SC2016  # systemd's variable
    sed -n -e 's/@bindir@\///' -e 's/${TIMEOUT}/30s/' -e "s/%i/$2/" -e "s/^$1=//p" \
        "$TOP/conf/systemd/berth-workload@.service.in"
}

@test "the process of berth-workload@.service outlasts berthd, and ends with its workload" {
    mkdir a
    config <<<"volumes = ( $(folder a "$(at a)") );"
    start
    not grep RemainAfterExit "$TOP/conf/systemd/berth-workload@.service.in"
    eval "$(unit_command ExecStartPre volume:a)"
    # shellcheck disable=SC2046  # a command and its arguments
    background $(unit_command ExecStart volume:a)
    unit=$!
    stop
    start
    reload
    not has_exited "$unit"
    config </dev/null
    reload
    wait "$unit"
}
