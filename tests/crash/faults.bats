#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Each system call of the checks before an erase fails in turn, and nothing is erased. strace makes
# them fail. berthd has a PID namespace of its own, so that the number of calls is small and steady.

source "$BATS_TEST_DIRNAME/../system/holders.bash"

# These are no part of a check. GLib aborts without memory or locks. A close that strace fails would
# keep its descriptor, which no real one does.
UNTOUCHED='^(close|futex|mmap2?|munmap|mprotect|madvise|brk|mremap|rt_sig.*|exit|clock_nanosleep.*|restart_syscall)'

inside() {
    exec nsenter --target "$INIT" --pid --mount --wd="$T" "$@"
}

# The teardown ends the namespace, and berthd with it.
launch_inside() {
    background unshare --pid --fork --kill-child --mount-proc --propagation unchanged sleep 600
    eventually pgrep -x -P $! sleep
    INIT=$(pgrep -P $!)
    background inside berthd "${DAEMON_OPTIONS[@]}" >>log 2>&1
    eventually answers
    BERTHD=$(pgrep -P $!)
}

# attach STRACE-OPTION...: to the workers, as the main thread makes none of the checks.
attach() {
    local task name lines workers=()

    for task in "/proc/$BERTHD"/task/*; do
        read -r name 2>/dev/null <"$task/comm" && [[ $name == worker ]] && workers+=(-p "${task##*/}")
    done
    : >attached
    background strace -o trace "$@" "${workers[@]}" 2>attached
    TRACER=$!
    until mapfile lines <attached && ((${#lines[@]} * 2 >= ${#workers[@]})); do
        kill -0 "$TRACER"
        sleep 0.005
    done
}

detach() {
    kill "$TRACER"
    wait "$TRACER" || true
    unset 'STARTED[-1]'
}

count_steps() {
    berthctl metrics | awk -v step="step=\"$1\"" \
        '/^berth_step_duration_seconds_count/ && index($0, step) { sum += $2 } END { print sum + 0 }'
}

has_stepped() {
    (($(count_steps "$1") > $2))
}

# await_step STEP COUNT: until more than that many have ended.
await_step() {
    has_stepped "$@" || eventually has_stepped "$@"
}

# Prints each call of the last trace, and how often one thread made it.
list_calls() {
    sed -nE 's/^([0-9]*) *([a-z0-9_]+)\(.*/\2 \1/p' trace | sort | uniq -c | sort -k 2,2 -k 1,1nr |
        awk '!seen[$2]++ { print $2, $1 }' | grep -vE "$UNTOUCHED "
}

# sweep ATTEMPT CHECK LEAST: ATTEMPT is given strace's options. Each call fails once at each of its
# places, and then at all of them for want of descriptors or permission.
sweep() {
    local call count fault faults=0

    "$1"
    list_calls >calls
    while read -r call count; do
        for fault in $(seq -f 'EIO:when=%g' "$count") EIO EMFILE EACCES; do
            echo "$call fails with $fault"
            "$1" -e "trace=$call" -e "inject=$call:error=$fault" </dev/null
            "$2"
            ! grep -q INJECTED trace || faults=$((faults + 1))
        done
    done <calls
    echo "# $faults faults in $(wc -l <calls) kinds of call" >&3
    ((faults >= $3))
}

attempt_delete() {
    local before

    attach "$@"
    before=$(count_steps delete)
    berthctl retry >/dev/null
    await_step delete "$before"
    detach
}

has_its_data() {
    holds "$DATA/dir/file" rows
}

start_inside_with_claim() {
    folder_class
    launch_inside
    folder_claim
}

# survives_faults CAUSE
survives_faults() {
    delete_is_refused "held by $1"
    sweep attempt_delete has_its_data 50
}

@test "a folder in which a process works outlasts each fault in the search" {
    start_inside_with_claim
    background inside sh -c "cd '$DATA/dir' && echo ready && exec sleep 600" >ready
    eventually test -s ready
    survives_faults process
}

# bats test_tags=long
@test "a folder that another namespace has mounted outlasts each fault in the search" {
    start_inside_with_claim
    mkdir copy
    background inside unshare --mount sh -c "mount --bind '$DATA' copy && echo ready && exec sleep 600" >ready
    eventually test -s ready
    survives_faults "a mount"
}

@test "a folder whose file is in flight outlasts each fault in the search" {
    start_inside_with_claim
    background "$BATS_FILE_TMPDIR/holder" in-flight "$DATA/dir/file" >ready
    eventually test -s ready
    survives_faults "something that has"
}

# bats test_tags=long
@test "a layer of an overlay outlasts each fault in the search" {
    start_inside_with_claim
    overlay "$T/mnt/db" "$T"
    survives_faults "the overlay"
}

@test "with few descriptors left, none of 40 folders that are in use is deleted" {
    folder_class
    start
    seq -f '{ name = "c%g"; class = "dirs"; },' 40 | sed '1s/^/claims = (/; $s/$/);/' | apply >/dev/null
    for folder in pool/*; do
        occupy "$folder"
    done
    open=("/proc/$DAEMON"/fd/*)
    berthctl delete -f applied.conf >/dev/null
    for spare in {1..30}; do
        berthctl retry >/dev/null
        prlimit --pid "$DAEMON" --nofile=$((${#open[@]} + spare % 6)):
        sleep 0.05
        prlimit --pid "$DAEMON" --nofile=1024:
    done
    await_step delete 39
    equal "$(find pool/* -maxdepth 0 | wc -l)" 40
}

# shows REGEX: of the volume's JSON. jq would take longer than all the rest.
shows() {
    [[ $(berthctl get volume v --json) =~ $1 ]]
}

# The probe waits for the device's lock, so strace can count from there.
attempt_probe() {
    local before

    exec 4<"$DISK"
    flock 4
    before=$(count_steps probe)
    berthctl retry >/dev/null
    shows '"step": *"probe"' || eventually shows '"step": *"probe"'
    attach "$@" 4<&-
    exec 4<&-
    await_step probe "$before"
    # A format would follow at once.
    eventually not shows '"step": *"'
    detach
    ! shows "is locked" || attempt_probe "$@" # strace came too late
}

is_unchanged() {
    cmp disk.img before.img
}

# is_never_formatted CAUSE
is_never_formatted() {
    cp disk.img before.img
    DISK=$(losetup --find --show "$T/disk.img")
    config <<<"volumes = ( { name = \"v\"; type = \"block\"; params = { device = \"$DISK\"; }; $(at v) } );"
    launch_inside
    eventually reports "$1"
    sweep attempt_probe is_unchanged 20
}

# put OFFSET BYTES
put() {
    printf %b "$2" | dd of=disk.img seek="$1" bs=1 conv=notrunc status=none
}

@test "a disk with unknown data outlasts each fault in the blank check" {
    truncate -s 16M disk.img
    put $((16 * MiB - 5000)) rows
    is_never_formatted "holds unknown data"
}

# The spare header of LUKS2: its magic and version, and further on its own offset.
# bats test_tags=long
@test "a disk whose only signature lies deep outlasts each fault in the blank check" {
    truncate -s 16M disk.img
    put $((4 * MiB)) 'SKUL\xba\xbe\0\x02'
    put $((4 * MiB + 261)) '\x40'
    is_never_formatted "holds crypto_LUKS"
}
