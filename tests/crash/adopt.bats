#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The daemon killed at every point of an adoption, which must never unmount the live mount.

source "$BATS_TEST_DIRNAME/trap.bash"

# As survive, but the rest of the node cannot converge until the command has succeeded.
adopt_through_a_crash() {
    echo "${POINT_NAME:-$POINT}" >"$T/trap"
    berthctl adopt live >answer 2>&1 || true
    if has_sprung; then
        SPRUNG=true
        wait "$DAEMON" 2>/dev/null || true
        launch
    fi
    : >"$T/trap"
    berthctl adopt live
}

# adoption: $SOURCE is mounted by hand, and then declared with $KEYS.
adoption() {
    local before

    mkdir -p mnt/live
    mount "${SOURCE[@]}" mnt/live
    echo "$POINT" >mnt/live/marker
    before=$(findmnt -no ID mnt/live)
    apply_without_waiting <<<"volumes = ( { name = \"live\"; $KEYS $(at live) } );"
    eventually reports "berthctl adopt"
    adopt_through_a_crash
    equal "$(findmnt -no ID mnt/live)" "$before"
    holds run/volumes/live/marker "$POINT"
    delete volume live
    equal "$(mounts)" ""
}

@test "killed at every point of adopting a tmpfs" {
    SOURCE=(-t tmpfs tmpfs)
    KEYS='type = "mount"; params = { source = "tmpfs"; fstype = "tmpfs"; };'
    start
    sweep adoption
    died_at move_mount
}

@test "killed at every point of adopting a disk" {
    mkfs.ext4 -q disk.img 16M
    SOURCE=("$(losetup --find --show disk.img)")
    KEYS="type = \"block\"; params = { device = \"${SOURCE[0]}\"; };"
    start
    sweep adoption
    died_at
}
