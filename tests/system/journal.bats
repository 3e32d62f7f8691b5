#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Only proof of damage sets a journal aside, and one that release 1 set aside by mistake comes back.

source "$BATS_TEST_DIRNAME/harness.bash"

# An applied claim with data, and a free volume, which `berthctl recover` would release.
populate() {
    mkdir spare
    config <<<'classes = ( { name = "dirs"; type = "host-path"; } );'
    start
    apply <<<"volumes = ( $(folder spare 'class = "other";') );
        claims = ( { name = \"db\"; class = \"dirs\"; $(at db) } );"
    echo rows >mnt/db/file
}

is_whole() {
    start
    holds mnt/db/file rows
    is volume spare .phase available
    exits 0 berthctl recover
    says "nothing to recover"
}

holds_still() {
    spawn
    eventually reports "until \`berthctl recover\`" "$@"
}

use_state_dir() {
    DAEMON_OPTIONS+=(--state-dir "$1")
}

sql() {
    sqlite3 state/journal.db "$@"
}

# put_row KIND KEY VALUE, with the FNV-1a checksum that docs/journal.md describes.
put_row() {
    local sum

    sum=$(printf '%s\0' "$@" | od -An -v -tu1 | bash -c 'sum=2166136261
        for byte in $(cat); do sum=$(((sum ^ byte) * 16777619 & 0xffffffff)); done; echo $sum')
    sql "INSERT OR REPLACE INTO records VALUES ('$1', '$2', '$3', $sum)"
}

# Leaves what a start of release 1 leaves with SQLite 3.46: the files in the next damaged.N, and a
# journal with their sound records and a mark. A row with the checksum 0 stands for a spoilt one.
start_release_1() {
    local number=1 records

    until mkdir "state/damaged.$number" 2>/dev/null; do
        number=$((number + 1))
    done
    touch state/journal.db-wal
    cp state/journal.db{,-wal} "state/damaged.$number"
    rm -f state/journal.db-count
    records=$(sql "DELETE FROM records WHERE kind = 'journal' OR sum = 0; SELECT count(*) FROM records")
    put_row meta damaged "\"$T/state/journal.db is damaged: no such table: 1; it is set aside in \
$T/state/damaged.$number, and $records of its records could be read\""
}

# fail_calls FUNCTION ERRNO TIMES COMMAND...: see failing-reads.c.
fail_calls() {
    [[ -f failing.so ]] ||
        cc -shared -fPIC -o failing.so "$BATS_TEST_DIRNAME/failing-reads.c" -ldl
    FAILING=$1 FAILING_ERRNO=$2 FAILING_TIMES=$3 LD_PRELOAD=$T/failing.so \
        ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 "${@:4}"
}

@test "a journal that release 1 set aside at each start comes back whole" {
    populate
    reboot_machine
    for _ in 1 2 3; do
        start_release_1
    done
    before=$(cksum state/damaged.*/*)
    is_whole
    grep -q "set the journal aside by mistake, and it is whole" log
    equal "$(cksum state/damaged.*/*)" "$before"
    stop
    rm -r state/damaged.*
    is_whole
}

@test "what was applied since it was set aside is kept" {
    populate
    stop
    start_release_1
    put_row claim later '{"name":"later","class":"dirs","owner":"api"}'
    start_release_1
    put_row claim latest '{"name":"latest","class":"dirs","owner":"api"}'
    is_whole
    is claim later .phase bound
    is claim latest .phase bound
}

@test "real damage from before or during the mistake still holds the daemon" {
    populate
    stop
    put_row meta damaged '"a record did not match"'
    start_release_1
    start_release_1
    holds_still "a record did not match"
    berthctl recover
    stop
    sql "UPDATE records SET sum = 0 WHERE kind = 'binding'"
    start_release_1
    start_release_1
    holds_still
    grep -q "cannot be shown to be whole: .*damaged.3.*checksum" log
}

@test "without the journals that were set aside, nothing proves it whole" {
    populate
    stop
    start_release_1
    start_release_1
    rm -r state/damaged.1
    holds_still
    stop
    start_release_1 # damaged.1 again, so the marks go round in a circle
    holds_still
}

@test "the records come back to a journal that was removed to get past the error" {
    populate
    stop
    start_release_1
    start_release_1
    sql "DELETE FROM records"
    start_release_1
    start_release_1
    is_whole
    stop
    rm state/journal.db*
    start # afresh, on purpose
    exits 1 berthctl get claim db
}

@test "a query that SQLite refuses, or a disk that does not read, leaves the journal as it is" {
    populate
    stop
    cp state/journal.db before.db
    exits 1 fail_calls prepare 0 1000 berthd "${DAEMON_OPTIONS[@]}" --once
    says "cannot read the journal" "with SQLite"
    exits 1 fail_calls pread 5 1000 berthd "${DAEMON_OPTIONS[@]}" --once
    says "Input/output error"
    mv state/journal.db moved.db
    ln -s journal.db state/journal.db
    exits 1 berthd "${DAEMON_OPTIONS[@]}" --once
    says "cannot examine"
    rm state/journal.db
    mv moved.db state/journal.db
    cmp state/journal.db before.db
    fail_calls pread 5 1 berthd "${DAEMON_OPTIONS[@]}" --once
    [[ ! -e state/damaged.1 ]]
    is_whole
}

@test "a journal whose table is gone is damaged" {
    start
    stop
    sql "ALTER TABLE records RENAME TO recorbs"
    holds_still "no such table: records"
}

@test "a tab in the state folder's path damages nothing" {
    use_state_dir "$T/a"$'\t'"b"
    populate
    reboot_machine
    is_whole
    delete claim db
}

@test "a state folder whose path is not UTF-8 is refused" {
    use_state_dir "$T/a"$'\xff'
    exits 1 berthd "${DAEMON_OPTIONS[@]}" --once
    says "is not UTF-8"
}
