#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What needs a kernel of its own. One boot runs all of inside.sh; each test reads one result.

setup_file() {
    command -v qemu-system-x86_64 >/dev/null || return 0
    local top
    top=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
    printf 'BERTH_PREFIX=%q BERTH_BUILD=%q exec bash %q\n' "${BERTH_PREFIX:-}" "${BERTH_BUILD:-}" \
        "$top/tests/guest/inside.sh" >"$BATS_FILE_TMPDIR/script"
    "$top/tests/guest/run" "$BATS_FILE_TMPDIR/script" >"$BATS_FILE_TMPDIR/log" 2>&1 3>&- || true
}

passed() {
    [[ -f $BATS_FILE_TMPDIR/log ]] || skip "there is no qemu-system-x86_64"
    cat "$BATS_FILE_TMPDIR/log"
    grep -qx "passed: $1" "$BATS_FILE_TMPDIR/log"
}

@test "ext4 doubles under a writer" {
    passed ext4_grows
}

@test "the block driver knows a SCSI disk by its WWID" {
    passed scsi_disk_is_known
}
