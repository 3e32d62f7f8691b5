#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# At every point of a snapshot, restore, clone, import, move and prune, the daemon is killed or the
# pool fills up. The source stays whole, a result is whole or absent, and nothing is leaked.
#
# A run tries every fifth point, from a random start. With BERTH_CRASH_STRIDE=1 it tries them all.

source "$BATS_TEST_DIRNAME/trap.bash"

STRIDE=${BERTH_CRASH_STRIDE:-5}

# begin TYPE kill|full: the claim "db" holds "old". The pool is a small disk of its own.
# The source's image is thick, as a thin one that is mounted would itself fail in a full pool.
begin() {
    local thick='' seed=${BERTH_SEED:-$$}

    echo "BERTH_SEED=$seed"
    RANDOM=$seed
    truncate -s 64M pool.img
    mkfs.ext4 -q -m 0 -b 4096 pool.img
    mkdir pool
    mount -o loop pool.img pool
    rmdir pool/lost+found
    [[ $1 != loop-block ]] || thick='thick = true;'
    [[ $2 != full ]] || export BERTH_TRAP_FILL=$T/pool/filler
    config <<END
classes = (
  { name = "c"; type = "$1"; size = "8MiB"; params = { pool = "$T/pool"; $thick }; },
  { name = "thin"; type = "$1"; size = "8MiB"; params = { pool = "$T/pool"; }; } );
END
    for version in old new; do
        mkdir "$version"
        head -c 200000 /dev/urandom >"$version/$version"
        head -c 100000 /dev/urandom >"$version/both"
    done
    start
    apply <<<"claims = ( { name = \"db\"; class = \"c\"; $(at db) } );" >answer
    put old
}

put() {
    rm -f mnt/db/*
    cp "$1"/* mnt/db
    sync -f mnt/db
}

# has VERSION [CLAIM]
has() {
    diff -r "$1" "mnt/${2:-db}"
}

# Prints the names that `berthctl get` lists.
names() {
    berthctl get "$1" --json | awk -F '"' '/^    "name"/ { print $4 }'
}

has_failed_or_settled() {
    berthctl wait --timeout 30ms || [[ $(tail -n "+$LOG_LINE" log) == *warning* ]]
}

arm() {
    LOG_LINE=$(($(wc -l <log) + 1))
    echo "$POINT" | tee "$T/trap"
}

# disturb COMMAND...: the mishap comes at point $POINT of what the berthctl command sets off, if it
# has that many, and is then mended. The command is not repeated. Its status is in $CODE.
disturb() {
    local deadline=$((SECONDS + 30))

    CODE=0
    arm
    berthctl "$@" >answer 2>&1 || CODE=$?
    until has_sprung || berthctl wait --timeout 30ms >waiting 2>&1; do
        ((SECONDS < deadline)) || fail "point $POINT of $*: $(<waiting)"
    done
    has_sprung || ((CODE == 0)) || fail "$* failed by itself: $(<answer)"
    mend
}

mend() {
    local armed

    armed=$(<"$T/trap")
    : >"$T/trap"
    [[ -z $armed || -e pool/filler ]] || ! answers || return 0
    SPRUNG=true
    if [[ -n ${BERTH_TRAP_FILL:-} ]]; then
        eventually has_failed_or_settled
        rm pool/filler
        berthctl retry >retried
    else
        wait "$DAEMON" 2>/dev/null || true
        spawn
    fi
    settle
}

# The pool has an entry for each volume and snapshot that is listed, and no part of a copy. Only the
# pool and the claims that are mounted have a loop device.
is_tidy() {
    local expected

    expected="$(names volumes | wc -l) $(names snapshots | wc -l)"
    equal "$(find pool -mindepth 1 -maxdepth 1 ! -name '.berth-pool' ! -name '.berth-alias*' \
        ! -name '.berth-snapshot-*' | wc -l) $(find pool -maxdepth 1 -name '.berth-snapshot-*' |
        wc -l)" "$expected" || fail "point $POINT: the pool has $(ls -A pool)" || return
    equal "$(find pool -mindepth 2 -maxdepth 2 -path 'pool/.berth-snapshot-*' ! -name data \
        ! -name 'made.*')" "" &&
        equal "$(mounts | grep -c /run/volumes/snapshot-)" 0 &&
        (($(loops | wc -l) <= 1 + $(mounts | grep -c "^$T/mnt/")))
}

# snapshot_has SNAPSHOT VERSION
snapshot_has() {
    rm -rf seen
    mkdir seen
    berthctl export "$1" | tar --zstd -x -C seen
    diff -r "$2" seen
}

delete_snapshots() {
    names snapshots | awk -v spared="${1:-}" '$0 != spared' |
        xargs -r berthctl delete snapshot --wait --timeout 30s >answer
}

snapshotting() {
    disturb snapshot db --name s --live
    eventually is_tidy
    has old
    timeout -s KILL 15 touch mnt/db # it is not frozen
    if [[ -n $(names snapshots) ]] || ((CODE == 0)); then
        snapshot_has db@s old
        delete_snapshots
    fi
}

restoring() {
    put new
    berthctl stop db >answer
    disturb restore db@s
    eventually is_tidy
    berthctl start db >answer
    if ((CODE != 0)) && has new >/dev/null; then
        not grep -q "it has begun" answer
    else
        has old
        snapshot_has "$(names snapshots | grep before-restore)" new
    fi
    delete_snapshots db@s
}

sweep_restores() {
    berthctl snapshot db --name s --live
    sweep restoring
    snapshot_has db@s old
}

# The claim is durable once apply has answered, and must then become whole.
cloning() {
    echo "claims = ( { name = \"copy\"; from = \"db@s\"; $(at copy) } );" >copy.conf
    disturb apply -f copy.conf
    if ((CODE == 0)) || [[ $(names claims) == *copy* ]]; then
        has old copy
        delete claim copy >answer
    fi
    eventually is_tidy
    has old
}

sweep_clones() {
    berthctl snapshot db --name s --live
    sweep cloning
    snapshot_has db@s old
}

importing() {
    apply <<<"claims = ( { name = \"fresh\"; class = \"thin\"; $(at fresh) } );" >answer
    disturb import fresh -f old.tar
    if ((CODE == 0)) || ! is_empty mnt/fresh 2>/dev/null; then
        has old fresh
    fi
    delete claim fresh >answer
    eventually is_tidy
}

sweep_imports() {
    tar -c -f old.tar -C old .
    sweep importing
}

moving() {
    local before

    before=$(names volumes)
    berthctl stop db >answer
    disturb move db --class thin
    eventually is_tidy
    berthctl start db >answer
    has old
    if ((CODE == 0)) || [[ $(names volumes) != "$before" ]]; then
        is claim db .class thin
        is volume "$before" .phase released
        delete claim db >answer
        berthctl release "$before" >answer
        apply <<<"claims = ( { name = \"db\"; class = \"c\"; $(at db) } );" >answer
        has old
    fi
}

has_one_snapshot() {
    equal "$(berthctl get snapshots --json | jq -c 'map(.state)')" '["ready"]' && is_tidy
}

has_a_whole_snapshot() {
    local data

    for data in pool/.berth-snapshot-*/data; do
        ! diff -r old "$data" || return 0
    done
    fail "no snapshot is whole"
}

