#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Each fault of the drivers in faulty/ fails the conformance suite, under the name of its contract.
# A run makes only that one check, unless BERTH_WHOLE_SUITE is set.
# shellcheck disable=SC2030,SC2031  # each test sets PARTS for itself

source "$BATS_TEST_DIRNAME/kit.bash"

setup_file() {
    local sources=$TOP/tests/kit/faulty

    build_driver "$BATS_FILE_TMPDIR/faulty.so" "$sources"/{table,mounter,attacher,storage,snapshots}.c
    build_driver "$BATS_FILE_TMPDIR/faulty-disk.so" "$sources/disk.c"
}

# try STATUS FAULT [OPTION...]: runs the suite on the driver $TYPE.
try() {
    local type=${TYPE:-faulty}

    echo opensesame >key
    echo "classes = ( { name = \"c\"; type = \"$type\"; size = \"16MiB\"; root_uid = 12; } );" >test.conf
    [[ $type != faulty ]] ||
        echo "drivers = ( { name = \"faulty\"; settings = { key_file = \"$T/key\"; }; } );" >>test.conf
    ulimit -c 0
    FAULT=$2 conform "$1" "$BATS_FILE_TMPDIR/$type.so" "${@:3}"
}

# breaks FAULT CONTRACT MESSAGE [OPTION...]. Cleaning up may fail too, for the same fault.
breaks() {
    [[ -z ${BERTH_WHOLE_SUITE:-} ]] || try 1 "$1" "${@:4}"
    try 1 "$1" --only "${CHECK:-$2}" "${@:4}"
    equal "$(marked FAIL | sed 's/clean-up //')" "$2"
    says "$3"
    equal "$(mounts)" ""
}

@test "without a fault it passes every check" {
    PARTS=attacher,snapshots try 0 NONE
    says " 0 failed, 0 skipped"
    passed=$(marked ok)
    TYPE=faulty-disk try 0 NONE --skip kill,kill-storage
    equal "$(xargs -n 1 <<<"$passed $(marked ok)" | sort -u | xargs)" \
        "$(berthctl driver test --list --json | jq -r '.[] | select(.optional or .contract == "load").contract' | sort | xargs)"
    tidy
}

@test "it passes in the other thread models" {
    for model in TAKES_TURNS FORKS; do
        try 0 "$model" --only data,busy,secrets,neighbours,parallel
        says "6 passed, 0 failed, 0 skipped"
        tidy
    done
}

@test "a driver that crashes or hangs fails, and the tool lives" {
    breaks CRASHES_LOADING load "Aborted"
    breaks CRASHES_CHECKING no-crash "can_support or volume_id crashed"
    CHECK=set-up breaks CRASHES no-crash "set_up crashed: Aborted"
    CHECK=set-up breaks EXITS no-crash "set_up ended the process with status 3"
    CHECK=set-up breaks HANGS deadline "set_up did not return in 1s" --timeout 1s
    tidy
}

@test "the mistakes that lose data" {
    breaks EMPTIES_POOL neighbours 'delete_volume of "berth-test-'
    breaks DELETES_DECLARED unprovisioned "lacks BERTH_VOLUME_PROVISIONED"
    breaks PROVISION_EMPTIES provision-keeps "after a second provision: what was written"
    breaks REMAKES_MISSING missing "set_up is done for a volume whose storage is gone"
    breaks IGNORES_BUSY busy "the busy mount is still there"
    breaks DETACHES_BUSY busy "has detached the mount while it was in use"
    breaks MOUNTS_WRITABLE read-only "set_up mounted it writable"
    breaks TELLS_SECRET secrets 'set_up puts a secret in its result "url"'
    not says opensesame
    tidy
}

@test "a declared volume's source is not made anew either, and is itself left alone" {
    mkdir files
    echo text >files/file
    echo "volumes = ( { name = \"v\"; type = \"faulty\"; params = { path = \"$T/files\"; }; } );" >test.conf
    conform 0 "$BATS_FILE_TMPDIR/faulty.so" --only missing
    equal "$(marked ok)" "load missing"
    FAULT=REMAKES_MISSING conform 1 "$BATS_FILE_TMPDIR/faulty.so" --only missing
    says "whose storage is gone"
    holds files/file text
    tidy
}

@test "harm to other volumes" {
    breaks DELETES_BY_PATTERN neighbours 'delete_volume of "berth-test-'
    breaks RECYCLES_POOL neighbours 'recycle of "berth-test-'
    breaks UNMOUNTS_ALL neighbours "the set-up and teardown of"
    breaks POOL_IS_SOURCE source "is a BERTH_SOURCE of each volume"
    breaks SHARES_ID source "two volumes one id"
    breaks DELETE_FOLLOWS_LINKS delete "has followed a link out of the volume"
    breaks RECYCLE_FOLLOWS_LINKS recycle "has followed a link out of the volume"
}

@test "what should be gone, and is not" {
    breaks DELETES_TO_TRASH delete "has the deleted data"
    breaks RECYCLE_SKIPS_HIDDEN recycle 'still holds ".berth-test-'
    breaks EXPAND_REMAKES missing "has made the missing storage anew"
    breaks STAYS_READ_ONLY read-only "after it has been read-only once"
    breaks POOL_STAYS_MOUNTED pool ".pool is still mounted"
    breaks LEAVES_PROGRAM descriptors "leaves a program running" --timeout 3s
    breaks REMEMBERS_SECRET secrets "in the volume's memory"
    breaks RECORDS_SECRET secrets "to a record"
}

