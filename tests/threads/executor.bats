#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Many steps of every kind at once, while clients ask and mounts change: work for ThreadSanitizer.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

objects() {
    local n

    echo 'claims = ('
    for n in {1..6}; do
        echo "{ name = \"i$n\"; size = \"8MiB\"; }, { name = \"d$n\"; class = \"dirs\"; size = \"$1MiB\"; },"
    done
    echo '); workloads = ('
    for n in {i,d}{1..6}; do
        workload "$n" "claim = \"$n\";" "fs_group = $1;" && echo ,
        workload "$n-ro" "claim = \"$n\"; sub_path = \"part\";" && echo ,
    done
    echo ');'
}

churn() {
    local round

    echo 'classes = ( { name = "dirs"; type = "host-path"; } );' >etc/conf.d/dirs.conf
    config <<<"drivers = ( { name = \"host-path\"; isolate = $1; }, { name = \"loop-block\"; isolate = $1; } );"
    start
    grep -q libtsan "/proc/$DAEMON/maps"
    background bash -c 'while sleep 0.02; do
        berthctl status; berthctl get volumes --json; berthctl reload; berthctl retry; done' >asked 2>&1
    for round in 1 2; do
        objects 1 | apply >/dev/null
        umount mnt/i1 mnt/d1
        objects 2 | apply >/dev/null
        settle
        equal "$(mounts | wc -l)" 30
        delete -f applied.conf >/dev/null
        ((round == 2)) || nothing_left
    done
    end_process $!
    objects 1 | apply_without_waiting >/dev/null # it stops with steps under way
}

@test "the executor has no data race, with the drivers in the daemon" {
    churn false
}

@test "the executor has no data race, with the drivers isolated" {
    churn true
}
