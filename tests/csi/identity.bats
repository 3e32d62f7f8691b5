#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# berth-csi as a program: its options and socket, what it says of itself, and berthd's absence.

source "$BATS_TEST_DIRNAME/csi.bash"

@test "it names itself, its node and what it offers, also to kubelet" {
    serve
    csi <<'END'
info = call("GetPluginInfo")
equal((info.name, f"berth-csi {info.vendor_version}"), ("csi.berth", run("berth-csi", "--version")))
offers = call("GetPluginCapabilities").capabilities
equal([(offer.service.type, offer.volume_expansion.type) for offer in offers], [(1, 0), (2, 0), (0, 1)])
assert call("Probe").ready.value
equal([offer.rpc.type for offer in call("ControllerGetCapabilities").capabilities],
      [1, 3, 4, 5, 6, 7, 9, 11, 12, 13])
equal([offer.rpc.type for offer in call("NodeGetCapabilities").capabilities], [2, 3, 4, 5, 6])
node = call("NodeGetInfo")
equal((node.node_id, node.max_volumes_per_node), ("n1", 0))
equal(dict(node.accessible_topology.segments), HERE["segments"])
info = call("GetInfo")
equal((info.type, info.name, info.supported_versions), ("CSIPlugin", "csi.berth", ["1.0.0"]))
call("NotifyRegistrationStatus", error="too\nold")
for method in "NodeStageVolume", "ControllerPublishVolume", "ControllerModifyVolume":
    fails("UNIMPLEMENTED", method)
END
    contains "$(cat plugin.log)" "kubelet has refused csi.berth: too\\"
    equal "$(stat -c %a csi.sock)" 600
    stop_plugin
    [[ ! -e csi.sock ]]

    start_plugin --name Fast.example --node-id "$(printf 'n%.0s' {1..100})" --node-expansion-only
    csi <<'END'
assert 9 not in [offer.rpc.type for offer in call("ControllerGetCapabilities").capabilities]
equal(len(call("NodeGetInfo").node_id), 100)
assert len(call("NodeGetInfo").accessible_topology.segments["fast.example/node"]) in range(1, 64)
END
}

@test "bad options are refused, and a socket is replaced only if it is dead" {
    start_plugin
    exits 2 berth-csi --endpoint tcp://127.0.0.1:1
    says "must be unix://PATH"
    for name in "" 9lives a. "a b" "$(printf 'a%.0s' {1..64})"; do
        exits 2 berth-csi --name "$name"
        says "a letter at each end"
    done
    exits 1 berth-csi
    says "another program is listening"
    echo precious >file
    exits 1 berth-csi --endpoint "$T/file"
    holds file precious
    end_process "$PLUGIN"
    [[ -S csi.sock ]]
    start_plugin
    stop_plugin
}

@test "without berthd it is not ready, and claims no success" {
    start_plugin
    csi <<'END'
probe = call("Probe")
assert probe.HasField("ready") and not probe.ready.value
fails("UNAVAILABLE", create, "db", saying="berthd is not running")
fails("UNAVAILABLE", delete, "db")
fails("UNAVAILABLE", unpublish, "db", "a")
fails("UNAVAILABLE", delete_snapshot, "db@monday")
fails("UNAVAILABLE", volume_ids)
END
    stop_plugin
}

@test "mounts outlast a kill of berth-csi and of berthd, and are then undone" {
    serve
    csi <<'END'
create("db")
publish("db", "a", mount(mount_flags=["noexec"], volume_mount_group="999"))
publish_inline("scratch", "b", {"size": "16Mi"})
write("a/rows", "monday")
END
    table=$(mount_table)
    end_process "$PLUGIN"
    crash
    start
    start_plugin
    csi <<<'publish("db", "a", mount(mount_flags=["noexec"], volume_mount_group="999"))'
    equal "$(mount_table)" "$table"
    csi <<'END'
equal(read("a/rows"), "monday")
unpublish("db", "a")
unpublish("scratch", "b")
delete("db")
END
    ends_bare
}

@test "after a reboot, unpublishing leaves neither a mount point nor an inline volume" {
    serve
    csi <<'END'
create("db")
publish("db", "a")
publish_inline("scratch", "b", {"size": "16Mi"})
END
    reboot_machine
    start
    csi <<'END'
unpublish("db", "a")
unpublish("scratch", "b")
delete("db")
END
    ends_bare
}

@test "a call that waits for a stopped berthd holds up no other, and ends with its deadline" {
    serve
    csi <<<'create("db")'
    signal STOP "$DAEMON"
    csi <<'END'
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor() as pool:
    waiting = pool.submit(fails, "DEADLINE_EXCEEDED", publish, "db", "a", timeout=1)
    equal(call("GetPluginInfo").name, "csi.berth")
    waiting.result()
END
    stop_plugin
    signal CONT "$DAEMON"
    settle
    nothing_left_mounted
}

@test "calls that are repeated until they succeed leave nothing behind, whenever berth-csi is killed" {
    serve
    end_process "$PLUGIN"
    csi <<'END'
import random, time
from concurrent.futures import ThreadPoolExecutor

def persist(action, *arguments, **fields):
    while True:
        try:
            return action(*arguments, **fields)
        except grpc.RpcError as error:
            assert error.code().name in ("UNAVAILABLE", "ABORTED"), error
            time.sleep(0.01)

def live(name):
    persist(create, name)
    persist(publish, name, name)
    persist(publish_inline, name + "-inline", name + "-inline", {"size": "16Mi"})
    write(name + "/rows", name)
    taken = persist(snapshot, name, name).snapshot_id
    for volume in name, name + "-inline":
        persist(unpublish, volume, volume)
    persist(delete, name)
    persist(create, name + "-copy", volume_content_source={"snapshot": {"snapshot_id": taken}})
    persist(publish, name + "-copy", name)
    equal(read(name + "/rows"), name)
    persist(unpublish, name + "-copy", name)
    persist(delete_snapshot, taken)
    persist(delete, name + "-copy")

# Each life of berth-csi may be longer than the last, so that a slow machine gets through too.
for _ in range(int(os.environ.get("BERTH_CSI_ROUNDS", 1))):
    with ThreadPoolExecutor(3) as pool:
        lives, longest = [pool.submit(live, name) for name in "abc"], 0.03
        while not all(life.done() for life in lives):
            with subprocess.Popen("berth-csi", stderr=subprocess.DEVNULL) as plugin:
                time.sleep(random.uniform(0, longest := longest * 1.2))
                plugin.kill()
        [life.result() for life in lives]
END
    start_plugin
    settle
    ends_bare
}
