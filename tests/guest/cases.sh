# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of boot.bash.

source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

BERTH_TEST_PID=$$ # the whole guest is the tests' own
BERTH_SCRATCH=/scratch
mkdir "$BERTH_SCRATCH"
mount -t tmpfs scratch "$BERTH_SCRATCH"

# The harness's limits are too tight for an emulated processor on a busy machine, and its polling
# would leave that processor no time to work.
PATIENCE=120

eventually() {
    local deadline=$((SECONDS + PATIENCE))

    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { "$@" || fail "this never came true: $*"; return; }
        sleep 0.2
    done
}

settle() {
    berthctl wait --timeout "${PATIENCE}s"
}

reload() {
    berthctl reload --wait --timeout "${PATIENCE}s"
}

apply() {
    cat >"$T/applied.conf"
    berthctl apply -f "$T/applied.conf" --wait --timeout "${PATIENCE}s"
}

delete() {
    berthctl delete "$@" --wait --timeout "${PATIENCE}s"
}

# driver_file NAME
driver_file() {
    echo "${DRIVER_OPTIONS[1]:-$BERTH_PREFIX/lib/berth/drivers}/$1.so"
}

# example DRIVER: the configuration in its manual page.
example() {
    sed -n '/^volumes = ($/,/^```$/p' "$TOP/drivers/$1/berth-$1.7.scd" | sed '/^```$/,$d'
}

blame_case() {
    ((BASH_SUBSHELL > CASE_DEPTH)) || echo "failed in ${FUNCNAME[*]:1}, at lines ${BASH_LINENO[*]}" >&2
}

# run_cases FUNCTION...: runs each as a system test.
run_cases() {
    local name

    for name; do
        [[ -z ${BERTH_CASES:-} || " $BERTH_CASES " == *" $name "* ]] || continue
        (
            set -eE
            CASE_DEPTH=$BASH_SUBSHELL
            trap blame_case ERR
            setup
            trap teardown EXIT
            "$name"
            [[ -z $DAEMON ]] || stop
            : >"$T/log"
            echo "passed: $name"
        )
        while umount /proc/sys/kernel/random/boot_id 2>/dev/null; do :; done # see reboot_machine
        echo "$name ended at $SECONDS s"
    done
}