@test "erasing in a pool whose disk is not mounted" {
    local lie="is done while the pool's disk is not mounted, but"

    breaks DELETES_UNMOUNTED unmounted-pool "delete_volume $lie the volume is still there"
    breaks RECYCLES_UNMOUNTED unmounted-pool "recycle $lie the volume still holds"
    PARTS=snapshots breaks DELETES_UNMOUNTED_SNAPSHOT unmounted-pool "delete_snapshot $lie the deleted snapshot can"
    tidy
}

@test "faults of a device" {
    export TYPE=faulty-disk
    breaks OPENS_WRITABLE read-only "is writable"
    breaks TOO_SMALL size "has 8388608 bytes, not 16777216"
    breaks ALWAYS_ZEROED data "gives berth.zeroed, but"
    breaks PROVISION_TRUNCATES provision-keeps "after a second provision"
    breaks WIPES_ONLY_START recycle "still holds data in MiB 15"
    breaks CLOSES_BY_NAME neighbours "close_device trusts the name in its facts"
    breaks SHARES_IDENTITY neighbours "two devices have the berth.identity same"
    breaks OPEN_REMAKES missing "open_device is done for a volume whose storage is gone"
    breaks HIDES_REASON missing "must give BERTH_NOT_FOUND"
}

@test "faults in the calls that should change little" {
    breaks VALIDATES_BY_FILE validation "can_support gives another answer"
    breaks NAMES_TWO_POOLS pool "has another name or id"
    breaks MODIFY_EMPTIES modify "after modify: what was written"
    breaks MISCOUNTS health "more used or available"
    CHECK=notify breaks KNOWS_ALL_EVENTS no-crash "with an event of an unknown type"
    breaks SETS_UMASK process umask
    breaks CHANGES_FOLDER process "working folder"
    breaks SETS_VARIABLE process environment
    [[ -z ${BERTH_WHOLE_SUITE:-} ]] || breaks PONDERS health "berthd gives it 10 s"
    export PARTS=attacher
    breaks RENAMES_NODE other-node "other results in a new process"
    breaks IGNORES_NODE other-node "says yes of a node that never was"
    breaks DETACHES_ALL other-node "after a detach of another node"
}

@test "faults on the way up" {
    breaks DROPS_RESULTS set-up-twice 'does not give "bound" again'
    breaks IGNORES_OPTIONS mount-options "ignores noexec"
    breaks IGNORES_ROOT_UID root-owner "has the owner 0:0"
    breaks HAS_NO_LIMIT size "a volume of 16777216 bytes takes"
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
    PARTS=attacher breaks STAYS_ATTACHED nothing-left "detach is done, but is_attached says yes"
    PARTS=attacher breaks STAYS_OPEN nothing-left "is still open"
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
    export PARTS=attacher
    breaks DENIAL_FREES fence "after a denial"
    breaks FENCES_ONCE fence "with the grant 2 a second time: fence: it is reserved"
    breaks REFUSES_LATER fence "with the grant 3 after a smaller one"
    breaks ADMITS_EARLIER fence "though a larger one has fenced"
    breaks FORGETS_FENCE fence "though a larger one has fenced"
    breaks KEEPS_FENCE fence "with the grant 1 after berth.unfence"
}

@test "faults in taking and deleting snapshots" {
    export PARTS=snapshots
    breaks ESTIMATE_TAKES snapshot "estimate_snapshot has taken"
    breaks SNAPSHOT_LINKS snapshot "a clone of the snapshot lacks data"
    breaks DELETES_ALL_SNAPSHOTS delete-snapshot "after another snapshot was deleted"
    breaks SNAPSHOT_FOLLOWS snapshot "a clone of the snapshot lacks data"
    breaks SNAPSHOT_FOLLOWS_LINKS snapshot "has lost a symbolic link"
    breaks SNAPSHOT_DROPS_OWNERS snapshot "has lost a file's owner"
    breaks RETAKES_SNAPSHOT snapshot "after it was taken a second time"
    breaks ADOPTS_SNAPSHOT snapshot "takes the snapshot for a volume"
    breaks SNAPSHOT_DIES_WITH_SOURCE delete-snapshot "after its source was deleted"
    breaks DELETE_NEEDS_FACTS delete-snapshot "can still be cloned"
    breaks SNAPSHOTS_IN_HALVES kill-snapshot "with create_snapshot killed at point"
}

@test "faults in clones, roll-backs and aliases" {
    export PARTS=snapshots
    breaks CLONES_AGAIN clone "after a second clone_snapshot"
    breaks CLONES_RACE clone "with two clones made at once"
    breaks FAILED_CLONE_STAYS clone "has left a volume behind"
    breaks ROLL_BACK_ERASES_FIRST roll-back "after a roll_back to a missing snapshot"
    breaks ALIAS_EMPTIES alias "the volume that has the alias's name"
    breaks CLONE_IS_SNAPSHOT clone "after a write to a clone, the next one lacks data"
    breaks CLONE_OVERWRITES clone "for a name that is taken"
    breaks CLONES_IN_HALVES kill-snapshot "with clone_snapshot killed at point"
    breaks ROLLS_NOTHING_BACK roll-back "the volume has data that it should not"
    breaks ROLL_BACK_CONSUMES roll-back "roll_back: cannot find the snapshot"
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
    BERTH_DEBUG=1 try 1 STACKS
    says "bound "
}

@test "--json gives the broken contract" {
    try 1 STACKS --json
    equal "$(jq -c '[.ok, .failed, (.checks[-1] | .subject, .contract, .result)]' <<<"${output#*recycle\".}")" \
        '[false,1,"class \"c\"","set-up-twice","failed"]'
}
