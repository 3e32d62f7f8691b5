# SPDX-License-Identifier: MIT
"""A CSI client for the tests, on gRPC's own library. The working folder is the test's scratch."""

import json
import os
import subprocess

import csi_pb2
import grpc
import registration_pb2

MiB = 1 << 20
HERE = {"segments": {"csi.berth/node": "n1"}}
ELSEWHERE = {"segments": {"csi.berth/node": "n2"}}

channel = grpc.insecure_channel(
    os.environ["CSI_ENDPOINT"],
    [
        ("grpc.default_authority", "localhost"),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 100),
    ],
)
METHODS = {
    method.name: (schema, service.full_name, method)
    for schema in (csi_pb2, registration_pb2)
    for service in schema.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


def call(method, /, timeout=60, **fields):
    schema, service, known = METHODS[method]
    request = getattr(schema, known.input_type.name)(**fields)
    reply = channel.unary_unary(f"/{service}/{method}")(
        request.SerializeToString(), timeout=timeout
    )
    return getattr(schema, known.output_type.name).FromString(reply)


def fails(code, action, /, *arguments, saying="", **fields):
    """`action` is a method's name, or a function of this file."""
    got = "OK"
    try:
        if callable(action):
            action(*arguments, **fields)
        else:
            call(action, **fields)
    except grpc.RpcError as error:
        got = f"{error.code().name}: {error.details()}"
    assert got.startswith(code) and saying in got, f"expected {code}, {saying!r}; but got {got}"


def equal(got, expected):
    assert got == expected, f"expected {expected!r}, but got {got!r}"


def mount(mode="SINGLE_NODE_WRITER", **fields):
    return {"mount": fields, "access_mode": {"mode": mode}}


def block(mode="SINGLE_NODE_WRITER"):
    return {"block": {}, "access_mode": {"mode": mode}}


def create(name, size=16 * MiB, limit=0, capability=mount(), **fields):
    sizes = {"required_bytes": size, "limit_bytes": limit} if size or limit else None
    return call(
        "CreateVolume", name=name, capacity_range=sizes, volume_capabilities=[capability], **fields
    ).volume


def create_folder(name, **fields):
    return create(name, parameters={"class": "folders"}, **fields)


def delete(*ids):
    for volume_id in ids:
        call("DeleteVolume", volume_id=volume_id)


def path(target):
    return os.path.abspath(f"mnt/{target}")


def publish(volume_id, target, capability=mount(), **fields):
    call(
        "NodePublishVolume",
        volume_id=volume_id,
        target_path=path(target),
        volume_capability=capability,
        **fields,
    )


def publish_inline(volume_id, target, attributes, **fields):
    context = {"csi.storage.k8s.io/ephemeral": "true", **attributes}
    publish(volume_id, target, volume_context=context, **fields)


def unpublish(volume_id, target):
    call("NodeUnpublishVolume", volume_id=volume_id, target_path=path(target))


def expand(volume_id, size, limit=0):
    sizes = {"required_bytes": size, "limit_bytes": limit}
    return call("ControllerExpandVolume", volume_id=volume_id, capacity_range=sizes)


def expand_on_node(volume_id, target, size):
    sizes = {"required_bytes": size}
    return call(
        "NodeExpandVolume", volume_id=volume_id, volume_path=path(target), capacity_range=sizes
    )


def stats(volume_id, target):
    return call("NodeGetVolumeStats", volume_id=volume_id, volume_path=path(target))


def snapshot(name, source, **fields):
    return call("CreateSnapshot", name=name, source_volume_id=source, **fields).snapshot


def delete_snapshot(*ids):
    for snapshot_id in ids:
        call("DeleteSnapshot", snapshot_id=snapshot_id)


def volume_ids(**fields):
    return [entry.volume.volume_id for entry in call("ListVolumes", **fields).entries]


def snapshot_ids(**fields):
    return [entry.snapshot.snapshot_id for entry in call("ListSnapshots", **fields).entries]


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def berth(kind, *name):
    return json.loads(run("berthctl", "get", kind, *name, "--json"))


def write(target, text):
    with open(path(target), "w") as file:
        file.write(text)


def read(target):
    with open(path(target)) as file:
        return file.read()


def mounts_at(target):
    """The options of each mount at the target."""
    with open("/proc/self/mountinfo") as table:
        return [row[5].split(",") for row in map(str.split, table) if row[4] == path(target)]


def capacity(target):
    found = os.statvfs(path(target))
    return found.f_blocks * found.f_frsize
