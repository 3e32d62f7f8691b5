#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Each fault of faulty.c fails the conformance suite, under the name of its contract.

source "$BATS_TEST_DIRNAME/kit.bash"

build() {
    cc -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -fPIC -shared -I"$TOP/sdk/include" \
        -DFAULT="$1" -o "$1.so" "$TOP/tests/kit/faulty.c"
    echo 'classes = ( { name = "c"; type = "faulty"; } );' >test.conf
    ulimit -c 0
}

# breaks FAULT CONTRACT MESSAGE [OPTION...]. Cleaning up may fail too, for the same fault.
breaks() {
    build "$1"
    conform 1 "$1.so" "${@:4}"
    equal "$(marked FAIL | sed 's/clean-up //')" "$2"
    says "$3"
    equal "$(mounts)" ""
}

@test "without a fault it passes, in each thread model" {
    for model in NONE TAKES_TURNS FORKS; do
        build "$model"
        conform 0 "$model.so"
        says "$([[ $model == NONE ]] && echo 25 || echo 18) passed, 0 failed, 0 skipped"
        tidy
    done
}

@test "a driver that crashes or hangs fails, and the tool lives" {
    breaks CRASHES_LOADING load "Aborted"
    breaks CRASHES_CHECKING no-crash "can_support or volume_id crashed"
    breaks CRASHES no-crash "set_up crashed: Aborted"
    breaks EXITS no-crash "set_up ended the process with status 3"
    breaks HANGS deadline "set_up did not return in 1s" --timeout 1s
    tidy
}

@test "faults on the way up" {
    breaks MOUNTS_NOTHING set-up "nothing is mounted"
    breaks STACKS set-up-twice "stacked 2 mounts"
    breaks FEIGNS_ILLNESS health "calls it missing"
    breaks LEAKS descriptors "3 more are open"
}

@test "faults on the way down" {
    breaks NEEDS_SET_UP undo-without-do "tear_down: it is not mounted"
    breaks STAYS_MOUNTED nothing-left "tear_down is done, but"
    breaks LEAVES_SECOND_MOUNT nothing-left "/files is still mounted"
    breaks UNDOES_ONCE undo-twice "tear_down: it is not mounted"
    breaks LOSES_DATA data "is gone"
    breaks STAYS_ATTACHED nothing-left "detach is done, but is_attached says yes"
    breaks STAYS_OPEN nothing-left "is still open"
}

@test "faults that only a restart shows" {
    breaks TRUSTS_MEMORY fresh-process "undoing in a new process"
    breaks RECORDS_LATE kill "with set_up killed at point"
    breaks PROVISIONS_IN_HALVES kill-storage "with provision killed at point"
}

@test "faults in making, growing and removing storage" {
    breaks GIVES_NO_PARAMS provision 'lack the required param "path"'
    breaks PROVISIONS_ONCE provision-twice "File exists"
    breaks SHRINKS expand "must be at least"
    breaks RECYCLES_NOTHING recycle "still holds"
    breaks DELETES_NOTHING delete "still finds the deleted volume"
}

@test "faults in fencing" {
    breaks FENCES_ONCE fence "with the grant 2 a second time: fence: it is reserved"
    breaks REFUSES_LATER fence "with the grant 3 after a smaller one"
    breaks ADMITS_EARLIER fence "though a larger one has fenced"
    breaks FORGETS_FENCE fence "though a larger one has fenced"
    breaks KEEPS_FENCE fence "with the grant 1 after berth.unfence"
}

@test "faults in taking and deleting snapshots" {
    breaks SNAPSHOT_FOLLOWS snapshot "a clone of the snapshot lacks data"
    breaks RETAKES_SNAPSHOT snapshot "after it was taken a second time"
    breaks ADOPTS_SNAPSHOT snapshot "takes the snapshot for a volume"
    breaks SNAPSHOT_DIES_WITH_SOURCE delete-snapshot "after its source was deleted"
    breaks DELETE_NEEDS_FACTS delete-snapshot "can still be cloned"
    breaks SNAPSHOTS_IN_HALVES kill-snapshot "with create_snapshot killed at point"
}

@test "faults in clones, roll-backs and aliases" {
    breaks CLONE_IS_SNAPSHOT clone "after a write to a clone, the next one lacks data"
    breaks CLONE_OVERWRITES clone "for a name that is taken"
    breaks CLONES_IN_HALVES kill-snapshot "with clone_snapshot killed at point"
    breaks ROLLS_NOTHING_BACK roll-back "the volume has data that it should not"
    breaks ROLL_BACK_CONSUMES roll-back "roll_back: mv: "
    breaks IGNORES_ALIAS alias "finds the old volume"
}

@test "storage that was there before is never deleted" {
    breaks FINDS_EVERYTHING provision "it is left alone"
    equal "$(marked FAIL)" provision
}

@test "faults that only parallel calls show" {
    breaks RACES parallel "another call is using the connection"
    breaks SHARES_STORAGE parallel "are the same storage"
}

@test "the driver's chatter is shown only on request" {
    breaks STACKS set-up-twice "stacked"
    not says "bound "
    BERTH_DEBUG=1 conform 1 STACKS.so
    says "bound "
}

@test "--json gives the broken contract" {
    build STACKS
    mkdir scratch
    TMPDIR=$T/scratch not berthctl driver test STACKS.so -f test.conf --json >report
    equal "$(jq -c '[.ok, .failed, (.checks[-1] | .subject, .contract, .result)]' report)" \
        '[false,1,"class \"c\"","set-up-twice","failed"]'
}
