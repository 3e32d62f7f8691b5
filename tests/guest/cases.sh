# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of boot.bash.

source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

BERTH_TEST_PID=$$ # the whole guest is the tests' own
BERTH_SCRATCH=/scratch
mkdir "$BERTH_SCRATCH"
mount -t tmpfs scratch "$BERTH_SCRATCH"

# run_cases FUNCTION...: runs each as a system test.
run_cases() {
    local name

    for name in ${BERTH_CASES:-$@}; do
        (
            set -eE
            trap 'echo "failed: line $LINENO: $BASH_COMMAND" >&2' ERR
            setup
            trap teardown EXIT
            "$name"
            [[ -z $DAEMON ]] || stop
            : >"$T/log"
            echo "passed: $name"
        )
        echo "$name ended at $SECONDS s"
    done
}
