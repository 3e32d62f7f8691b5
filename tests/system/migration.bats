#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The first start on a journal of format 1.

source "$BATS_TEST_DIRNAME/harness.bash"

format_of() {
    sqlite3 -readonly "state/$1" "PRAGMA user_version"
}

# Leaves a mounted claim, no daemon, and a journal of format 1. Format 2 only adds to that one.
leave_format_1() {
    config <<<"claims = ( { name = \"db\"; size = \"16MiB\"; $(at db) } );"
    start
    echo kept >mnt/db/file
    stop
    sqlite3 state/journal.db "PRAGMA user_version = 1"
}

@test "the first start migrates, keeps a copy, and leaves the mounts alone" {
    local table rows

    leave_format_1
    table=$(mount_table)
    rows=$(sqlite3 state/journal.db "SELECT * FROM records")
    start
    equal "$(format_of journal.db) $(format_of journal.format-1.db)" "2 1"
    equal "$(sqlite3 -readonly state/journal.format-1.db "SELECT * FROM records")" "$rows"
    equal "$(stat -c %a state/journal.format-1.db)" 600
    equal "$(mount_table)" "$table"
    holds mnt/db/file kept

    # Later starts leave the copy as it is, and it can be put back as docs/journal.md says.
    apply <<<'claims = ( { name = "later"; size = "16MiB"; } );'
    stop
    start
    stop
    rm state/journal.db*
    cp state/journal.format-1.db state/journal.db
    forget_boot
    start
    equal "$(berthctl get claims --json | jq -c 'map(.name)')" '["db"]'
    holds mnt/db/file kept
}

@test "without a copy there is no migration and no change, until the copy can be made" {
    leave_format_1
    mkdir state/journal.format-1.db.tmp
    launch
    exits 1 apply <<<'claims = ( { name = "later"; size = "16MiB"; } );'
    says "journal.format-1.db.tmp"
    equal "$(format_of journal.db)" 1
    rmdir state/journal.format-1.db.tmp
    apply <<<'claims = ( { name = "later"; size = "16MiB"; } );'
    equal "$(format_of journal.db) $(format_of journal.format-1.db)" "2 1"
}

@test "on a full disk the reserve makes room for the copy" {
    mkdir state
    mount -t tmpfs -o size=48M,mode=700 state state
    leave_format_1
    not cp /dev/zero state/filler
    start
    stop
    rm state/filler
    equal "$(format_of journal.db) $(format_of journal.format-1.db)" "2 1"
}

@test "a damaged journal is set aside as it was, and not migrated" {
    leave_format_1
    sqlite3 state/journal.db "UPDATE records SET value = '{}' WHERE kind = 'binding'"
    spawn
    eventually reports "damaged"
    equal "$(format_of damaged.1/journal.db)" 1
    not test -e state/journal.format-1.db
}
