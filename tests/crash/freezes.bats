#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# berthd is killed or stopped while volumes are frozen. pause.c keeps it at that point.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

setup_file() {
    cc -D_GNU_SOURCE -shared -fPIC -o "$BATS_FILE_TMPDIR/pause.so" "$BATS_TEST_DIRNAME/pause.c"
}

spawn() {
    LD_PRELOAD=$BATS_FILE_TMPDIR/pause.so BERTH_PAUSE=$T/pause \
        berthd "${DAEMON_OPTIONS[@]}" >>"$T/log" 2>&1 3>&- &
    DAEMON=$!
}

write_to() {
    echo during >"mnt/$1/during"
    touch "$1-written"
}

is_blocked() {
    grep -qs '^State:.D' "/proc/$1/status"
}

# freeze_both LIMIT: starts a snapshot of a and b, and returns once a writer waits for each.
freeze_both() {
    local name

    mount_reflink_pool
    config <<END
classes = ( { name = "c"; type = "loop-block"; size = "16MiB"; params = { pool = "$T/pool"; }; } );
claims = ( { name = "a"; class = "c"; $(at a) }, { name = "b"; class = "c"; $(at b) } );
END
    start
    echo before | tee mnt/{a,b}/before >/dev/null
    touch pause
    background berthctl snapshot a b --name s --max-freeze "$1" --timeout 2m >answer 2>&1
    CLIENT=$!
    eventually test -s pause
    for name in a b; do
        background write_to "$name"
        eventually is_blocked "$!"
    done
    [[ ! -e a-written && ! -e b-written ]]
}

writers_go_on() {
    eventually test -e a-written -a -e b-written
}

has_no_snapshot() {
    equal "$(berthctl get snapshots --json | jq length) $(find pool -type f -size +1M | wc -l)" "0 2"
}

# The snapshot is never called ready, and its storage goes. The volumes are whole, and can have another.
is_abandoned() {
    not wait "$CLIENT"
    equal "$(berthctl get snapshots --json | jq 'any(.state == "ready")')" false
    eventually has_no_snapshot
    equal "$(cat mnt/{a,b}/{before,during} | xargs)" "before during before during"
    exits 0 berthctl snapshot a b --name s --timeout 30s
    is snapshot a@s .state ready
}

guards() {
    pgrep --parent "$DAEMON" --full berth-freeze
}

@test "a snapshot that is held up for less than its limit succeeds, without the writes that waited" {
    freeze_both 5m
    rm pause
    wait "$CLIENT"
    writers_go_on
    apply <<<"workloads = ( $(workload look 'snapshot = "b@s";') );"
    equal "$(ls mnt/look)" before
}

@test "when berthd is killed, writers go on long before the limit, and the snapshot is abandoned" {
    freeze_both 5m
    crash
    writers_go_on
    rm pause
    start
    is_abandoned
}

@test "when berthd is stopped, writers go on at the limit, and the snapshot is abandoned" {
    freeze_both 3s
    signal STOP "$DAEMON"
    began=$SECONDS
    writers_go_on
    ((SECONDS - began < 9)) # The default limit is 10 s.
    rm pause
    signal CONT "$DAEMON"
    is_abandoned
    contains "$(<answer)" 3s limit
}

@test "when the copy hangs, writers go on at the limit, and the snapshot is abandoned" {
    freeze_both 3s
    writers_go_on
    rm pause
    is_abandoned
}

@test "when the guards are killed with berthd, the next start thaws the volumes" {
    freeze_both 5m
    mapfile -t pids < <(guards)
    equal "${#pids[@]}" 2
    signal STOP "$DAEMON"
    for pid in "${pids[@]}"; do
        signal KILL "$pid"
        eventually has_exited "$pid"
    done
    crash
    [[ ! -e a-written && ! -e b-written ]]
    rm pause
    start
    writers_go_on
    is_abandoned
}
