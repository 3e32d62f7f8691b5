#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A guest with its state on a virtual disk loses its power, twice, in the middle of a churn.

here=$BATS_TEST_DIRNAME

# boot [LINE]: runs power.sh; kills the emulator as soon as that line is in the guest's diary.
boot() {
    local out=$BATS_TEST_TMPDIR guest

    printf 'BERTH_PREFIX=%q BERTH_BUILD=%q exec bash %q %q' "${BERTH_PREFIX:-}" "${BERTH_BUILD:-}" \
        "$here/power.sh" "${1:-}" >"$out/command"
    GUEST_OUT=$out "$here/../guest/run" "$out/command" -pidfile "$out/pid" \
        -drive "file=$out/disk.img,format=raw,if=virtio" >"$out/output" 2>&1 3>&- &
    guest=$!
    if (($# > 0)); then
        until grep -qsxF "$1" "$out/diary" || ! kill -0 "$guest"; do
            sleep 0.01
        done
        xargs kill -KILL <"$out/pid" || true # the guest may have failed, and ended
    fi
    wait "$guest" || true
    cat "$out/output"
    grep -qxF "${1:-verified}" "$out/diary"
}

# bats test_tags=long
@test "what was acknowledged outlasts a power cut, and what was under way is finished" {
    command -v qemu-system-x86_64 >/dev/null || skip "there is no qemu-system-x86_64"
    PATH=$PATH:/usr/sbin
    truncate -s 256M "$BATS_TEST_TMPDIR/disk.img"
    mkfs.ext4 -q "$BATS_TEST_TMPDIR/disk.img"
    boot "applied c3"
    boot "deleted c2"
    boot
    cat "$BATS_TEST_TMPDIR/diary"
}
