#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Freezes, without a daemon: berth-leaf stands in for berthd.

source "$BATS_TEST_DIRNAME/harness.bash"
source "$BATS_TEST_DIRNAME/trees.bash"

eval "harness_$(declare -f teardown)"

teardown() {
    local point

    for point in $(mounts); do
        fsfreeze --unfreeze "$point" 2>/dev/null || true
    done
    harness_teardown || return
    [[ -z ${GROUP:-} ]] || eventually rmdir "$GROUP"
}

# hold PATH...: freezes until `release`. The holder's id is in $HOLDER.
hold() {
    find_leaf
    mkdir -p run
    rm -f order said
    mkfifo order
    # shellcheck disable=SC2016  # the inner shell expands these
    background bash -c '[[ -z $1 ]] || echo 0 >"$1/cgroup.procs"; exec "${@:2}" <>order >said 2>&1' - \
        "${GROUP:-}" "$LEAF" freeze "$T/run" "$T/state" "$@"
    HOLDER=$!
    eventually grep -q frozen said
}

# release STATUS
release() {
    local code=0

    echo 1<>order
    wait "$HOLDER" || code=$?
    output=$(<said)
    equal "$code" "$1"
}

freezers() {
    pgrep --parent "$HOLDER"
}

# A second freeze is refused at once, where a write would hang.
is_frozen() {
    if fsfreeze --freeze "$1" 2>/dev/null; then
        fsfreeze --unfreeze "$1"
        return 1
    fi
}

# Succeeds once a write to the folder has gone through.
writer_goes_on() {
    background touch "$1/written"
    eventually has_exited $!
    [[ -e $1/written ]]
}

@test "ext4, XFS and btrfs are frozen together, and thawed" {
    local fs

    for fs in ext4 xfs btrfs; do
        mount_new $fs $fs
    done
    mkdir xfs/inner
    hold ext4 xfs btrfs xfs/inner
    for fs in ext4 xfs btrfs; do
        is_frozen $fs
    done
    release 0
    for fs in ext4 xfs btrfs; do
        writer_goes_on $fs
    done
    is_empty run/frozen
}

@test "a freeze ends when its holder is killed" {
    mount_new ext4 a 8M
    LEAF_FREEZE_MS=600000 hold a
    signal KILL "$HOLDER"
    writer_goes_on a
}

@test "a freeze ends at its limit when holder and freezer are stopped, and did not hold" {
    mount_new ext4 a 8M
    LEAF_FREEZE_MS=2000 hold a
    signal STOP "$HOLDER"
    signal STOP "$(freezers)" || true # on a slow machine it has finished
    writer_goes_on a
    signal CONT "$HOLDER"
    release 1
    says "a was thawed too early, as it had been frozen for 2s"
}

@test "a freezer outlives its holder's control group, and ignores SIGTERM" {
    local root freezer

    root=$(findmnt -n -o TARGET -t cgroup2 | head -n 1)
    [[ -w $root ]] || skip "there is no cgroup2 to write to"
    GROUP=$(mktemp -d "$root/berth-test.XXXXXX")
    mount_new ext4 a 8M
    LEAF_FREEZE_MS=600000 hold a
    freezer=$(freezers)
    signal TERM "$freezer"
    equal "$(cat "$GROUP/cgroup.procs")" "$HOLDER"
    is_frozen a
    not has_exited "$freezer"
    echo 1 >"$GROUP/cgroup.kill"
    writer_goes_on a
}

@test "the holder thaws what a killed freezer has left" {
    mount_new ext4 a 8M
    hold a
    signal KILL "$(freezers)"
    release 1
    says "berth-freeze has died"
    writer_goes_on a
}

@test "recovery thaws what was left when both were killed, and nothing else" {
    local freezer

    mount_new btrfs a
    mount_new ext4 foreign 8M
    fsfreeze --freeze foreign
    hold a
    "${LEAF%/*}/berth-freeze" --recover run
    is_frozen a
    freezer=$(freezers)
    signal STOP "$HOLDER"
    signal KILL "$freezer"
    end_process "$HOLDER"
    eventually has_exited "$freezer"
    is_frozen a
    "${LEAF%/*}/berth-freeze" --recover run
    writer_goes_on a
    is_frozen foreign
    is_empty run/frozen
}

@test "another program's freeze is refused and kept, and its thaw is noticed" {
    find_leaf
    mkdir run
    mount_new ext4 a 8M
    mount_new ext4 b 8M
    fsfreeze --freeze b
    exits 1 leaf freeze run state a b </dev/null
    says "in-use: b is frozen already"
    is_frozen b
    not is_frozen a
    hold a
    fsfreeze --unfreeze a
    release 1
    says "a was thawed too early, by another program"
}

@test "a filesystem that the journal or the records depend on is not frozen" {
    find_leaf
    mount_new btrfs pool
    mount_new ext4 middle 64M pool/middle.img
    mount_new ext4 top 8M middle/top.img
    mkdir run pool/run memory
    exits 1 leaf freeze pool/run state pool </dev/null
    says "invalid: cannot freeze pool: pool/run is stored on it"
    exits 1 leaf freeze run top/state pool </dev/null
    says "invalid: cannot freeze pool: top/state is stored on it"
    leaf freeze run pool/state top </dev/null
    cover memory
    exits 1 leaf freeze run state memory </dev/null
    says "unsupported:"
    umount top middle
}
