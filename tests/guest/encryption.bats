#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# dm-crypt and SELinux, which belong to the whole machine. One boot runs all of encryption-cases.sh.

load boot

setup_file() {
    cc -D_GNU_SOURCE -shared -fPIC -o "$BATS_FILE_TMPDIR/trap.so" "$GUESTS/../crash/trap.c"
    boot encryption-cases.sh "$BATS_FILE_TMPDIR/trap.so" "${BERTH_STRIDE:-}"
}

@test "an image hides its data, grows without its key, refuses a wrong one, and opens with cryptsetup" {
    passed an_image_keeps_its_secret
}

@test "snapshots, clones, archives and moves work across a change of key" {
    passed copies_and_moves
}

# bats test_tags=long
@test "a device in block mode is imported, moved, grown, held and recycled" {
    passed a_device_in_block_mode
}

@test "a disk that cryptsetup has made is mounted, is not shared, and is formatted without its key" {
    passed a_disk_that_cryptsetup_made
}

# bats test_tags=long
@test "an encrypted thin volume has frozen snapshots, and grows" {
    passed thin_volumes
}

# bats test_tags=long
@test "an encrypted LUN grows, and is left with no mapping" {
    passed a_lun
}

# bats test_tags=long
@test "a thick volume in block mode grows and moves to a thin pool, where it is cloned and restored" {
    passed logical_volumes_in_block_mode
}

# bats test_tags=long
@test "a disk and a LUN hide their data in block mode" {
    passed disks_in_block_mode
}

# bats test_tags=long
@test "a header is mended from its second copy, and with both damaged nothing is written" {
    passed a_damaged_header
}

# bats test_tags=long
@test "berth-crypt dumps no core, and berthd's has no key" {
    passed crashes_leave_no_key
}

# bats test_tags=long
@test "a kill during the first format leaves a volume that its key opens" {
    passed kills_during_the_first_format
}

# bats test_tags=long
@test "a mapping that was left without a table is replaced" {
    passed a_mapping_without_a_table
}

@test "a context labels every file, and a volume that cannot have it is not mounted" {
    passed contexts_and_idmaps
}
