#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# CSI's Controller service: volumes.

source "$BATS_TEST_DIRNAME/csi.bash"

@test "a missing argument is INVALID_ARGUMENT, before anything is NOT_FOUND" {
    serve
    csi <<'END'
sizes = {"required_bytes": 32 * MiB}
complete = {
    "CreateVolume": dict(name="db", volume_capabilities=[mount()]),
    "DeleteVolume": dict(volume_id="db"),
    "ValidateVolumeCapabilities": dict(volume_id="db", volume_capabilities=[mount()]),
    "ControllerGetVolume": dict(volume_id="db"),
    "ControllerExpandVolume": dict(volume_id="db", capacity_range=sizes),
    "CreateSnapshot": dict(name="monday", source_volume_id="db"),
    "DeleteSnapshot": dict(snapshot_id="db@monday"),
    "NodePublishVolume": dict(volume_id="db", target_path=path("a"), volume_capability=mount()),
    "NodeUnpublishVolume": dict(volume_id="db", target_path=path("a")),
    "NodeGetVolumeStats": dict(volume_id="db", volume_path="some/path"),
    "NodeExpandVolume": dict(volume_id="db", volume_path="some/path"),
}
for method, fields in complete.items():
    fails("INVALID_ARGUMENT", method)
    for missing in fields:
        fails("INVALID_ARGUMENT", method, **{**fields, missing: None})
for method, fields in complete.items():
    if method.startswith("Delete") or "Unpublish" in method:
        call(method, **fields)
    elif method != "CreateVolume":
        fails("NOT_FOUND", method, **fields)
for strange in "no such id", "../db", "a@b@c", "é" * 5000:
    delete(strange)
    delete_snapshot(strange)
    fails("NOT_FOUND", "ControllerGetVolume", volume_id=strange)
for capability in {}, {"mount": {}}, {"access_mode": {"mode": 1}}, mount(99):
    fails("INVALID_ARGUMENT", create, "db", capability=capability)
fails("INVALID_ARGUMENT", "CreateVolume", name="db", volume_capabilities=[mount(), block()])
fails("INVALID_ARGUMENT", create, "db", mutable_parameters={"iops": "1"})
END
    ends_bare
}

@test "a repeated CreateVolume gives the same volume, and another of that name is refused" {
    serve
    csi <<'END'
volume = create("db", 32 * MiB, 32 * MiB, accessibility_requirements={"requisite": [ELSEWHERE, HERE]})
equal((volume.volume_id, volume.capacity_bytes), ("db", 32 * MiB))
equal([dict(place.segments) for place in volume.accessible_topology], [HERE["segments"]])
for size in 32 * MiB, 16 * MiB, 0:
    equal(create("db", size), volume)
fails("ALREADY_EXISTS", create, "db", 64 * MiB, 64 * MiB)
fails("ALREADY_EXISTS", create, "db", 8 * MiB, 16 * MiB)
fails("ALREADY_EXISTS", create, "db", capability=block())
fails("ALREADY_EXISTS", create, "db", capability=mount(fs_type="xfs"))
fails("ALREADY_EXISTS", create_folder, "db")
fails("ALREADY_EXISTS", create, "db", parameters={"root_uid": "7"})
equal([(claim["owner"], claim["size"]) for claim in berth("claims")], [("csi", 32 * MiB)])

from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(8) as pool:
    equal({volume.volume_id for volume in pool.map(create, ["race"] * 8)}, {"race"})
delete("db", "db", "race")
END
    ends_bare
}

@test "any name makes a volume of its own, and any size that can be met is" {
    serve
    csi <<'END'
names = ["a" * 128, "a" * 129, "a" * 130, "données", "donn__es", "-x", "a/b", "a@b", " ", "../x"]
ids = [create_folder(name).volume_id for name in names]
equal(ids[0], names[0])
equal(len(set(ids)), len(names))
assert max(map(len, ids)) == 128
equal([create_folder(name).volume_id for name in names], ids)
delete(*ids)

for size, limit, given in [(0, 0, 1024 * MiB), (1, 0, MiB), (10**7, 0, 10002432),
                           (0, 10**7, 9998336), (0, 1 << 40, 1024 * MiB)]:
    equal(create("db", size, limit).capacity_bytes, given)
    delete("db")
fails("OUT_OF_RANGE", create, "db", 10**7, 10**7)
fails("OUT_OF_RANGE", create, "db", 2**63 - 1)
fails("OUT_OF_RANGE", create, "db", capability=mount(fs_type="xfs"), saying="xfs needs at least")
fails("INVALID_ARGUMENT", create, "db", -1)
fails("INVALID_ARGUMENT", create, "db", 32 * MiB, 16 * MiB)
END
    ends_bare
}