# A schedule never ends, so this takes a number of points that spans a snapshot and its pruning.
sweep_prunes() {
    apply >answer <<END
claims = ( { name = "db"; class = "c"; $(at db) snapshots = { every = "1s"; keep = 1; live = true; }; } );
END
    for ((POINT = 1 + RANDOM % STRIDE; POINT <= 30; POINT += STRIDE)); do
        eventually has_one_snapshot
        arm
        eventually has_sprung
        eventually has_a_whole_snapshot
        mend
    done
    eventually has_one_snapshot
    has old
}

@test "killed at every point of a snapshot of an image" {
    begin loop-block kill
    sweep snapshotting
}

@test "killed at every point of a snapshot of a folder" {
    begin host-path kill
    sweep snapshotting
}

@test "killed at every point of a restore of an image" {
    begin loop-block kill
    sweep_restores
}

@test "killed at every point of a restore of a folder" {
    begin host-path kill
    sweep_restores
}

@test "killed at every point of a clone of an image" {
    begin loop-block kill
    sweep_clones
}

@test "killed at every point of a clone of a folder" {
    begin host-path kill
    sweep_clones
}

@test "killed at every point of an import of an image" {
    begin loop-block kill
    sweep_imports
}

@test "killed at every point of an import of a folder" {
    begin host-path kill
    sweep_imports
}

@test "killed at every point of a move of an image" {
    begin loop-block kill
    sweep moving
}

@test "killed at every point of a move of a folder" {
    begin host-path kill
    sweep moving
}

@test "killed at every point of pruning" {
    begin host-path kill
    sweep_prunes
}

@test "the pool fills at every point of a snapshot of an image" {
    begin loop-block full
    sweep snapshotting
}

@test "the pool fills at every point of a snapshot of a folder" {
    begin host-path full
    sweep snapshotting
}

# bats test_tags=long
@test "the pool fills at every point of a restore of an image" {
    begin loop-block full
    sweep_restores
}

# bats test_tags=long
@test "the pool fills at every point of a restore of a folder" {
    begin host-path full
    sweep_restores
}

# bats test_tags=long
@test "the pool fills at every point of a clone of an image" {
    begin loop-block full
    sweep_clones
}

# bats test_tags=long
@test "the pool fills at every point of a clone of a folder" {
    begin host-path full
    sweep_clones
}

@test "the pool fills at every point of an import of an image" {
    begin loop-block full
    sweep_imports
}

@test "the pool fills at every point of an import of a folder" {
    begin host-path full
    sweep_imports
}

# bats test_tags=long
@test "the pool fills at every point of a move of an image" {
    begin loop-block full
    sweep moving
}

# bats test_tags=long
@test "the pool fills at every point of a move of a folder" {
    begin host-path full
    sweep moving
}

@test "the pool fills at every point of pruning" {
    begin host-path full
    sweep_prunes
}
