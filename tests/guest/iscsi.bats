#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The iscsi driver. One boot runs all of iscsi-cases.sh; each test reads one result.
# Debian packages: open-iscsi multipath-tools udev iproute2

load boot

setup_file() {
    boot iscsi-cases.sh
}

@test "iscsi: bad params, and two volumes on one LUN, are configuration errors" {
    passed bad_params
}

@test "iscsi: a stopped iscsid is named" {
    passed no_iscsid
}

@test "iscsi: a LUN grows while mounted; its data is on the server, and comes back read-only" {
    passed data_and_growth
}

# bats test_tags=long
@test "iscsi: the manual page's example works, and a disk that is removed is reported" {
    passed manual_example
}

@test "iscsi: two LUNs share a session, which ends with the last, across restarts" {
    passed two_luns
}

@test "iscsi: block mode works over IPv6 and read-only, and another disk at the LUN is refused" {
    passed block_mode_and_another_disk
}

@test "iscsi: an unreachable portal, a missing host, target and LUN are named, and leave nothing" {
    passed named_errors
}

@test "iscsi: a lost target is reported, and its volume can be released" {
    passed lost_target
}

@test "iscsi: CHAP and mutual CHAP check their secrets, which appear nowhere" {
    passed secrets
}

@test "iscsi: an admin's node record and session are left as they were" {
    passed others_are_left_alone
}

@test "iscsi: a record in a folder that open-iscsi does not read is left alone" {
    passed stale_records_are_ignored
}

# bats test_tags=long
@test "iscsi: a login succeeds although iscsid 2.1.10 never answers" {
    passed unanswered_login
}

@test "iscsi: a session stays under another's mount, whose LUN is refused" {
    passed others_mounts_are_safe
}

# bats test_tags=long
@test "iscsi: the driver passes berthctl driver test" {
    passed conformance
}

@test "iscsi: two portals give a multipath map, which grows and outlives a path" {
    passed two_paths
}
