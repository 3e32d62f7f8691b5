#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""A CSI plugin for the csi driver's tests, which needs attach and staging.

    driver-plugin.py FOLDER [CAPABILITY...]

It serves FOLDER/csi.sock, with all capabilities but those named. Volumes are images on loop
devices. All its state is in FOLDER, so it can be killed and started again:

    volumes/ID, snapshots/ID   an image, with ID.json beside it
    secret                     if it is there, the password that calls must bring
    delay                      if it is there, the seconds that each change takes
    abnormal                   if it is there, each volume's condition
    faults/METHOD              what goes wrong in that call: see Plugin.serve
    calls                      each call, a line each
    violations                 each call that CSI forbids at that point
"""
import contextlib
import hashlib
import json
import os
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import csi_pb2 as csi
import grpc

Code = grpc.StatusCode
MIB = 1 << 20
CAPACITY = 64 << 30
NODE = "node-7"
ZONE = {"example.com/zone": "cellar"}


class Refusal(Exception):
    pass


def run(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        raise Refusal(Code.INTERNAL, done.stderr)
    return done.stdout.strip()


def is_mounted(path):
    return any(line.split()[4] == path for line in open("/proc/self/mountinfo"))


def id_for(name):
    return "id." + hashlib.sha256(name.encode()).hexdigest()[:12]


class Image:
    """A volume or a snapshot. It exists once its record does."""

    def __init__(self, folder, key):
        self.id, self.file, self.record = key, folder / key, folder / (key + ".json")
        self.facts = json.loads(self.record.read_text()) if self.record.is_file() else None

    def save(self, **facts):
        self.facts = {**(self.facts or {}), **facts}
        draft = self.record.with_suffix(".draft")
        draft.write_text(json.dumps(self.facts))
        draft.rename(self.record)

    def remove(self):
        self.record.unlink(missing_ok=True)
        self.file.unlink(missing_ok=True)

    @property
    def size(self):
        return self.file.stat().st_size

    @property
    def device(self):
        for backing in Path("/sys/block").glob("loop*/loop/backing_file"):
            with contextlib.suppress(OSError):  # It has been detached meanwhile.
                if backing.read_text().strip().endswith(str(self.file)):
                    return "/dev/" + backing.parts[3]
        return None


class Plugin:
    def __init__(self, folder, lacks):
        self.folder, self.lacks = folder, set(lacks)
        self.busy, self.lock = set(), threading.Lock()
        for name in ("volumes", "snapshots", "faults"):
            (folder / name).mkdir(exist_ok=True)

    def note(self, file, line):
        with open(self.folder / file, "a") as log:
            print(line, file=log)

    def setting(self, name):
        file = self.folder / name
        return file.read_text().strip() if file.exists() else None

    def require(self, condition, rule):
        if not condition:
            self.note("violations", rule)
            raise Refusal(Code.FAILED_PRECONDITION, rule)

    def needs(self, capability):
        self.require(capability not in self.lacks, f"{capability} was not announced")

    def find(self, key, kind="volumes"):
        image = Image(self.folder / kind, key)
        if image.facts is None:
            raise Refusal(Code.NOT_FOUND, f"there is no {key}")
        return image

    def serve(self, method, request, context):
        """A fault is `fail`, `die` or `hang`, perhaps with `-after`, or a code's name.

        It strikes once, or with ` always` after it, until its file is removed.
        """
        fault, *always = (self.setting(f"faults/{method}") or "none").split()
        if fault != "none" and not always:
            (self.folder / "faults" / method).unlink()
        self.note("calls", method)
        try:
            self.strike(fault, context)
            response = self.answer(method, request)
            self.strike(fault[: -len("-after")] if fault.endswith("-after") else "none", context)
            return response
        except Refusal as refusal:
            # Like many a real plugin, it quotes the secrets.
            sent = dict(getattr(request, "secrets", {}))
            quoted = f"{refusal.args[1]} (sent {sent}, have {self.setting('secret')})"
            context.abort(refusal.args[0], quoted)

    def strike(self, fault, context):
        if fault == "die":
            os._exit(9)
        while fault == "hang" and context.is_active():
            time.sleep(0.02)
        if fault in ("fail", "hang") or fault.isupper():
            raise Refusal(getattr(Code, fault, Code.INTERNAL), "injected fault")

    def answer(self, method, request):
        if hasattr(request, "secrets") and request.secrets.get("password") != self.setting(
            "secret"
        ):
            raise Refusal(Code.UNAUTHENTICATED, "wrong password")
        key = getattr(request, "volume_id", None) or id_for(getattr(request, "name", ""))
        if "Get" in method or "List" in method:
            return getattr(self, method)(request)
        with self.lock:
            if key in self.busy:
                raise Refusal(Code.ABORTED, f"an operation is pending for {key}")
            self.busy.add(key)
        try:
            time.sleep(float(self.setting("delay") or 0))
            return getattr(self, method)(request)
        finally:
            self.busy.remove(key)

    def announce(self, names):
        return [{"rpc": {"type": name}} for name in names.split() if name not in self.lacks]

    def GetPluginCapabilities(self, _):
        services = {"CONTROLLER_SERVICE", "VOLUME_ACCESSIBILITY_CONSTRAINTS"} - self.lacks
        growth = {"volume_expansion": {"type": "OFFLINE" if "ONLINE" in self.lacks else "ONLINE"}}
        return {"capabilities": [{"service": {"type": name}} for name in services] + [growth]}

    def ControllerGetCapabilities(self, _):
        self.needs("CONTROLLER_SERVICE")
        names = """CREATE_DELETE_VOLUME PUBLISH_UNPUBLISH_VOLUME LIST_VOLUMES GET_CAPACITY
                   GET_VOLUME CREATE_DELETE_SNAPSHOT CLONE_VOLUME EXPAND_VOLUME MODIFY_VOLUME"""
        return {"capabilities": self.announce(names)}

    def NodeGetCapabilities(self, _):
        names = "STAGE_UNSTAGE_VOLUME GET_VOLUME_STATS EXPAND_VOLUME VOLUME_CONDITION"
        return {"capabilities": self.announce(names)}

    def NodeGetInfo(self, _):
        return {"node_id": NODE, "accessible_topology": {"segments": ZONE}}

    def describe(self, volume):
        return {
            "volume_id": volume.id,
            "capacity_bytes": volume.size,
            "volume_context": {"example.com/name": volume.facts["name"]},
            "content_source": volume.facts["source"],
        }

    def source_of(self, request):
        source = request.volume_content_source
        if source.HasField("snapshot"):
            return {"snapshot": {"snapshot_id": source.snapshot.snapshot_id}}
        return (
            {"volume": {"volume_id": source.volume.volume_id}}
            if source.HasField("volume")
            else None
        )

    def fill(self, volume, source, size, capability):
        volume.file.write_bytes(b"")
        if source and "snapshot" in source:
            original = self.find(source["snapshot"]["snapshot_id"], "snapshots")
            self.require(original.facts["ready"], "a snapshot is cloned before it is ready")
        elif source:
            self.needs("CLONE_VOLUME")
            original = self.find(source["volume"]["volume_id"])
        if source:
            run("cp", "--sparse=always", original.file, volume.file)
        os.truncate(volume.file, max(volume.size, -(-size // MIB) * MIB or 16 * MIB))
        if not source and capability.HasField("mount"):
            run("mkfs." + (capability.mount.fs_type or "ext4"), "-q", volume.file)

    def CreateVolume(self, request):
        volume = Image(self.folder / "volumes", id_for(request.name))
        source, size = self.source_of(request), request.capacity_range.required_bytes
        if "VOLUME_ACCESSIBILITY_CONSTRAINTS" not in self.lacks:
            zones = [dict(zone.segments) for zone in request.accessibility_requirements.requisite]
            self.require(zones == [ZONE], "the node's topology is missing")
        if volume.facts is None:
            if size > CAPACITY:
                raise Refusal(Code.RESOURCE_EXHAUSTED, "the cellar is full")
            try:
                self.fill(volume, source, size, request.volume_capabilities[0])
            except Refusal:
                volume.remove()
                raise
            volume.save(
                name=request.name,
                source=source,
                parameters=dict(request.parameters),
                mutable=dict(request.mutable_parameters),
                node=None,
                staged=None,
                published=[],
            )
        elif volume.size < size or (source and source != volume.facts["source"]):
            raise Refusal(Code.ALREADY_EXISTS, "it is another")
        return {"volume": self.describe(volume)}

    def DeleteVolume(self, request):
        volume = Image(self.folder / "volumes", request.volume_id)
        self.require(not (volume.facts or {}).get("node"), "a volume is deleted while attached")
        volume.remove()

    def ListVolumes(self, request):
        """Its pages are short, so that there are several."""
        self.needs("LIST_VOLUMES")
        keys = sorted(file.stem for file in (self.folder / "volumes").glob("*.json"))
        rest = [key for key in keys if key > request.starting_token]
        entries = [{"volume": {"volume_id": key}} for key in rest[:2]]
        return {"entries": entries, "next_token": rest[1] if len(rest) > 2 else ""}

    def ValidateVolumeCapabilities(self, request):
        self.find(request.volume_id)

    def ControllerGetVolume(self, request):
        self.needs("GET_VOLUME")
        return {"volume": self.describe(self.find(request.volume_id))}

    def GetCapacity(self, _):
        self.needs("GET_CAPACITY")
        return {"available_capacity": CAPACITY}

    def ControllerModifyVolume(self, request):
        self.needs("MODIFY_VOLUME")
        volume = self.find(request.volume_id)
        volume.save(mutable={**volume.facts["mutable"], **request.mutable_parameters})

    def ControllerExpandVolume(self, request):
        self.needs("EXPAND_VOLUME")
        volume = self.find(request.volume_id)
        self.require(
            "ONLINE" not in self.lacks or not volume.facts["node"], "it grows only offline"
        )
        os.truncate(volume.file, max(volume.size, request.capacity_range.required_bytes))
        return {"capacity_bytes": volume.size, "node_expansion_required": True}

    def ControllerPublishVolume(self, request):
        self.needs("PUBLISH_UNPUBLISH_VOLUME")
        self.require(request.node_id == NODE and not request.readonly, "a wrong attachment")
        self.find(request.volume_id).save(node=NODE)
        return {"publish_context": {"example.com/lun": request.volume_id}}

    def ControllerUnpublishVolume(self, request):
        self.needs("PUBLISH_UNPUBLISH_VOLUME")
        self.require(request.node_id, "every node is detached")
        volume = self.find(request.volume_id)
        if request.node_id != NODE:
            return
        self.require(not volume.facts["staged"], "a volume is detached while staged")
        volume.save(node=None)

    def CreateSnapshot(self, request):
        """A snapshot is ready only when it is asked for again."""
        self.needs("CREATE_DELETE_SNAPSHOT")
        snapshot = Image(self.folder / "snapshots", id_for(request.name))
        if snapshot.facts is None:
            run("cp", "--sparse=always", self.find(request.source_volume_id).file, snapshot.file)
        snapshot.save(ready=snapshot.facts is not None, parameters=dict(request.parameters))
        return {
            "snapshot": {
                "snapshot_id": snapshot.id,
                "size_bytes": snapshot.size,
                "ready_to_use": snapshot.facts["ready"],
            }
        }

    def DeleteSnapshot(self, request):
        Image(self.folder / "snapshots", request.snapshot_id).remove()

    def attached(self, request):
        volume = self.find(request.volume_id)
        self.require(
            request.volume_context.get("example.com/name") == volume.facts["name"],
            "the volume's context is missing",
        )
        if "PUBLISH_UNPUBLISH_VOLUME" not in self.lacks:
            self.require(
                volume.facts["node"] and request.publish_context["example.com/lun"] == volume.id,
                "a volume is used before it is attached",
            )
        return volume

    def mount(self, volume, path, mount):
        options = ["rw"] + ["nouuid"] * (mount.fs_type == "xfs") + list(mount.mount_flags)
        run("mount", "-o", ",".join(options), self.open(volume), path)

    def open(self, volume):
        return volume.device or run("losetup", "--find", "--show", volume.file)

    def close(self, volume):
        if volume.device:
            run("losetup", "--detach", volume.device)
        while volume.device:
            time.sleep(0.02)

    def NodeStageVolume(self, request):
        self.needs("STAGE_UNSTAGE_VOLUME")
        volume, path = self.attached(request), request.staging_target_path
        self.require(os.path.isdir(path), "the staging folder is missing")
        volume.save(staged=path)
        if request.volume_capability.HasField("block"):
            self.open(volume)
        elif not is_mounted(path):
            self.mount(volume, path, request.volume_capability.mount)

    def NodeUnstageVolume(self, request):
        self.needs("STAGE_UNSTAGE_VOLUME")
        volume, path = self.find(request.volume_id), request.staging_target_path
        self.require(
            not any(map(is_mounted, volume.facts["published"])), "unstaged while published"
        )
        if is_mounted(path):
            run("umount", path)
        self.close(volume)
        volume.save(staged=None)

    def NodePublishVolume(self, request):
        volume, path = self.attached(request), request.target_path
        stages = "STAGE_UNSTAGE_VOLUME" not in self.lacks
        self.require(
            request.staging_target_path == (volume.facts["staged"] if stages else ""),
            "a volume is published before it is staged",
        )
        if is_mounted(path):
            return
        self.require(not os.path.exists(path), "the target is the plugin's to make")
        volume.save(published=[path])
        if request.volume_capability.HasField("block"):
            Path(path).touch()
            run("mount", "--bind", self.open(volume), path)
        else:
            os.mkdir(path)
            if stages:
                run("mount", "--bind", request.staging_target_path, path)
            else:
                self.mount(volume, path, request.volume_capability.mount)
        if request.readonly:
            run("mount", "-o", "remount,bind,ro", path)

    def NodeUnpublishVolume(self, request):
        volume, path = self.find(request.volume_id), request.target_path
        if is_mounted(path):
            run("umount", path)
        if os.path.exists(path):
            (os.rmdir if os.path.isdir(path) else os.unlink)(path)
        if "STAGE_UNSTAGE_VOLUME" in self.lacks:
            self.close(volume)
        volume.save(published=[])

    def NodeExpandVolume(self, request):
        """Not every kernel lets a test grow a mounted ext4."""
        self.needs("EXPAND_VOLUME")
        volume = self.find(request.volume_id)
        self.require(request.volume_path in volume.facts["published"], "it is not published there")
        run("losetup", "--set-capacity", volume.device)
        if request.volume_capability.mount.fs_type == "xfs":
            run("xfs_growfs", request.volume_path)

    def NodeGetVolumeStats(self, request):
        self.needs("GET_VOLUME_STATS")
        volume, path = self.find(request.volume_id), request.volume_path
        self.require(path in volume.facts["published"], "it is not published there")
        usage, disk = {"unit": "BYTES", "total": volume.size}, os.statvfs(path)
        if stat.S_ISDIR(os.stat(path).st_mode):
            usage["available"] = disk.f_bavail * disk.f_frsize
            usage["used"] = volume.size - usage["available"]
        trouble = self.setting("abnormal")
        return {
            "usage": [usage],
            "volume_condition": {"abnormal": bool(trouble), "message": trouble},
        }


def handler(plugin, method):
    def call(request, context):
        fields = plugin.serve(method, request, context) or {}
        return getattr(csi, method + "Response")(**fields).SerializeToString()

    return grpc.unary_unary_rpc_method_handler(call, getattr(csi, method + "Request").FromString)


def main():
    plugin = Plugin(Path(sys.argv[1]), sys.argv[2:])
    server = grpc.server(ThreadPoolExecutor(32))
    for service in csi.DESCRIPTOR.services_by_name.values():
        methods = {
            m.name: handler(plugin, m.name) for m in service.methods if hasattr(plugin, m.name)
        }
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service.full_name, methods)]
        )
    server.add_insecure_port(f"unix:{plugin.folder}/csi.sock")
    server.start()
    plugin.note("starts", os.getpid())
    server.wait_for_termination()


if __name__ == "__main__":
    main()
