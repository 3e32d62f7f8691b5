#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# CSI's Node service: publishing, statistics and inline volumes.

source "$BATS_TEST_DIRNAME/csi.bash"

@test "publishing ten times makes one mount, and unpublishing removes the target" {
    serve
    csi <<'END'
create("db"), create("other")
for _ in range(10):
    publish("db", "a")
equal(len(mounts_at("a")), 1)
equal([workload["owner"] for workload in berth("workloads")], ["csi"])
fails("ALREADY_EXISTS", publish, "db", "a", readonly=True)
fails("ALREADY_EXISTS", publish, "db", "a", mount(mount_flags=["noexec"]))
fails("ALREADY_EXISTS", publish, "other", "a")
fails("FAILED_PRECONDITION", delete, "db")
unpublish("other", "a")
write("a/rows", "monday")
for _ in range(10):
    unpublish("db", "a")
assert not os.path.lexists(path("a"))

os.mkdir(path("given"))
publish("db", "given")
equal(read("given/rows"), "monday")
unpublish("db", "given")
delete("db", "other")
END
    ends_bare
}

@test "each mount has its own read-only state and flags, and the files get the mount group" {
    serve '{ name = "tuned"; type = "loop-block"; mount_options = [ "commit=30" ]; }'
    csi <<'END'
create("db", parameters={"class": "tuned", "root_uid": "1000"})
publish("db", "a", mount(volume_mount_group="999", mount_flags=["nodev,noexec", "commit=30"]))
publish("db", "b", readonly=True)
publish("db", "c", mount("SINGLE_NODE_READER_ONLY"))
publish("db", "d", mount(mount_flags=["ro"]))
equal([mounts_at(target)[0][0] for target in "abcd"], ["rw", "ro", "ro", "ro"])
equal(["noexec" in mounts_at(target)[0] for target in "ab"], [True, False])
root = os.stat(path("a"))
equal((root.st_uid, root.st_gid, root.st_mode & 0o2070), (1000, 999, 0o2070))

fails("INVALID_ARGUMENT", publish, "db", "e", mount(mount_flags=["password=hunter2"]),
      secrets={"key": "hunter2"}, saying='"password" is not one for a single mount')
fails("INVALID_ARGUMENT", publish, "db", "e", mount(mount_flags=["noexec,remount"]))
fails("INVALID_ARGUMENT", publish, "db", "e", mount(volume_mount_group="staff"))
fails("FAILED_PRECONDITION", publish, "db", "e", mount(fs_type="xfs"))
fails("FAILED_PRECONDITION", publish, "db", "e", block())
for target in "abcd":
    unpublish("db", target)
delete("db")
END
    not grep hunter2 plugin.log log
    ends_bare
}

@test "a single writer has the volume alone" {
    serve
    csi <<'END'
alone = mount("SINGLE_NODE_SINGLE_WRITER")
for made_for in alone, mount():
    create("db", capability=made_for)
    publish("db", "a", alone), publish("db", "a", alone)
    fails("FAILED_PRECONDITION", publish, "db", "b", alone)
    if made_for is alone:
        fails("FAILED_PRECONDITION", publish, "db", "b")
    unpublish("db", "a")
    publish("db", "b", alone)
    unpublish("db", "b")
    delete("db")
END
    ends_bare
}

@test "a block volume is a device at the target" {
    serve
    csi <<'END'
import stat
create("raw", capability=block())
open(path("a"), "w").close()
publish("raw", "a", block())
assert stat.S_ISBLK(os.stat(path("a")).st_mode)
write("a", "monday")
equal([(usage.total, usage.unit) for usage in stats("raw", "a").usage], [(16 * MiB, 1)])
os.mknod("alias", stat.S_IFBLK, os.stat(path("a")).st_rdev)
os.mknod("other", stat.S_IFBLK, os.stat(path("a")).st_rdev + 1)
equal(stats("raw", "../alias"), stats("raw", "a"))
fails("NOT_FOUND", stats, "raw", "../other")
fails("FAILED_PRECONDITION", publish, "raw", "b")

publish("raw", "b", block(), readonly=True), publish("raw", "b", block(), readonly=True)
publish("raw", "c", block("SINGLE_NODE_READER_ONLY"))
fails("ALREADY_EXISTS", publish, "raw", "b", block())
for target in "bc":
    written = subprocess.run(["dd", "if=/dev/zero", "count=1", f"of={path(target)}"], capture_output=True)
    assert written.returncode == 1 and b"not permitted" in written.stderr, written
    equal(run("head", "-c6", path(target)), "monday")
os.mknod("reader", stat.S_IFBLK, os.stat(path("b")).st_rdev)
equal(stats("raw", "../reader"), stats("raw", "../alias"))
expand_on_node("raw", "../reader", 32 * MiB)
equal([run("blockdev", "--getsize64", path(target)) for target in "abc"], [str(32 * MiB)] * 3)
for target in "abc":
    unpublish("raw", target)
    assert not os.path.lexists(path(target))

readers = block("MULTI_NODE_READER_ONLY")
create("copy", capability=readers, volume_content_source={"volume": {"volume_id": "raw"}})
publish("copy", "a", readers, readonly=True)
equal(run("head", "-c6", path("a")), "monday")
equal(run("blockdev", "--getro", path("a")), "1")
unpublish("copy", "a")
delete("raw", "copy")
END
    ends_bare
}

