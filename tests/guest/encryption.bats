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
