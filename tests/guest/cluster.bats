#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Two guests on one wire, with a real target and etcd, each run their side of cluster-cases.sh.
# Debian packages: etcd-server iproute2

load boot

# start_node NAME on|off LAST-BYTE: "on" makes the wire.
start_node() {
    guest_script cluster-cases.sh "$1" >"$1.script"
    (
        GUEST_SECONDS=900 "$BATS_TEST_DIRNAME/run" "$1.script" -pidfile "$1.pid" \
            -virtfs local,path=shared,mount_tag=shared,security_model=none \
            -netdev "stream,id=n,server=$2,addr.type=unix,addr.path=wire" \
            -device "virtio-net-pci,netdev=n,romfile=,mac=52:54:00:00:00:$3" || true
        touch shared/ended
    ) >"$1.log" 2>&1 3>&- &
}

# Fails if a guest ends first.
await() {
    until [[ -e $1 || -e shared/ended ]]; do
        sleep 0.1
    done
    [[ -e $1 ]]
}

setup_file() {
    local guests=()

    command -v qemu-system-x86_64 >/dev/null || return 0
    cd "$BATS_FILE_TMPDIR" || return
    mkdir shared
    start_node new on 01
    guests+=($!)
    await wire || true
    start_node old off 02
    guests+=($!)
    if await shared/joined; then
        kill -STOP "$(<old.pid)"
        touch shared/frozen
        await shared/moved || true
        kill -CONT "$(<old.pid)"
        touch shared/thawed
    fi
    wait "${guests[@]}"
    tail -n +1 old.log new.log >log
}

@test "cluster: when the holder and controller freezes, the next node writes within 30 s" {
    passed takes_over
    sed -n 's/^the new node wrote/# &/p' "$BATS_FILE_TMPDIR/log" >&3
}

@test "cluster: when the old node wakes, its writes fail, and it lets go" {
    passed old_writes_fail
}

@test "cluster: the filesystem checks clean, with every row that was acknowledged" {
    passed checks_clean
}

@test "cluster: the old node can have the volume again, and keeps it when berthd restarts" {
    passed moves_back
    passed old
    passed new
}
