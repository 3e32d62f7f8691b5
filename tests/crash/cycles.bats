#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Long runs and large inputs, which would take too long under sanitizers.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

memory_kib() {
    awk '$1 == "RssAnon:" { print $2 }' "/proc/$DAEMON/status"
}

count() {
    find "/proc/$DAEMON/$1" -mindepth 1 -maxdepth 1 | wc -l
}

has_at_most() {
    (($(count "$2") <= $1))
}

state_kib() {
    du -sk --apparent-size state | cut -f 1
}

figures() {
    echo "$(memory_kib) KiB, $(count fd) descriptors, $(count task) threads, state $(state_kib) KiB"
}

@test "10,000 cycles of apply and delete leave memory, descriptors, threads and the journal flat" {
    # shellcheck disable=SC2046  # several flags
    cc -o cycler "$TOP/tests/crash/cycler.c" $(pkg-config --cflags --libs glib-2.0) -lnng
    mkdir site state
    mount -t tmpfs state state # or most of the time would go in waiting for the disk
    start
    ./cycler 1 1500 "$T" # until the kept events and the WAL have reached their sizes
    echo "# before: $(figures)" >&3
    before=("$(memory_kib)" "$(count fd)" "$(count task)" "$(state_kib)")
    ./cycler 1501 6500 "$T"
    halfway=$(memory_kib)
    ./cycler 6501 11500 "$T"
    echo "# after:  $(figures)" >&3
    # A leak of 32 bytes a cycle shows in both halves. A busy machine may add a thread's heap once.
    ((halfway < before[0] + 150 || $(memory_kib) < halfway + 150))
    eventually has_at_most "${before[1]}" fd
    eventually has_at_most "$((before[2] + 2))" task
    (($(state_kib) < before[3] + 64))
    equal "$(mounts)$(loops)" "$T/state"
    equal "$(sqlite3 state/journal.db 'SELECT count(*) < 8 FROM records')" 1
}

@test "more objects than the limit are refused, with the limit" {
    start
    { echo 'claims = (' && seq -f '{name="c%.0f"},' 200001 && echo ');'; } >many.conf
    exits 2 berthctl apply -f many.conf
    says 200000
    equal "$(berthctl get claims --json | jq length)" 0
}