@test "a target may lie behind a link, and what is another's there is left alone" {
    serve
    mkdir real
    ln -s "$T/real" mnt/link
    csi <<'END'
create_folder("db")
publish("db", "link/pod/a")
equal(len(mounts_at("../real/pod/a")), 1)
assert stats("db", "link/pod/a").usage
unpublish("db", "link/pod/a")
equal(os.listdir("real"), [])
os.remove(path("link"))
for target in "relative", os.getcwd() + "/mnt/../x", os.getcwd() + "/state":
    fails("INVALID_ARGUMENT", "NodePublishVolume", volume_id="db", target_path=target, volume_capability=mount())

os.mkdir(path("theirs"))
run("mount", "-t", "tmpfs", "theirs", path("theirs"))
fails("ALREADY_EXISTS", publish, "db", "theirs")
fails("FAILED_PRECONDITION", unpublish, "db", "theirs")
run("umount", path("theirs"))
os.rmdir(path("theirs"))

publish("db", "a")
with open(path("a/open"), "w"):
    for _ in range(2):
        fails("FAILED_PRECONDITION", unpublish, "db", "a", saying="busy")
run("berthctl", "retry")
unpublish("db", "a")
delete("db")
END
    ends_bare
}

@test "statistics give bytes, inodes and the condition, but only at a target" {
    serve
    csi <<'END'
create("db", 300 * MiB, capability=mount(fs_type="xfs"))
publish("db", "a")
before = stats("db", "a")
equal([usage.unit for usage in before.usage], [1, 2])
equal(before.usage[0].total, capacity("a"))
assert not before.volume_condition.abnormal
run("fallocate", "-l", "8M", path("a/rows"))
after = stats("db", "a")
assert after.usage[0].used >= before.usage[0].used + 8 * MiB and after.usage[0].available > 0
equal(after.usage[1].used, before.usage[1].used + 1)
for wrong in "some/path", path("b"), path("a/rows"):
    fails("NOT_FOUND", "NodeGetVolumeStats", volume_id="db", volume_path=wrong)

run("xfs_io", "-xc", "shutdown", path("a"))
condition = stats("db", "a").volume_condition
assert condition.abnormal and condition.message, condition
unpublish("db", "a")
delete("db")
END
    ends_bare
}

@test "an inline volume has its size, and lasts as long as its mount" {
    serve
    csi <<'END'
pod = {"csi.storage.k8s.io/pod.namespace": "shop", "csi.storage.k8s.io/pod.name": "web"}
for _ in range(2):
    publish_inline("csi-1", "a", {"size": "16Mi", **pod})
assert 8 * MiB < capacity("a") <= 16 * MiB
equal(berth("claim", "csi-1")[0]["labels"]["pod"], "shop/web")
equal(volume_ids(), [])
unpublish("csi-1", "elsewhere")
fails("ALREADY_EXISTS", publish_inline, "csi-1", "b", {})
fails("ALREADY_EXISTS", create, "csi-1")
write("a/rows", "monday")
for _ in range(2):
    unpublish("csi-1", "a")

fails("INVALID_ARGUMENT", publish_inline, "csi-2", "a", {"from": "/etc"}, saying="class and size")
fails("INVALID_ARGUMENT", publish_inline, "csi-2", "a", {"size": "much"})
fails("INVALID_ARGUMENT", publish_inline, "csi-2", "a", {}, capability=mount(mount_flags=["odd"]))

create("kept")
fails("ALREADY_EXISTS", publish_inline, "kept", "a", {})
unpublish("kept", "a")
equal(volume_ids(), ["kept"])
delete("kept")
END
    ends_bare
}
