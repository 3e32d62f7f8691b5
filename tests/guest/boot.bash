# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# bats is too slow under emulation, so one boot runs a script of cases, and each test reads a result.

GUESTS=$(cd "${BASH_SOURCE[0]%/*}" && pwd)

# The cases of this file's tests that do not have the tag `long`.
brief_cases() {
    awk '/^# bats test_tags=long/ { long = 1 } $1 == "passed" && !long { print $2 } /^}/ { long = 0 }' \
        "$BATS_TEST_FILENAME" | xargs
}

# guest_script CASES [ARGUMENT...]: what a guest runs. With BERTH_CASES set, it runs only those cases.
guest_script() {
    printf 'BERTH_PREFIX=%q BERTH_BUILD=%q BERTH_CASES=%q BERTH_THOROUGH=%q exec bash' "${BERTH_PREFIX:-}" \
        "${BERTH_BUILD:-}" "${BERTH_CASES:-}" "${BERTH_THOROUGH:-}"
    printf ' %q' "$GUESTS/$1" "${@:2}"
}

# boot CASES [ARGUMENT...]
boot() {
    command -v qemu-system-x86_64 >/dev/null || return 0
    if [[ -n ${BERTH_BRIEF:-} ]] && grep -q '^# bats test_tags=long' "$BATS_TEST_FILENAME"; then
        BERTH_CASES=${BERTH_CASES:-$(brief_cases)}
    fi
    guest_script "$@" >"$BATS_FILE_TMPDIR/script"
    GUEST_SECONDS=${GUEST_SECONDS:-900} "$GUESTS/run" "$BATS_FILE_TMPDIR/script" >"$BATS_FILE_TMPDIR/log" 2>&1 3>&- ||
        true
}

passed() {
    [[ -f $BATS_FILE_TMPDIR/log ]] || skip "there is no qemu-system-x86_64"
    grep -qxF "passed: $1" "$BATS_FILE_TMPDIR/log" && return
    cat "$BATS_FILE_TMPDIR/log"
    echo "$1 did not pass"
    return 1
}
