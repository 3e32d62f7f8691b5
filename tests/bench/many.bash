# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# shellcheck disable=SC2154  # `run` sets the variables
# Many workloads at once, beside release 1 and the floor: the parts many, restart and scale.

# The kernel allows 100,000 mounts in a namespace unless fs.mount-max is raised.
: "${MOST:=99000}"

# in_release_1 COMMAND...: runs it with the programs of release 1.
in_release_1() {
    local prefix PATH=$PATH

    prefix=$("$here/../abi/release" 1 2)
    PATH=$prefix/bin:$prefix/sbin:$PATH
    "$@"
}

floor_of() {
    "$floor" mount "$1" "$T/src" "$T/run/floor" >>"times/mount-$1"
    "$floor" unmount "$1" "$T/src" "$T/run/floor" >>"times/unmount-$1"
}

mount_all() {
    seq "$1" | sed "s|.*|$T/src/& $T/run/floor/w&/m none bind,X-mount.mkdir|" >fstab
    timed mount-a mount -a --fstab fstab
    "$floor" unmount "$1" "$T/src" "$T/run/floor" >/dev/null
}

# note_memory SERIES KEY
note_memory() {
    echo $(($(memory_kib "$2") * 1000 / 1024)) >>"times/$1"
}

# apply_and_delete NAME COUNT: berthd tidies up 2 s after a large change, and then has settled.
apply_and_delete() {
    objects 1 "$2" >many.conf
    start
    timed "apply-$1" berthctl apply -f many.conf --wait
    sleep $((4 + $2 / 10000))
    note_memory "peak-$1" VmHWM
    note_memory "settled-$1" VmRSS
    mounts_are "$2"
    timed "delete-$1" berthctl delete -f many.conf --wait
    mounts_are 0
    stop
}

# reload_and_restart NAME COUNT
reload_and_restart() {
    local began table

    start "$(objects 1 "$2")"
    table=$(cksum </proc/self/mountinfo)
    for _ in 1 2 3; do
        timed "reload-$1" berthctl reload --wait
        stop
        began=${EPOCHREALTIME/./}
        spawn
        berthctl wait
        echo $((${EPOCHREALTIME/./} - began)) >>"times/restart-$1"
    done
    mounts_are "$2"
    if [[ $(cksum </proc/self/mountinfo) != "$table" ]] || berthctl events | grep -q mounted; then
        echo "bench: a reload or restart changed the mounts" >&2
        exit 1
    fi
    : >berth.conf
    berthctl reload --wait >/dev/null
    stop
}

part_many() {
    for _ in $(seq "$ROUNDS"); do
        floor_of "$MANY"
        apply_and_delete now "$MANY"
        in_release_1 apply_and_delete before "$MANY"
        mount_all "$SOME"
        apply_and_delete some "$SOME"
    done
    row "apply, $SOME" apply-some "mount -a" mount-a
    row "apply, $MANY" apply-now "release 1" apply-before 0.5
    row "apply, $MANY" apply-now "the floor" "mount-$MANY" 2
    row "delete, $MANY" delete-now "release 1" delete-before 0.5
    row "delete, $MANY" delete-now "umount2 and rmdir" "unmount-$MANY" 2
    unit=MiB row "peak memory, $MANY" peak-now "release 1" peak-before 0.6
    unit=MiB row "settled memory, $MANY" settled-now "release 1" settled-before 0.6
}

part_restart() {
    for _ in $(seq $(((ROUNDS + 2) / 3))); do
        floor_of "$MANY"
        reload_and_restart now "$MANY"
        in_release_1 reload_and_restart before "$MANY"
    done
    row "reload, $MANY" reload-now "release 1" reload-before
    row "restart, $MANY" restart-now "release 1" restart-before 0.5
    row "restart, $MANY" restart-now "the floor" "mount-$MANY" 2
}

# compare_scales WORK: sets what MOST take beside what MANY take, times the ratio of their counts.
compare_scales() {
    echo $(($(median "$1-many") * MOST / MANY)) >"times/$1-scaled"
    row "$1, $MOST" "$1-most" "$MANY, scaled up" "$1-scaled" 1.3
}

part_scale() {
    seq -f src/%.0f "$MANY" "$MOST" | xargs mkdir -p
    for _ in 1 2 3; do
        apply_and_delete many "$MANY"
        apply_and_delete most "$MOST"
    done
    reload_and_restart many "$MANY"
    reload_and_restart most "$MOST"
    compare_scales apply
    compare_scales delete
    compare_scales restart
    unit=MiB compare_scales peak
    unit=MiB compare_scales settled
}
