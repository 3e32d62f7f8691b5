#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Long runs and large inputs, which would take too long under sanitizers.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

memory_kib() {
    awk '$1 == "RssAnon:" { print $2 }' "/proc/$DAEMON/status"
}

heap_kib() {
    mkfifo "$T/heap" && timeout 20 cat "$T/heap"
}

# berthd drops its caches after 2 s at rest, and these readings take longer than that.
least_heap_kib() {
    for _ in {1..70}; do heap_kib; done | sort -n | head -n 1
}

heap_is_below() {
    local now

    now=$(heap_kib) || return
    ((now < $1)) || fail "berthd has $now KiB allocated, which is not below $1"
}

# The blocks that a thread caches for reuse would count as allocated.
spawn() {
    GLIBC_TUNABLES=glibc.malloc.tcache_count=0 LD_PRELOAD=${PRELOAD:-} BERTH_HEAP=$T/heap \
        berthd "${DAEMON_OPTIONS[@]}" >>"$T/log" 2>&1 3>&- &
    DAEMON=$!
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
    echo "$(memory_kib) KiB, $(heap_kib) allocated, $(count fd) descriptors, $(count task) threads, state $(state_kib) KiB"
}

@test "10,000 cycles of apply and delete leave memory, descriptors, threads and the journal flat" {
    # shellcheck disable=SC2046  # several flags
    cc -o cycler "$TOP/tests/crash/cycler.c" $(pkg-config --cflags --libs glib-2.0) -lnng
    mkdir site state
    mount -t tmpfs state state # or most of the time would go in waiting for the disk
    cc -D_GNU_SOURCE -shared -fPIC -pthread -o heap.so "$TOP/tests/crash/heap.c"
    PRELOAD=$T/heap.so start
    ./cycler 1 1500 "$T" # until the kept events and the WAL have reached their sizes
    echo "# before: $(figures)" >&3
    before=("$(memory_kib)" "$(count fd)" "$(count task)" "$(state_kib)" "$(least_heap_kib)")
    ./cycler 1501 6500 "$T"
    halfway=$(memory_kib)
    ./cycler 6501 11500 "$T"
    echo "# after:  $(figures)" >&3
    eventually heap_is_below $((before[4] + 150)) # a leak of one byte a cycle adds 250 KiB
    # Growth outside the heap shows in both halves. A busy machine may touch another arena once.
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
