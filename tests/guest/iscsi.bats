#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The iscsi driver. One boot runs all of iscsi-inside.sh; each test reads one result.
# Debian packages: open-iscsi multipath-tools udev iproute2

setup_file() {
    command -v qemu-system-x86_64 >/dev/null || return 0
    printf 'BERTH_PREFIX=%q BERTH_BUILD=%q exec bash %q\n' "${BERTH_PREFIX:-}" "${BERTH_BUILD:-}" \
        "$BATS_TEST_DIRNAME/iscsi-inside.sh" >"$BATS_FILE_TMPDIR/script"
    GUEST_SECONDS=900 "$BATS_TEST_DIRNAME/run" "$BATS_FILE_TMPDIR/script" \
        >"$BATS_FILE_TMPDIR/log" 2>&1 3>&- || true
}

passed() {
    [[ -f $BATS_FILE_TMPDIR/log ]] || skip "there is no qemu-system-x86_64"
    cat "$BATS_FILE_TMPDIR/log"
    grep -qx "passed: $1" "$BATS_FILE_TMPDIR/log"
}

@test "bad params, and two volumes on one LUN, are configuration errors" {
    passed bad_params
}

@test "a stopped iscsid is named" {
    passed no_iscsid
}

@test "a LUN grows while mounted; its data is on the server, and comes back read-only" {
    passed data_and_growth
}

@test "two LUNs share a session, which ends with the last, across restarts" {
    passed two_luns
}

@test "block mode works over IPv6, and another disk at the LUN is refused" {
    passed block_mode_and_another_disk
}

@test "an unreachable portal, a missing target and a missing LUN are named, and leave nothing" {
    passed named_errors
}

@test "a lost target is reported, and its volume can be released" {
    passed lost_target
}

@test "CHAP and mutual CHAP check their secrets, which appear nowhere" {
    passed secrets
}

@test "an admin's node record and session are left as they were" {
    passed others_are_left_alone
}

@test "the driver passes berthctl driver test" {
    passed conformance
}

@test "two portals give a multipath map, which grows and outlives a path" {
    passed two_paths
}
