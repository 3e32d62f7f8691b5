#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The iscsi driver's fence, between two initiators. One boot runs all of fence-cases.sh.
# Debian packages: sg3-utils

load boot

setup_file() {
    boot fence-cases.sh
}

@test "fence: the later grant writes, and the earlier is shut out, also after a close" {
    passed later_grant_wins
}

@test "fence: of two that race the later wins, and the other's key goes" {
    passed races
}

@test "fence: another's reservation, and a target without reservations, are named" {
    passed refusals
}

@test "fence: a LUN that has left its cluster is refused until it is cleared as the manual says" {
    passed leaving_the_cluster
}

@test "fence: it outlasts a restart of the target" {
    passed target_restart
}

@test "fence: every path is registered or unused" {
    passed two_paths
}
