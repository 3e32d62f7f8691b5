#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Snapshots of volumes that are being written. Each is examined without Berth's help, in a copy of
# its image. BERTH_SNAPSHOTS says how many are taken of each filesystem.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

# start_with_claims FS SIZE NAME...
start_with_claims() {
    local name

    mount_reflink_pool
    {
        echo "classes = ( { name = \"c\"; type = \"loop-block\"; fs = \"$1\"; size = \"$2\";"
        echo "              params = { pool = \"$T/pool\"; }; } ); claims = ("
        for name in "${@:3}"; do
            echo "{ name = \"$name\"; class = \"c\"; $(at "$name") },"
        done
        echo ");"
    } | config
    start
    mkfifo never
}

# Prints transactions until the file `enough` exists. Nine in ten leave their data in the page
# cache, where a snapshot that did not flush the filesystem would miss it.
transactions() {
    local row modes=(FULL)

    echo 'CREATE TABLE log (id INTEGER PRIMARY KEY, text BLOB); CREATE INDEX by_text ON log (text);'
    for ((row = 1; ; row++)); do
        [[ ! -e enough ]] || break
        echo "PRAGMA synchronous = ${modes[row % 10]:-OFF};"
        echo "INSERT INTO log VALUES ($row, randomblob(16)); SELECT $row;"
        read -rt 0.005 <>never || true
    done
}

# Each line of `committed` is the number of a row whose commit has returned.
commit_rows() {
    exec sqlite3 -bail mnt/db/db.sqlite < <(transactions) >committed
}

# check_filesystem FS IMAGE: without repairing anything.
check_filesystem() {
    case $1 in
    ext4) exits 0 e2fsck -fn "$2" ;;
    xfs) exits 0 xfs_repair -fn "$2" ;;
    btrfs) exits 0 btrfs check --readonly "$2" ;;
    esac
}

# examine FS ROWS: pool/copy is sound, and its database has all of the first ROWS rows.
examine() {
    local options=loop

    case $1 in
    ext4) check_filesystem ext4 pool/copy ;;
    xfs) options+=,nouuid ;; # It is checked afterwards, as a frozen XFS has a log to replay.
    btrfs) check_filesystem btrfs pool/copy && btrfstune -m pool/copy || return ;;
    esac
    mount -t "$1" -o "$options" pool/copy copy
    equal "$(sqlite3 copy/db.sqlite "PRAGMA integrity_check; SELECT count(*) FROM log WHERE id <= $2")" \
        "ok"$'\n'"$2"
    umount copy
    [[ $1 != xfs ]] || check_filesystem xfs pool/copy
}

# snapshots_under_sqlite FS SIZE
snapshots_under_sqlite() {
    local count=${BERTH_SNAPSHOTS:-200} round first rows writer

    start_with_claims "$1" "$2" db
    mkdir copy
    background commit_rows
    writer=$!
    eventually test -s committed
    first=$(tail -n 1 committed)
    for ((round = 1; round <= count; round++)); do
        rows=$(tail -n 1 committed)
        berthctl snapshot db --name "s$round" --timeout 30s >/dev/null
        cp --reflink=always "$(snapshot_images)" pool/copy
        ((round > 1)) || is snapshot db@s1 '[.state, .consistency]' '["ready","frozen"]'
        delete snapshot "db@s$round" >/dev/null
        examine "$1" "$rows"
        rm pool/copy
    done
    touch enough
    wait "$writer"
    ((rows - first >= count)) || fail "SQLite committed only $((rows - first)) rows meanwhile"
    equal "$(snapshot_images)" ""
    echo "# $1: $count snapshots during $((rows - first)) commits" >&3
}

@test "snapshots of ext4 under SQLite are sound, and have every row that was committed" {
    snapshots_under_sqlite ext4 32MiB
}

# bats test_tags=long
@test "snapshots of XFS under SQLite are sound, and have every row that was committed" {
    snapshots_under_sqlite xfs 300MiB
}

# bats test_tags=long
@test "snapshots of btrfs under SQLite are sound, and have every row that was committed" {
    snapshots_under_sqlite btrfs 256MiB
}

# Writes each number to "first", and then to "second".
count_on_both() {
    local number=0

    until [[ -e enough ]]; do
        number=$((number + 1))
        printf 'first %09d\n' "$number" 1<>mnt/first/count
        printf 'second %09d\n' "$number" 1<>mnt/second/count
        read -rt 0.0002 <>never || true
    done
}

@test "two images snapshotted together never show the later write without the earlier" {
    local names=(first second) round image name number latest=0
    local -A seen

    start_with_claims ext4 16MiB first second
    background count_on_both
    eventually test -s mnt/second/count
    for round in {1..40}; do
        berthctl snapshot "${names[round % 2]}" "${names[1 - round % 2]}" --name s --timeout 30s >/dev/null
        seen=()
        for image in $(snapshot_images); do
            read -r name number < <(debugfs -R "cat count" "$image" 2>/dev/null)
            seen[$name]=$((10#$number))
        done
        # At any one instant, the first is level with the second or one ahead of it.
        ((seen[second] > 0 && seen[first] - seen[second] >= 0 && seen[first] - seen[second] <= 1)) ||
            fail "round $round: the first has ${seen[first]}, and the second ${seen[second]}"
        ((seen[first] >= latest))
        latest=${seen[first]}
        delete snapshot first@s second@s >/dev/null
    done
    touch enough
    ((latest > 40))
}
