#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The daemon killed at every point of a folder's life, of growth, of recycling and of salvage.

source "$BATS_TEST_DIRNAME/trap.bash"

TABLE= # the mounts, which no crash may change

remember_mounts() {
    TABLE=$(mount_table)
}

folder_life() {
    LOOPS=0 whole_life
    pool_holds .berth-pool
}

@test "killed at every point in the life of a provisioned folder" {
    start_with_class 'type = "host-path";'
    sweep folder_life
    died_at mkdirat fchown renameat2 move_mount umount2 unlinkat
}

grow_to() {
    echo "claims = ( { name = \"db\"; class = \"c\"; size = \"$1MiB\"; $(at db) } );" >db.conf
}

growth() {
    local before

    before=$(capacity mnt/db)
    grow_to $((320 + 16 * POINT))
    survive apply -f db.conf
    (($(capacity mnt/db) > before + 15 * MiB))
    is claim db .actual_size $(((320 + 16 * POINT) * MiB))
    holds mnt/db/marker rows
    equal "$(mount_table)" "$TABLE"
}

@test "killed at every point of growth" {
    start_with_class 'type = "loop-block"; fs = "xfs";'
    grow_to 320
    berthctl apply -f db.conf --wait --timeout 30s
    echo rows >mnt/db/marker
    remember_mounts
    sweep growth
    died_at ftruncate loop-resize xfs_growfs program-running
}

recycling() {
    berthctl apply -f both.conf --wait --timeout 30s >answer
    is_empty mnt/w
    echo secret >mnt/w/marker
    survive delete -f both.conf
    nothing_left
    not grep -q secret state/pools/loop-block/*.img
    equal "$(berthctl get volumes --json | jq -c 'map(.phase)')" '["available"]'
}

@test "killed at every point of recycling" {
    start_with_class 'type = "loop-block"; reclaim = "recycle";'
    sweep recycling
    died_at fallocate
}

# The trap is set before the start, for the main thread alone: workers load the drivers meanwhile.
salvage() {
    stop
    rm -rf state/damaged.*
    sqlite3 state/journal.db "UPDATE records SET sum = 0 WHERE kind = 'mount'"
    cp state/journal.db bad.db
    echo "${POINT_NAME:-$POINT}" >"$T/trap"
    BERTH_TRAP_MAIN=1 spawn
    eventually has_died_or_holds
    if has_sprung; then
        SPRUNG=true
        wait "$DAEMON" 2>/dev/null || true
        spawn
    fi
    : >"$T/trap"
    eventually reports "berthctl recover"
    cmp bad.db "$(echo state/damaged.* | awk '{ print $NF }')/journal.db"
    berthctl recover >answer
    settle
    equal "$(mount_table)" "$TABLE"
    is claim db .phase bound
}

has_died_or_holds() {
    has_sprung || reports "berthctl recover"
}

@test "killed at every point of setting a damaged journal aside" {
    start_with_class 'type = "loop-block";'
    berthctl apply -f both.conf --wait --timeout 30s
    remember_mounts
    sweep salvage
    died_at link rename unlink
}
