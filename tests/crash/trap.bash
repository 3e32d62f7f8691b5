# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Kills berthd at each point of a change in turn, by way of trap.c.

source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

setup_file() {
    cc -D_GNU_SOURCE -shared -fPIC -o "$BATS_FILE_TMPDIR/trap.so" "$TOP/tests/crash/trap.c"
}

spawn() {
    LD_PRELOAD=$BATS_FILE_TMPDIR/trap.so BERTH_TRAP=$T/trap \
        berthd "${DAEMON_OPTIONS[@]}" >>"$T/log" 2>&1 3>&- &
    DAEMON=$!
}

has_sprung() {
    [[ ! -s $T/trap ]]
}

# survive COMMAND...: berthd dies at point $POINT of what the berthctl command sets off, if it has
# that many, and is started again after $AFTERMATH. Only a command that got no answer is repeated.
survive() {
    local code=0 deadline=$((SECONDS + 30))

    echo "${POINT_NAME:-$POINT}" >"$T/trap"
    berthctl "$@" >"$T/answer" 2>&1 || code=$?
    until has_sprung || berthctl wait --timeout 30ms 2>"$T/waiting"; do
        ((SECONDS < deadline)) || fail "point $POINT of $*: $(<"$T/waiting")"
    done
    if has_sprung; then
        SPRUNG=true
        wait "$DAEMON" 2>/dev/null || true
        ${AFTERMATH:-}
        start
        ((code != 3)) || berthctl "$@" --wait --timeout 30s >"$T/answer"
    fi
    : >"$T/trap"
    ((code == 0 || code == 3)) || fail "point $POINT of $*: $(<"$T/answer")"
}

# sweep FUNCTION: calls it with POINT from 1 up, until berthd has lived through all of it.
# With $STRIDE, it takes only one point in so many.
sweep() {
    SWEPT=$1
    SPRUNG=true
    for ((POINT = 1 + RANDOM % ${STRIDE:-1}; ; POINT += ${STRIDE:-1})); do
        $SPRUNG || break
        SPRUNG=false
        "$1"
    done
    echo "# $(wc -l <"$T/trap.sprung") crashes" >&3
}

# died_at POINT...: berthd has died at each of these. The number of points varies a little from round
# to round, so a sweep can step over one, which then gets a round of its own.
died_at() {
    local point

    for point in before-commit after-commit "$@"; do
        if ! grep -qxF "$point" "$T/trap.sprung"; then
            POINT=$((POINT + 1))
            POINT_NAME=$point "$SWEPT"
        fi
        grep -qxF "$point" "$T/trap.sprung" || fail "berthd never died at $point" || return
    done
}

# One claim of class "c" is made, unmounted, mounted again and deleted. Takes $LOOPS loop devices.
whole_life() {
    survive apply -f both.conf
    equal "$(stat -c %u:%a mnt/w) $(ls -A mnt/w)" "7:751 "
    echo "$POINT" >mnt/w/marker
    survive delete workload w
    nothing_left
    survive apply -f both.conf
    holds mnt/w/marker "$POINT"
    equal "$(mounts | wc -l) $(loops | wc -l)" "$((1 + LOOPS)) $LOOPS"
    survive delete -f both.conf
    nothing_left
}

# start_with_class KEYS
start_with_class() {
    config <<<"classes = ( { name = \"c\"; size = \"8MiB\"; root_uid = 7; root_mode = \"0751\"; $1 } );"
    echo "claims = ( { name = \"db\"; class = \"c\"; } );" \
        "workloads = ( $(workload w 'claim = "db";') );" >both.conf
    start
}

pool_holds() {
    equal "$(ls -A state/pools/*)" "$1"
}
