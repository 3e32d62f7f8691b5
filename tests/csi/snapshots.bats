#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# CSI's snapshots, and volumes that are copies.

source "$BATS_TEST_DIRNAME/csi.bash"

@test "a snapshot's name is one source's, and snapshots are listed by filters and pages" {
    serve
    csi <<'END'
import time
create("db"), create_folder("dir")
taken = snapshot("monday", "db")
equal((taken.snapshot_id, taken.source_volume_id, taken.size_bytes), ("db@monday", "db", 16 * MiB))
assert taken.ready_to_use and abs(taken.creation_time.seconds - time.time()) < 600
equal(snapshot("monday", "db"), taken)
fails("ALREADY_EXISTS", snapshot, "monday", "dir")
fails("INVALID_ARGUMENT", snapshot, "odd", "db", parameters={"lve": "true"})
for name in "a" * 128, "été":
    equal(snapshot(name, "db"), snapshot(name, "db"))
snapshot("one", "dir"), snapshot("two", "dir")
equal({entry["owner"] for entry in berth("snapshots")}, {"csi"})

everything = snapshot_ids()
equal(len(everything), 5)
equal(snapshot_ids(snapshot_id="db@monday"), ["db@monday"])
equal(snapshot_ids(source_volume_id="dir"), ["dir@one", "dir@two"])
equal(snapshot_ids(snapshot_id="none") + snapshot_ids(source_volume_id="none"), [])
first = call("ListSnapshots", max_entries=2)
equal(len(first.entries), 2)
equal(snapshot_ids(starting_token=first.next_token), everything[2:])
fails("ABORTED", snapshot_ids, starting_token="x")

delete("db", "dir")
equal(snapshot_ids(), everything)
delete_snapshot(*everything, *everything)
END
    ends_bare
}

@test "a volume is made from a snapshot or a volume, with its data and at least its size" {
    serve
    csi <<'END'
from_snapshot = {"snapshot": {"snapshot_id": "db@monday"}}
from_volume = {"volume": {"volume_id": "db"}}
for source in from_snapshot, from_volume, {"snapshot": {"snapshot_id": "none"}}, {"volume": {"volume_id": os.getcwd()}}:
    fails("NOT_FOUND", create, "copy", volume_content_source=source)

for make in create, create_folder:
    make("db", size=32 * MiB)
    publish("db", "db")
    write("db/rows", "monday")
    if make is create_folder:
        fails("FAILED_PRECONDITION", snapshot, "monday", "db")
        fails("FAILED_PRECONDITION", make, "copy", volume_content_source=from_volume)
    snapshot("monday", "db", parameters={"live": "true", "max_freeze": "1m"})
    write("db/rows", "tuesday")
    if make is create_folder:
        unpublish("db", "db")

    fails("OUT_OF_RANGE", make, "old", limit=16 * MiB, volume_content_source=from_snapshot)
    old = make("old", volume_content_source=from_snapshot)
    new = make("new", size=0, volume_content_source=from_volume)
    equal((old.content_source.snapshot.snapshot_id, old.capacity_bytes), ("db@monday", 32 * MiB))
    equal((new.content_source.volume.volume_id, new.capacity_bytes), ("db", 32 * MiB))
    fails("ALREADY_EXISTS", make, "old", volume_content_source=from_volume)
    fails("ALREADY_EXISTS", make, "old")
    unpublish("db", "db")
    delete("db")
    delete_snapshot("db@monday")
    equal(make("old", volume_content_source=from_snapshot), old)
    for name, rows in ("old", "monday"), ("new", "tuesday"):
        publish(name, name)
        equal(read(f"{name}/rows"), rows)
        unpublish(name, name)
        delete(name)
END
    ends_bare
}

@test "volumes that were never mounted are copied, as files or devices, also to a larger size" {
    serve
    csi <<'END'
for capability in mount(), block():
    create("db", capability=capability)
    snapshot("monday", "db")
    for source in {"snapshot": {"snapshot_id": "db@monday"}}, {"volume": {"volume_id": "db"}}:
        for size in 16 * MiB, 32 * MiB:
            equal(create("copy", size, capability=capability, volume_content_source=source).capacity_bytes, size)
            delete("copy")
    delete_snapshot("db@monday")
    delete("db")
END
    ends_bare
}

@test "the longest names and csi-sanity's 10 GiB go through a whole life" {
    serve
    csi <<'END'
name, size = "v" * 128, 10 << 30
equal(create(name, size, size).capacity_bytes, size)
taken = snapshot("s" * 128, name).snapshot_id
create("c" * 128, size, volume_content_source={"snapshot": {"snapshot_id": taken}})
equal(expand(name, 11 << 30).capacity_bytes, 11 << 30)
publish(name, "a")
equal(expand_on_node(name, "a", 11 << 30).capacity_bytes, 11 << 30)
assert stats(name, "a").usage[0].total > size
for volume in "c" * 128, name:
    unpublish(volume, "a")
    delete(volume)
delete_snapshot(taken)
END
    ends_bare
}

@test "a copy that is asked to have another filesystem gets it, with its source's files" {
    serve
    csi <<'END'
create("db"), publish("db", "db"), write("db/rows", "monday")
xfs = mount(fs_type="xfs")
create("copy", 320 * MiB, capability=xfs, volume_content_source={"volume": {"volume_id": "db"}})
publish("copy", "copy", xfs)
equal((run("findmnt", "-no", "FSTYPE", path("copy")), read("copy/rows")), ("xfs", "monday"))
for name in "db", "copy":
    unpublish(name, name)
    delete(name)
END
    ends_bare
}
