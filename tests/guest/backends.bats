#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# lvm, host-path's quota and smb, against the real tools. One boot runs all of backends-cases.sh.
# With BERTH_THOROUGH=1 they take the whole conformance test, which needs GUEST_SECONDS=7200.

load boot

setup_file() {
    boot backends-cases.sh
}

@test "lvm: thick volumes are made, grown, recycled and deleted, and show no earlier data" {
    passed lvm_thick
}

# bats test_tags=long
@test "lvm: a later thick volume takes two runs of lvm, and still heeds what the group has" {
    passed lvm_unlisted
}

@test "lvm: a thin volume has snapshots, clones and a restore, also after a reboot" {
    passed lvm_thin
}

# bats test_tags=long
@test "lvm: a thin pool that is full, or does not zero, is named" {
    passed lvm_full_pool
}

# bats test_tags=long
@test "lvm: a thin pool whose metadata is full is named, and gives no new volume" {
    passed lvm_full_metadata
}

@test "lvm: what is not Berth's is left alone, and a group is not used beside its disk" {
    passed lvm_spares_others
}

# bats test_tags=long
@test "lvm: it works with udev too" {
    passed lvm_with_udev
}

# bats test_tags=long
@test "lvm: the driver passes the conformance test" {
    passed lvm_conformance
}

@test "quota: on XFS the size holds and grows, and the admin's projects are spared" {
    passed quota_on_xfs
}

# bats test_tags=long
@test "quota: on ext4 a folder is adopted with its files, and root is exempt" {
    passed quota_on_ext4
}

# bats test_tags=long
@test "quota: the driver passes the conformance test" {
    passed quota_conformance
}

@test "smb: shares mount, and the password is in no argument, mount table or log" {
    passed smb_mounts
}

@test "smb: errors name the cause" {
    passed smb_errors
}

@test "smb: a class provisions, restores and deletes folders" {
    passed smb_classes
}

# bats test_tags=long
@test "smb: a server that dies stalls only its volumes, which recover with it" {
    passed smb_outage
}

# bats test_tags=long
@test "smb: the driver passes the conformance test" {
    passed smb_conformance
}