@test "a CreateVolume that fails says why at once, and leaves no claim" {
    mkdir small
    mount -t tmpfs -o size=40m small small
    serve "{ name = \"small\"; type = \"loop-block\"; params = { pool = \"$T/small\"; thick = true; }; }"
    csi <<'END'
small = {"class": "small"}
fails("RESOURCE_EXHAUSTED", create, "db", 64 * MiB, parameters=small, saying="No space")
fails("RESOURCE_EXHAUSTED", create, "db", accessibility_requirements={"requisite": [ELSEWHERE]})
fails("INVALID_ARGUMENT", create, "db", parameters={"class": "smal"}, saying='did you mean "small"')
fails("INVALID_ARGUMENT", create, "db", parameters={"pool": os.getcwd()})
fails("INVALID_ARGUMENT", create, "db", capability=mount(fs_type="vfat"), saying="ext4, xfs or btrfs")
fails("INVALID_ARGUMENT", create, "db", capability=mount("MULTI_NODE_MULTI_WRITER"))
fails("INVALID_ARGUMENT", create_folder, "db", capability=block(), saying="makes no devices")
equal(berth("claims"), [])
create("db", 16 * MiB, parameters=small)
fails("RESOURCE_EXHAUSTED", expand, "db", 64 * MiB)
fails("RESOURCE_EXHAUSTED", expand, "db", 64 * MiB)
publish("db", "a")
assert stats("db", "a").volume_condition.abnormal
unpublish("db", "a")
delete("db")
END
    umount small
    ends_bare
}

@test "a parameter that the class allows becomes a param of the claim" {
    serve '{ name = "open"; type = "loop-block"; claim_params = { thick = true; }; }'
    csi <<'END'
thick = {"class": "open", "thick": "true"}
equal(create("db", parameters=thick), create("db", parameters=thick))
assert os.stat(berth("volume", "n1-db")[0]["params"]["file"]).st_blocks * 512 >= 16 * MiB
fails("ALREADY_EXISTS", create, "db", parameters={**thick, "thick": "false"})
fails("INVALID_ARGUMENT", create, "other", parameters={**thick, "thick": "very"})
fails("INVALID_ARGUMENT", create, "other", parameters={"thick": "true"}, saying="claim_params")
delete("db")
END
    ends_bare
}

@test "what the admin declared can be published, but not deleted, grown or replaced" {
    serve
    mkdir site
    echo precious >site/rows
    apply <<<"claims = ( { name = \"db\"; size = \"16MiB\"; } ); volumes = ( $(folder site) );"
    berthctl snapshot db --name monday
    csi <<'END'
for name in "db", "site":
    publish(name, name)
    unpublish(name, name)
    fails("FAILED_PRECONDITION", delete, name)
    fails("ALREADY_EXISTS", create, name)
fails("FAILED_PRECONDITION", expand, "db", 32 * MiB)
fails("FAILED_PRECONDITION", delete_snapshot, "db@monday")
fails("ALREADY_EXISTS", snapshot, "monday", "db")
fails("ALREADY_EXISTS", publish_inline, "db", "a", {})
equal((volume_ids(), snapshot_ids()), ([], []))
equal(snapshot_ids(snapshot_id="db@monday"), ["db@monday"])
create("theirs", parameters={"csi.storage.k8s.io/pvc/namespace": "shop", "csi.storage.k8s.io/pvc/name": "data"})
END
    holds site/rows precious
    is claim db '[.owner, .size]' "[\"api\",$((16 * MiB))]"
    is claim theirs .labels.pvc shop/data
    exits 1 apply <<<'claims = ( { name = "theirs"; size = "32MiB"; } );'
    says "it belongs to csi"
    delete claim theirs
    stop_plugin
}

@test "volumes are listed by pages, validated and described" {
    serve
    csi <<'END'
names = [f"v{number}" for number in range(5)]
for name in reversed(names):
    create_folder(name)
equal(volume_ids(), names)
equal(call("ListVolumes", max_entries=5).next_token, "")
first = call("ListVolumes", max_entries=2)
equal([entry.volume.volume_id for entry in first.entries], names[:2])
assert not first.entries[0].status.volume_condition.abnormal
delete(*names[:2])
equal(volume_ids(starting_token=first.next_token), names[2:])
for token in "invalid-token", "7":
    fails("ABORTED", volume_ids, starting_token=token)
fails("INVALID_ARGUMENT", volume_ids, max_entries=-1)

def confirms(capability, **fields):
    reply = call("ValidateVolumeCapabilities", volume_id="db", volume_capabilities=[capability], **fields)
    assert bool(reply.message) != reply.HasField("confirmed")
    return len(reply.confirmed.volume_capabilities) == 1

volume = create("db")
assert confirms(mount()) and confirms(mount("SINGLE_NODE_READER_ONLY", fs_type="ext4"))
assert not confirms(block()) and not confirms(mount(fs_type="xfs"))
assert not confirms(mount("MULTI_NODE_READER_ONLY"))
assert not confirms(mount(), parameters={"class": "folders"})
equal(call("ControllerGetVolume", volume_id="db").volume, volume)

image = berth("volume", "n1-db")[0]["params"]["file"]
os.rename(image, "aside")
fails("NOT_FOUND", publish, "db", "a")
condition = call("ControllerGetVolume", volume_id="db").status.volume_condition
assert condition.abnormal, condition
os.rename("aside", image)
delete("db", *names)
END
    ends_bare
}

