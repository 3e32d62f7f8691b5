#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The csi driver with a plugin that fails, hangs, dies or is down.

source "$BATS_TEST_DIRNAME/driver.bash"

CHANGES=(CreateVolume ControllerPublishVolume NodeStageVolume NodePublishVolume ControllerExpandVolume
    NodeExpandVolume ControllerModifyVolume CreateSnapshot DeleteSnapshot NodeUnpublishVolume
    NodeUnstageVolume ControllerUnpublishVolume DeleteVolume)
LOOKS=(GetPluginCapabilities ControllerGetCapabilities NodeGetCapabilities NodeGetInfo ListVolumes)

revive() {
    has_exited "$MOCK" || return 0
    end_process "$MOCK"
    start_mock
}

# Waits until all has converged. Meanwhile it restarts the plugin, and skips each back-off.
converge() {
    local deadline=$((SECONDS + 90))

    until berthctl wait --timeout 100ms >waited 2>&1; do
        ((SECONDS < deadline)) || fail "$(cat waited)" || return
        revive
        berthctl retry >/dev/null
    done
}

# lives_through FAULT METHOD...: each of these calls goes wrong once in a volume's life.
lives_through() {
    local method

    for method in "${@:2}"; do
        echo "$1" >"plugin/faults/$method"
    done
    claim db | apply_without_waiting
    converge
    echo text >mnt/db/file
    claim db 'size = "24MiB"; params = { mutable_parameters = { iops = 9; }; };' | apply_without_waiting
    converge
    equal "$(stored db .mutable.iops) $(stat -c %s plugin/volumes/id.????????????)" "9 $((24 * MiB))"

    # The driver does not know what the failed call has left, and must still delete it.
    exits 1 berthctl snapshot db --name lost
    says "$T/plugin/csi.sock" CreateSnapshot
    converge
    is_empty plugin/snapshots
    holds mnt/db/file text
    berthctl delete claim db
    converge
    is_empty plugin/faults
    nothing_leaked
}

sweeps() {
    start_mock
    { class "" "claim_params = { mutable_parameters = true; };" &&
        echo "drivers = ( { name = \"csi\"; settings = { call_timeout = \"${TIMEOUT:-1m}\"; }; } );"; } | config
    BERTH_DEBUG=1 start
    lives_through "$@"
}

@test "each call fails in turn, before and after it has had its effect" {
    sweeps fail "${CHANGES[@]}" "${LOOKS[@]}"
    lives_through fail-after "${CHANGES[@]}"
}

@test "the plugin dies at each call in turn" {
    sweeps die-after "${CHANGES[@]}"
}

# bats test_tags=long
@test "the plugin dies at each call in turn, before it has had its effect" {
    sweeps die "${CHANGES[@]}" "${LOOKS[@]}"
}

@test "a call passes its deadline" {
    TIMEOUT=3s sweeps hang-after CreateSnapshot
}

# bats test_tags=long
@test "each call passes its deadline in turn, before and after it has had its effect" {
    TIMEOUT=3s sweeps hang-after "${CHANGES[@]}"
    lives_through hang "${CHANGES[@]}" "${LOOKS[@]}"
}

@test "what an uncertain call may have done is undone when its claim goes" {
    local method

    serve
    for method in CreateVolume ControllerPublishVolume NodeStageVolume NodePublishVolume; do
        echo "fail-after always" >"plugin/faults/$method"
        claim db | apply_without_waiting
        eventually reports "answered $method with INTERNAL: injected fault"
        unmounted mnt/db
        berthctl delete claim db
        rm "plugin/faults/$method"
        converge
        nothing_leaked
    done
}

@test "a refusal leaves nothing to undo, and a node that the plugin has lost is not taken for detached" {
    serve
    claim db 'size = "1TiB";' | apply_without_waiting
    eventually reports "RESOURCE_EXHAUSTED: the cellar is full"
    delete claim db
    not grep -q DeleteVolume plugin/calls

    echo ABORTED >plugin/faults/NodeStageVolume
    claim db | apply
    not grep -q ABORTED log
    echo "NOT_FOUND always" >plugin/faults/ControllerUnpublishVolume
    berthctl delete claim db
    eventually reports "answered ControllerUnpublishVolume with NOT_FOUND"
    rm plugin/faults/*
    converge
    nothing_leaked
}

@test "a volume that is abnormal or gone is reported, and can still be removed" {
    local device

    serve
    claim db | apply
    echo "a fan has failed" >plugin/abnormal
    eventually reports "degraded: the CSI plugin at $T/plugin/csi.sock finds it abnormal: a fan has failed"
    rm plugin/abnormal plugin/volumes/*.json
    eventually reports "missing: the CSI plugin at $T/plugin/csi.sock no longer has volume"
    device=$(loops)
    delete claim db
    losetup -d "$device"
    eventually nothing_left
    is_empty run/volumes
}

@test "with the plugin down, mounts stay, other drivers go on, and status names the socket" {
    local table

    serve
    claim db | apply
    echo text >mnt/db/file
    table=$(mount_table)
    end_process "$MOCK"
    eventually reports n1-db "degraded: the CSI plugin at $T/plugin/csi.sock does not answer"
    crash
    launch
    equal "$(mount_table)" "$table"
    echo more >>mnt/db/file
    is volume n1-db .usage.capacity "$(capacity mnt/db)"

    claim new | apply_without_waiting
    eventually reports "the CSI plugin at $T/plugin/csi.sock cannot be reached"
    echo "volumes = ( $(image disk "$(at disk)") );" | apply
    mounted mnt/disk

    start_mock
    converge
    mounted mnt/new
    is volume n1-db .health healthy

    # One that hangs is no worse.
    signal STOP "$MOCK"
    eventually reports "degraded: the CSI plugin at $T/plugin/csi.sock does not answer"
    signal CONT "$MOCK"
    delete claim db new
    delete volume disk
    nothing_leaked
}
