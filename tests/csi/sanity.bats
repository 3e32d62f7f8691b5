#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The 63 behaviours that csi-sanity expects of berth-csi, as sanity.py checks them.

source "$BATS_TEST_DIRNAME/csi.bash"

# is_sane ARGUMENTS: those of run_all. The pools are far smaller than the volumes.
is_sane() {
    mkdir state folders
    mount -t tmpfs -o size=1g state state
    serve
    csi <<<"import sanity; equal(sanity.run_all($1), 63)"
    stop_plugin
    equal "$(berthctl get all --json | jq -c '[.claims, .volumes, .snapshots, .workloads]')" "[[],[],[],[]]"
    equal "$(mounts)$(loops)$(ls -A mnt)" "$T/state"
}

@test "filesystems of the default class behave as csi-sanity expects" {
    is_sane ""
}

@test "so do devices" {
    is_sane '"block"'
}

# bats test_tags=long
@test "so do folders" {
    is_sane '**{"class": "folders"}'
}