@test "the capacity is that of the class's pool, within the class's limits" {
    mkdir small
    mount -t tmpfs -o size=100m small small
    pool="type = \"loop-block\"; params = { pool = \"$T/small\"; };"
    serve "{ name = \"small\"; $pool }" \
        "{ name = \"bounded\"; $pool max_size = \"32MiB\"; max_total = \"48MiB\"; }"
    csi <<'END'
def room(name, **fields):
    reply = call("GetCapacity", parameters={"class": name}, **fields)
    return reply.available_capacity, reply.maximum_volume_size.value

assert call("GetCapacity").available_capacity > 0
assert 99 * MiB < room("small", accessible_topology=HERE)[0] <= 100 * MiB
equal(room("small", accessible_topology=ELSEWHERE), (0, 0))
equal(room("absent"), (0, 0))
equal(room("bounded"), (48 * MiB, 32 * MiB))
bounded = {"class": "bounded"}
fails("OUT_OF_RANGE", create, "db", 40 * MiB, parameters=bounded)
create("db", 32 * MiB, parameters=bounded)
equal(room("bounded"), (16 * MiB, 16 * MiB))
fails("RESOURCE_EXHAUSTED", create, "more", 32 * MiB, parameters=bounded)
fails("OUT_OF_RANGE", expand, "db", 40 * MiB)
delete("db")
END
    umount small
    ends_bare
}

@test "a volume grows while idle or in use, by either call, and never shrinks" {
    serve
    csi <<'END'
for name, capability in ("db", mount()), ("raw", block()):
    create(name, capability=capability)
    for _ in range(2):
        equal(expand(name, 32 * MiB).capacity_bytes, 32 * MiB)
    publish(name, name, capability)
    equal(expand_on_node(name, name, 32 * MiB).capacity_bytes, 32 * MiB)
    equal(expand(name, 16 * MiB).capacity_bytes, 32 * MiB)
    fails("OUT_OF_RANGE", expand, name, 16 * MiB, 16 * MiB)
assert capacity("db") > 20 * MiB
fails("NOT_FOUND", expand_on_node, "db", "elsewhere", 48 * MiB)
expand_on_node("raw", "raw", 48 * MiB)
equal(run("blockdev", "--getsize64", path("raw")), str(48 * MiB))

create("big", 300 * MiB, capability=mount(fs_type="xfs"))
publish("big", "big")
equal(run("findmnt", "-no", "FSTYPE", path("big")), "xfs")
before = capacity("big")
assert expand("big", 400 * MiB).node_expansion_required
equal(expand_on_node("big", "big", 500 * MiB).capacity_bytes, 500 * MiB)
assert capacity("big") > before + 190 * MiB

create_folder("dir")
equal(expand("dir", 32 * MiB).capacity_bytes, 32 * MiB)
for name in "db", "raw", "big", "dir":
    unpublish(name, name)
    delete(name)
END
    ends_bare
}

@test "a growth that has failed is not reported, spoils no snapshot, and gives way to a smaller one" {
    mkdir small
    mount -t tmpfs -o size=100m small small
    serve "{ name = \"thick\"; type = \"loop-block\"; params = { pool = \"$T/small\"; thick = true; }; }"
    csi <<'END'
thick = {"parameters": {"class": "thick"}, "capability": block()}
create("db", **thick)
publish("db", "db", block())
fails("RESOURCE_EXHAUSTED", expand_on_node, "db", "db", 500 * MiB)
equal(call("ControllerGetVolume", volume_id="db").volume.capacity_bytes, 16 * MiB)
snapshot("monday", "db", parameters={"live": "true"})
source = {"snapshot": {"snapshot_id": "db@monday"}}
equal(create("copy", volume_content_source=source, **thick).capacity_bytes, 16 * MiB)
equal(expand_on_node("db", "db", 32 * MiB).capacity_bytes, 32 * MiB)
unpublish("db", "db")
delete_snapshot("db@monday")
delete("db", "copy")
END
    umount small
    ends_bare
}
