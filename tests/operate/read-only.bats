#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Read-only mounts of a writable block volume, which show a loop device on top of its device.

source "$BATS_TEST_DIRNAME/../crash/trap.bash"

declare_claim() {
    echo "claims = ( { name = \"raw\"; mode = \"block\"; size = \"$1MiB\"; } );"
}

# readers NAME...
readers() {
    local name list=()

    for name; do
        list+=("$(workload "$name" 'claim = "raw"; read_only = true;')")
    done
    (IFS=, && echo "workloads = ( ${list[*]} );")
}

# The claim "raw", with a line in it, and its writer at mnt/w.
start_with_writer() {
    config </dev/null
    start
    { declare_claim 8 && echo "workloads = ( $(workload w 'claim = "raw";') );"; } | apply
    echo monday | dd of=mnt/w conv=fsync status=none
}

only_reads() {
    exits 1 dd if=/dev/zero of="$1" count=1 conv=fsync && says "not permitted" &&
        equal "$(head -n 1 "$1")" "$2"
}

node_of() {
    echo "/dev/loop$((16#$(stat -c %T "$1")))"
}

@test "readers share one device, which takes no writes, shows the writer's, and grows" {
    start_with_writer
    readers a b | apply
    only_reads mnt/a monday
    equal "$(loops | wc -l) $(node_of mnt/a)" "2 $(node_of mnt/b)"
    blockdev --setrw mnt/a
    only_reads mnt/a monday
    echo tuesday >mnt/w
    only_reads mnt/b tuesday
    declare_claim 16 | apply
    equal "$(blockdev --getsize64 mnt/a)" $((16 * MiB))
    is volume n1-raw .health healthy

    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    berthctl remount n1-raw
    settle
    only_reads mnt/a tuesday

    apply <<<"workloads = ( $(workload a 'claim = "raw";') );"
    echo friday >mnt/a
    only_reads mnt/b friday
    reboot_machine
    start
    only_reads mnt/b friday
    delete workload a b w
    nothing_left
}

@test "a reader's device has the sectors of the disk, which stays writable for others" {
    truncate -s 8M disk.img
    disk=$(losetup --find --show --sector-size 4096 disk.img)
    config <<END
volumes = ( { name = "v"; type = "block"; mode = "block"; params = { device = "$disk"; }; } );
workloads = ( $(workload a 'volume = "v"; read_only = true;') );
END
    start
    equal "$(blockdev --getss --getro mnt/a "$disk" | xargs)" "4096 1 4096 0"
    config </dev/null
    reload
    equal "$(mounts)$(loops)" "$disk"
}

@test "whatever holds a reader's device holds the volume, but the device itself does not" {
    start_with_writer
    readers a | apply
    device=$(node_of mnt/a)
    touch container
    background unshare --mount --propagation private sh -c "mount --bind mnt/a container && exec sleep 600"
    container=$!
    eventually grep -qx sleep "/proc/$container/comm"
    delete workload a
    exits 1 berthctl remount n1-raw
    says "a mount at $T/container in the namespace of process $container"

    background sh -c "exec sleep 600 <$device"
    reader=$!
    eventually grep -qx sleep "/proc/$reader/comm"
    berthctl delete workload w
    eventually reports "its read-only device $device is still in use" "$T/container"
    end_process "$container"
    berthctl retry
    eventually reports "$device is still in use, held by process $reader"
    only_reads "$device" monday

    # It is wanted again before it could go.
    readers a | apply
    only_reads mnt/a monday
    equal "$(node_of mnt/a)" "$device"
    end_process "$reader"
    berthctl remount n1-raw
    delete workload a
    delete claim raw
    nothing_left
}

# A check of the mounts replaces it at once, if that comes before a check of health.
has_noticed() {
    reports "$T/mnt/a has lost its read-only device" || grep -q "had lost its read-only device" log
}

@test "a reader's device that someone detaches is reported, and replaced at a restart" {
    start_with_writer
    readers a | apply
    losetup --detach "$(node_of mnt/a)"
    eventually has_noticed
    stop
    start
    only_reads mnt/a monday
    eventually is volume n1-raw .health healthy
    delete workload a w
    nothing_left
}

reader_life() {
    survive apply -f reader.conf
    only_reads mnt/a monday
    equal "$(mounts | wc -l) $(loops | wc -l)" "1 2"
    survive delete workload a
    nothing_left
}

# bats test_tags=long
@test "killed at every point in the life of a reader" {
    start_with_writer
    delete workload w
    readers a >reader.conf
    sweep reader_life
    died_at loop-attach move_mount umount2 loop-detach
}

abandoned_reader() {
    echo "$POINT" >"$T/trap"
    berthctl reload >answer 2>&1 || true
    eventually has_died_or_settled
    end_process "$DAEMON"
    if has_sprung; then
        SPRUNG=true
    fi
    : >"$T/trap"
    declare_claim 8 | config
    start
    nothing_left
    { declare_claim 8 && readers a; } | config
}

has_died_or_settled() {
    has_sprung || berthctl wait --timeout 30ms
}

@test "a reader that is no longer wanted after a kill at any point leaves nothing" {
    declare_claim 8 | config
    start
    { declare_claim 8 && readers a; } | config
    sweep abandoned_reader
    grep -qx move_mount trap.sprung
}
