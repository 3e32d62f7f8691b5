# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Each test has a mount namespace of its own and a scratch folder, $T, which is also its working
# folder. Teardown ends the processes that the test started, and detaches the loop devices whose
# images are in $T. A test fails if berthd does not stop cleanly, or a sanitizer reports anything.

# bats has a process for each test, and a shell cannot leave its namespace, so that process is
# started anew, in a namespace, before the test begins.
if [[ ${0##*/} == bats-exec-test && ${BERTH_TEST_PID:-} != "$$" ]] && ((EUID == 0)) &&
    unshare --mount true 2>/dev/null; then
    mapfile -d '' arguments <"/proc/$$/cmdline"
    [[ -z ${BATS_TEST_TMPDIR:-} ]] || rmdir "$BATS_TEST_TMPDIR" # bats makes it again
    BERTH_TEST_PID=$$ exec unshare --mount --propagation private "${arguments[@]}"
fi

TOP=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
export MiB=$((1024 * 1024))
export LC_ALL=C.UTF-8

find_programs() {
    PATH=$PATH:/usr/sbin:/sbin
    if [[ -n ${BERTH_PREFIX:-} ]]; then
        PROGRAMS=("$BERTH_PREFIX/sbin/berthd" "$BERTH_PREFIX/bin/berthctl")
        DRIVER_OPTIONS=()
    else
        local build=${BERTH_BUILD:-$TOP/build/strict}
        PROGRAMS=("$build/berthd" "$build/berthctl")
        DRIVER_OPTIONS=(--driver-dir "$build/drivers")
    fi
    [[ -x ${PROGRAMS[0]} && -x ${PROGRAMS[1]} ]] || fail "${PROGRAMS[*]} are not built"
    mkdir "$T/bin"
    ln -s "${PROGRAMS[@]}" "$T/bin"
    PATH=$T/bin:$PATH
}

# setup_scratch [FOLDER]: for tests that mount nothing.
# shellcheck disable=SC2120  # most give none
setup_scratch() {
    T=${1:-$(mktemp -d "${BERTH_SCRATCH:-/var/tmp}/berth-test.XXXXXX")}
    DAEMON=
    STARTED=()
    chmod 755 "$T"
    cd "$T" || return
    mkdir -p etc/conf.d
    find_programs
    DAEMON_OPTIONS=(--config "$T/etc/berth.conf" --state-dir "$T/state" --run-dir "$T/run"
        "${DRIVER_OPTIONS[@]}")
    export BERTH_RUN_DIR=$T/run G_SLICE=always-malloc G_DEBUG=fatal-criticals
    export ASAN_OPTIONS=log_path=$T/sanitizer:exitcode=99
    export UBSAN_OPTIONS=log_path=$T/sanitizer:exitcode=99:print_stacktrace=1
    export TSAN_OPTIONS=log_path=$T/sanitizer:exitcode=99:ignore_noninstrumented_modules=1
}

# bats traces every command of every function, which takes a quarter of the tests' time. Without
# that it names only the test's own line, so `blame` adds the lines of the functions beneath.
stop_tracing() {
    set +T
    declare -ft "${BATS_TEST_NAME?}"
    trap 'bats_error_trap "$(blame)"' ERR # bats counts on the trap's being one command.
}

# Prints the calls that led from the test to the command that failed, and passes on its status.
blame() {
    local status=$? frame

    for ((frame = 1; BASH_SUBSHELL == 1 && frame < ${#FUNCNAME[@]}; frame++)); do
        echo "failed in ${FUNCNAME[frame]/#test_*/the test}, at line ${BASH_LINENO[frame - 1]}" >&2
        [[ ${FUNCNAME[frame]} != "$BATS_TEST_NAME" ]] || break
    done
    return "$status"
}

setup() {
    ((EUID == 0)) || skip "mounting takes root"
    [[ ${BERTH_TEST_PID:-} == "$$" ]] || skip "cannot make a mount namespace"
    [[ -e /dev/loop-control ]] || skip "there are no loop devices"
    [[ -z ${BATS_TEST_NAME:-} ]] || stop_tracing
    mount --make-rshared / # as under systemd
    setup_scratch
    [[ -z ${BERTH_ISOLATE:-} ]] || cat >etc/conf.d/isolate.conf <<END
drivers = ( { name = "host-path"; isolate = true; }, { name = "loop-block"; isolate = true; },
            { name = "block"; isolate = true; } );
END
}

teardown() {
    local result=0 pid device

    [[ -n ${T:-} ]] || return 0
    cd /
    if compgen -G "$T/run/frozen/*" >/dev/null; then
        # A writer that waits for a frozen filesystem cannot be killed.
        mounts | xargs -r -d '\n' -n 1 fsfreeze --unfreeze 2>/dev/null || true
    fi
    for pid in "${STARTED[@]}"; do
        signal CONT "$pid" || true # the daemon may be waiting for it
    done
    [[ -z $DAEMON ]] || stop || result=1
    for pid in "${STARTED[@]}"; do
        end_process "$pid"
    done
    if [[ ${BERTH_TEST_PID:-} == "$$" ]]; then
        for device in $(loops); do
            blockdev --setrw "$device" || result=1 # the flag would outlast the attachment
        done
        drop_mounts_and_loops || result=1
    fi
    if compgen -G "$T/sanitizer.*" >/dev/null; then
        cat "$T"/sanitizer.*
        result=1
    fi
    if grep -sE 'Sanitizer|runtime error:' "$T/log"; then
        result=1
    fi
    if [[ -f $T/log && (-z ${BATS_TEST_COMPLETED:-} || $result != 0) ]]; then
        tail -n 30 "$T/log" | sed 's/^/berthd: /'
    fi
    remove_scratch "$T"
    return "$result"
}

# Removes a folder, with the sealed mount points that Berth has left in it.
remove_scratch() {
    find "$1" -xdev -perm -1000 ! -perm /222 -exec chattr -f -i {} + 2>/dev/null || true
    rm -rf --one-file-system "$1"
}

# ---- Processes

# Runs a command in the background until end_process or teardown. Its id is in $!.
background() {
    "$@" 3>&- &
    STARTED+=($!)
}

# signal NAME PID: fails if it has ended, as its id may be another test's by now. A process is this
# test's if it is this shell's child, or is in the test's own mount namespace.
signal() {
    local status

    status=$(cat "/proc/$2/status" 2>/dev/null) && [[ $status == *$'\nTgid:\t'"$2"$'\n'* ]] || return
    [[ $status == *$'\nPPid:\t'"$BASHPID"$'\n'* || $status == *$'\nPPid:\t'"$$"$'\n'* ]] ||
        [[ ${BERTH_TEST_PID:-} == "$$" && /proc/$2/ns/mnt -ef /proc/$$/ns/mnt ]] || return
    kill "-$1" "$2" 2>/dev/null
}

end_process() {
    local pid others=()

    signal KILL "$1" || true
    wait "$1" 2>/dev/null || true
    for pid in "${STARTED[@]}"; do
        [[ $pid == "$1" ]] || others+=("$pid")
    done
    STARTED=("${others[@]}")
}

has_exited() {
    if grep -qs '^State:.[^ZX]' "/proc/$1/status"; then
        return 1
    fi
}

# Starts a process that keeps a folder busy.
occupy() {
    background env -C "$1" sleep 600
    eventually test "/proc/$!/cwd" -ef "$1"
}

# Starts a process that has a mount at a path of its own, in its own namespace, as a container has.
start_container() {
    mkdir "$T/container"
    background unshare --mount --propagation private \
        sh -c "mount --bind '$1' '$T/container' && exec sleep 600"
    eventually grep -qx sleep "/proc/$!/comm"
}

spawn() {
    berthd "${DAEMON_OPTIONS[@]}" >>"$T/log" 2>&1 3>&- &
    DAEMON=$!
}

# Without jq, which takes longer to start than berthctl takes to finish.
answers() {
    [[ $(berthctl status --json 2>/dev/null) =~ \"synced\":\ *true ]]
}

# Starts berthd, and waits only until it answers.
launch() {
    spawn
    eventually answers
}

# Starts berthd, and waits until all has converged.
start() {
    spawn
    settle
}

stop() {
    local pid=$DAEMON code=0

    DAEMON=
    signal TERM "$pid" || true # if it is dead already, wait says how it died
    eventually has_exited "$pid" || signal KILL "$pid"
    wait "$pid" || code=$?
    ((code == 0)) || fail "berthd exited with $code"
}

crash() {
    signal KILL "$DAEMON"
    wait "$DAEMON" 2>/dev/null || true
    DAEMON=
}

# Does to Berth what a reboot does: no daemon, mount, loop device or run folder; a new boot id.
reboot_machine() {
    crash
    forget_boot
}

forget_boot() {
    drop_mounts_and_loops
    remove_scratch "$T/run"
    cat /proc/sys/kernel/random/uuid >"$T/boot-id"
    [[ $T/boot-id -ef /proc/sys/kernel/random/boot_id ]] ||
        mount --bind "$T/boot-id" /proc/sys/kernel/random/boot_id
}

# ---- Talking to Berth

# Writes berth.conf from standard input.
config() {
    { cat && echo 'node = { name = "n1"; };'; } >"$T/etc/berth.conf"
}

edit_config() {
    sed -i "$1" "$T/etc/berth.conf"
}

settle() {
    berthctl wait --timeout 30s
}

reload() {
    berthctl reload --wait --timeout 30s
}

# Applies standard input, which it keeps as applied.conf.
apply() {
    cat >"$T/applied.conf"
    berthctl apply -f "$T/applied.conf" --wait --timeout 30s
}

apply_without_waiting() {
    cat >"$T/applied.conf"
    berthctl apply -f "$T/applied.conf"
}

delete() {
    berthctl delete "$@" --wait --timeout 30s
}

# folder NAME [KEYS]: a host-path volume for $T/NAME.
folder() {
    echo "{ name = \"$1\"; type = \"host-path\"; params = { path = \"$T/$1\"; }; ${2:-} }"
}

# image NAME [KEYS [SIZE]]: a loop-block volume for $T/NAME.img, which Berth creates.
image() {
    echo "{ name = \"$1\"; type = \"loop-block\"; size = \"${3:-64MiB}\";" \
        "params = { file = \"$T/$1.img\"; create = true; }; ${2:-} }"
}

# given_image NAME [KEYS]: a loop-block volume for $T/NAME.img, which the test creates.
given_image() {
    echo "{ name = \"$1\"; type = \"loop-block\"; params = { file = \"$T/$1.img\"; }; ${2:-} }"
}

# workload NAME MOUNT-KEYS [KEYS]: a workload with one mount, "m", at $T/mnt/NAME.
workload() {
    echo "{ name = \"$1\"; ${3:-} mounts = ( { name = \"m\"; at = \"$T/mnt/$1\"; $2 } ); }"
}

# at NAME: the key that mounts a volume or claim at $T/mnt/NAME.
at() {
    echo "at = \"$T/mnt/$1\";"
}

# field KIND NAME JQ-FILTER
field() {
    berthctl get "$1" "$2" --json | jq -rc ".[0] | $3"
}

# ---- The kernel's view

mounts() {
    awk -v top="$T/" 'index($5, top) == 1 { print $5 }' /proc/self/mountinfo
}

# With the mounts' ids, so that it differs once anything has been mounted again.
mount_table() {
    grep -F " $T/" /proc/self/mountinfo | cut -d " " -f 1-6
}

loops() {
    local file image

    for file in /sys/block/loop*/loop/backing_file; do
        read -r image 2>/dev/null <"$file" || continue # It has been detached meanwhile.
        # That of a read-only mount lies on another.
        [[ $image != /dev/loop* ]] ||
            read -r image 2>/dev/null <"/sys/block/${image#/dev/}/loop/backing_file" || continue
        file=${file#/sys/block/}
        [[ $image != *"$T/"* ]] || echo "/dev/${file%%/*}"
    done
}

# A device that is detached while mounted goes with its last mount. In the other order it might go
# by itself, and its number be another test's by the time it is detached.
drop_mounts_and_loops() {
    local point

    [[ -n $(mounts)$(loops) ]] || return 0
    loops | xargs -r losetup -d
    mounts | tac | while read -r point; do
        umount --lazy "$(printf %b "${point//\\/\\0}")" 2>/dev/null || true # some go by propagation
    done
    eventually is_bare
}

is_bare() {
    equal "$(mounts)$(loops)" ""
}

# Gives the test an empty stand-in for a folder of the machine.
cover() {
    mount -t tmpfs -o mode=755 cover "$1"
}

# mount_reflink_pool: $T/pool becomes a filesystem on which a copy shares its source's blocks.
mount_reflink_pool() {
    truncate -s 4G "$T/pool.img"
    mkfs.xfs -q -m reflink=1 "$T/pool.img"
    mkdir "$T/pool"
    mount -o loop "$T/pool.img" "$T/pool"
}

# The images of loop-block's snapshots in $T/pool.
snapshot_images() {
    compgen -G "$T/pool/.berth-snapshot-*/data" || true
}

capacity() {
    echo $(($(stat -f -c '%b * %S' "$1")))
}

allocated() {
    echo $(($(stat -c '%b * %B' "$1")))
}

# ---- Assertions

fail() {
    echo "$*" >&2
    return 1
}

# not COMMAND...: use this in place of `!`, which never fails a test. A command that cannot be run
# proves nothing, and nor does a grep that cannot read its file.
not() {
    local code=0

    "$@" || code=$?
    case $1:$code in
    *:0) fail "this should have failed: $*" ;;
    *:126 | *:127 | grep:2) fail "this could not be tried: $*" ;;
    esac
}

equal() {
    [[ $1 == "$2" ]] || fail "expected \"$2\", but got \"$1\""
}

# contains TEXT PART...
contains() {
    local part

    for part in "${@:2}"; do
        [[ $1 == *"$part"* ]] || fail "expected \"$part\" in: $1" || return
    done
}

# exits STATUS COMMAND...: keeps all that it prints in $output.
exits() {
    local code=0

    output=$("${@:2}" 2>&1) || code=$?
    ((code == $1)) || fail "${*:2}: exited with $code, not $1: $output"
}

# says PART...: the last command of `exits` printed them all.
says() {
    contains "$output" "$@"
}

# Repeats a command until it succeeds, for up to 20 s.
eventually() {
    local deadline=$((SECONDS + 20)) pauses=(0.01 0.02 0.03 0.05 0.05 0.05 0.1 0.1 0.1 0.1 0.1) tries=0

    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then
            "$@" || fail "this never came true: $*"
            return
        fi
        # A long wait leaves the processor to the other tests.
        sleep "${pauses[tries++]:-0.2}"
    done
}

# is KIND NAME JQ-FILTER VALUE
is() {
    equal "$(field "$1" "$2" "$3")" "$4"
}

# reports PART...: `berthctl status` shows them all.
reports() {
    contains "$(berthctl status 2>&1)" "$@"
}

# waits_in_vain PART...: a wait times out, and gives them all as its cause.
waits_in_vain() {
    exits 1 berthctl wait --timeout 10ms && says "$@"
}

# has_event TYPE NAME
has_event() {
    local events

    # This status tells `not` that there was no answer.
    events=$(berthctl events --json) || return 126
    jq -se --arg type "$1" --arg name "$2" 'flatten | any(.type == $type and .name == $name)' \
        <<<"$events" >/dev/null
}

holds() {
    local text

    text=$(cat "$1") && equal "$text" "$2"
}

mounted() {
    equal "$(mounts | grep -cxF "$T/$1")" 1
}

unmounted() {
    equal "$(mounts | grep -cxF "$T/$1")" 0
}

is_empty() {
    [[ -d $1 ]] && equal "$(ls -A "$1")" ""
}

refuses_writes() {
    exits 1 touch "$1/probe" && says "Read-only file system"
}

nothing_left() {
    is_bare && equal "$(find "$T/mnt" "$T"/run/{workloads,volumes}/* 2>/dev/null)" ""
}

# grows_online FS MEBIBYTES: a claim doubles while a process writes to it.
grows_online() {
    local table before

    config <<END
classes = ( { name = "c"; type = "loop-block"; fs = "$1"; } );
claims = ( { name = "db"; class = "c"; size = "$2MiB"; $(at db) } );
END
    start
    table=$(mount_table)
    before=$(capacity mnt/db)
    background bash -c 'exec 4>>mnt/db/rows
        until [ -e enough ]; do echo row >&4 && sync mnt/db/rows && sleep 0.01 || exit; done
        touch finished' 2>writer-errors
    eventually test -s mnt/db/rows
    edit_config "s/$2MiB/$(($2 * 2))MiB/"
    reload
    touch enough
    eventually test -e finished
    holds writer-errors ""
    equal "$(mount_table)" "$table"
    is claim db '[.size, .actual_size]' "[$(($2 * 2 * MiB)),$(($2 * 2 * MiB))]"
    (($(capacity mnt/db) > before * 18 / 10))
    fallocate -l "$(($2 + 1))MiB" mnt/db/more-than-before
}
