# SPDX-License-Identifier: MIT
"""What Kubernetes' csi-sanity expects of a plugin with berth-csi's capabilities.

There is one check here for each of its cases that applies, with the inputs that it has by default:
volumes of exactly 10 GiB that grow by 1 GiB, names with capitals, one target in a folder that must
be empty afterwards, and no deadline. This is not csi-sanity, and shares no code with it.
"""

import os
import re

from client import call, equal, fails, mounts_at

SIZE, GROWN = 10 << 30, 11 << 30
SUFFIX = "-0A1B2C3D-4E5F6A7B"
ABSENT = "fake-vol-id-0a1b2c3d-4"
PARENT = os.path.abspath("mnt/csi-mount")
TARGET = PARENT + "/target"
INVALID = "INVALID_ARGUMENT"
CHECKS = []


class Session:
    """The calls of one check. It notes what they make, so that it can be removed."""

    def __init__(self, access, parameters):
        self.access, self.parameters, self.made = access, parameters, []

    def capability(self, mode="SINGLE_NODE_WRITER"):
        return {self.access: {}, "access_mode": {"mode": mode}}

    def create(self, stem="volume", required=SIZE, limit=SIZE, **fields):
        request = {
            "name": stem + SUFFIX,
            "volume_capabilities": [self.capability()],
            "capacity_range": {"required_bytes": required, "limit_bytes": limit},
            "parameters": self.parameters,
        }
        volume = ask("CreateVolume", **{**request, **fields}).volume
        assert volume.volume_id and volume.capacity_bytes >= required, volume
        self.made.append((self.remove_volume, volume.volume_id))
        return volume

    def new(self, stem="volume", **fields):
        return self.create(stem, **fields).volume_id

    def snapshot(self, source, stem="snapshot"):
        taken = ask("CreateSnapshot", name=stem + SUFFIX, source_volume_id=source).snapshot
        assert taken.snapshot_id and taken.creation_time.seconds and taken.ready_to_use, taken
        equal(taken.source_volume_id, source)
        self.made.append((self.remove_snapshot, taken.snapshot_id))
        return taken

    def snapshots(self, count):
        """Each is of a volume of its own."""
        return [self.snapshot(self.new(f"volume{n}"), f"snapshot{n}") for n in range(count)]

    def publish(self, volume_id, target=TARGET, mode="SINGLE_NODE_WRITER"):
        ask(
            "NodePublishVolume",
            volume_id=volume_id,
            target_path=target,
            volume_capability=self.capability(mode),
        )
        return volume_id

    def remove_volume(self, volume_id):
        ask("NodeUnpublishVolume", volume_id=volume_id, target_path=TARGET)
        ask("DeleteVolume", volume_id=volume_id)

    def remove_snapshot(self, snapshot_id):
        ask("DeleteSnapshot", snapshot_id=snapshot_id)

    def clean_up(self):
        """The newest goes first. What was asked for twice is removed twice."""
        for remove, name in reversed(self.made):
            remove(name)


def ask(method, /, **fields):
    return call(method, timeout=None, **fields)


def check(function):
    CHECKS.append(function)


def refusal(code, method, fields=lambda session: {}):
    def refused(session):
        fails(code, ask, method, **fields(session))

    check(refused)


def volumes(**fields):
    return [entry.volume.volume_id for entry in ask("ListVolumes", **fields).entries]


def snapshots(**fields):
    return [entry.snapshot for entry in ask("ListSnapshots", **fields).entries]


def offers(method):
    return {offer.rpc.type for offer in ask(method).capabilities}


def of_longest(stem):
    return stem.ljust(128 - len(SUFFIX), "a")


# ---- Identity


@check
def only_known_services_are_offered(_):
    for offer in ask("GetPluginCapabilities").capabilities:
        assert offer.service.type in (1, 2) or offer.volume_expansion.type in (1, 2), offer


@check
def the_probe_is_answered(_):
    assert ask("Probe").ready.value


@check
def the_name_is_well_formed(_):
    assert re.fullmatch(r"[a-zA-Z][\w.-]{0,61}[a-zA-Z]", ask("GetPluginInfo").name, re.ASCII)


# ---- Controller: volumes


@check
def the_controller_offers_what_these_checks_assume(_):
    equal(offers("ControllerGetCapabilities"), {1, 3, 4, 5, 6, 7, 9, 11, 12, 13})


@check
def capacity_needs_no_arguments(_):
    assert ask("GetCapacity").available_capacity > 0


@check
def a_list_of_volumes_needs_no_arguments(_):
    equal(volumes(), [])


refusal("ABORTED", "ListVolumes", lambda _: {"starting_token": "invalid-token"})


@check
def a_volume_is_listed_until_it_is_deleted(session):
    made = session.new(name="sanity", required=0, capacity_range=None)
    equal(volumes(), [made])
    ask("DeleteVolume", volume_id=made)
    equal(volumes(), [])


refusal(INVALID, "CreateVolume", lambda session: {"parameters": session.parameters})
refusal(
    INVALID,
    "CreateVolume",
    lambda session: {"name": "v" + SUFFIX, "parameters": session.parameters},
)


@check
def a_volume_needs_no_size(session):
    session.create(required=0, capacity_range=None)


@check
def a_size_needs_no_limit(session):
    session.create(limit=0)


@check
def a_repeat_gives_the_same_volume(session):
    equal(session.create(limit=0), session.create(limit=0))


@check
def a_repeat_with_twice_the_size_is_refused(session):
    session.create()
    fails("ALREADY_EXISTS", session.create, required=2 * SIZE, limit=2 * SIZE)


@check
def a_volume_takes_the_longest_name(session):
    session.create(of_longest("volume"), limit=0)


@check
def a_volume_is_made_from_a_snapshot_and_says_so(session):
    taken = session.snapshot(session.new()).snapshot_id
    copy = session.create("copy", volume_content_source={"snapshot": {"snapshot_id": taken}})
    equal(copy.content_source.snapshot.snapshot_id, taken)


@check
def an_absent_snapshot_is_not_copied(session):
    source = {"snapshot": {"snapshot_id": "non-existing-snapshot-id"}}
    fails("NOT_FOUND", session.create, volume_content_source=source)


@check
def a_volume_is_made_from_another(session):
    session.create("copy", volume_content_source={"volume": {"volume_id": session.new()}})


@check
def an_absent_volume_is_not_copied(session):
    fails("NOT_FOUND", session.create, volume_content_source={"volume": {"volume_id": ABSENT}})


refusal(INVALID, "DeleteVolume")


@check
def an_absent_volume_is_deleted(_):
    ask("DeleteVolume", volume_id="fake-vol-id")


@check
def a_volume_is_deleted(session):
    ask("DeleteVolume", volume_id=session.new(limit=0))
    equal(volumes(), [])


VALIDATE = "ValidateVolumeCapabilities"
refusal(INVALID, VALIDATE)
refusal(INVALID, VALIDATE, lambda session: {"volume_id": session.new(limit=0)})
refusal(
    "NOT_FOUND",
    VALIDATE,
    lambda session: {"volume_id": ABSENT, "volume_capabilities": [session.capability()]},
)


@check
def a_volume_has_the_capability_that_it_was_made_with(session):
    reply = ask(
        VALIDATE, volume_id=session.new(limit=0), volume_capabilities=[session.capability()]
    )
    equal(len(reply.confirmed.volume_capabilities), 1)


def growth(session, **fields):
    return {
        "capacity_range": {"required_bytes": GROWN},
        "volume_capability": session.capability(),
        **fields,
    }


refusal(INVALID, "ControllerExpandVolume", growth)
refusal(INVALID, "ControllerExpandVolume")


@check
def a_volume_grows_to_the_very_size(session):
    request = growth(session, volume_id=session.new(limit=0))
    equal(ask("ControllerExpandVolume", **request).capacity_bytes, GROWN)


# ---- Controller: snapshots


@check
def a_list_of_snapshots_needs_no_arguments(_):
    equal(snapshots(), [])


@check
def one_snapshot_of_three_is_found_by_its_id(session):
    wanted = session.snapshots(3)[1]
    equal(snapshots(snapshot_id=wanted.snapshot_id), [wanted])


@check
def an_absent_id_lists_nothing(_):
    equal(snapshots(snapshot_id="none-exist-id"), [])


@check
def one_snapshot_of_three_is_found_by_its_source(session):
    wanted = session.snapshots(3)[1]
    equal(snapshots(source_volume_id=wanted.source_volume_id), [wanted])


@check
def an_absent_source_lists_nothing(_):
    equal(snapshots(source_volume_id=ABSENT), [])


@check
def a_snapshot_is_listed_until_it_is_deleted(session):
    taken = session.snapshots(1)
    equal(snapshots(), taken)
    session.remove_snapshot(taken[0].snapshot_id)
    equal(snapshots(), [])


@check
def five_snapshots_are_a_page_of_two_and_the_rest(session):
    taken = session.snapshots(5)
    page = ask("ListSnapshots", max_entries=2)
    equal([entry.snapshot for entry in page.entries], taken[:2])
    equal(snapshots(starting_token=page.next_token), taken[2:])


refusal(INVALID, "DeleteSnapshot")


@check
def an_absent_snapshot_is_deleted(session):
    session.remove_snapshot("reallyfakesnapshotid")


@check
def a_snapshot_is_deleted_before_its_source(session):
    session.snapshots(1)


refusal(INVALID, "CreateSnapshot", lambda _: {"source_volume_id": "testId"})
refusal(INVALID, "CreateSnapshot", lambda _: {"name": "name"})


@check
def a_repeat_gives_the_same_snapshot(session):
    source = session.new()
    equal(session.snapshot(source), session.snapshot(source))


@check
def a_repeat_with_another_source_is_refused(session):
    session.snapshot(session.new())
    fails("ALREADY_EXISTS", session.snapshot, session.new("other"))


@check
def a_snapshot_takes_the_longest_name_twice(session):
    source, stem = session.new(), of_longest("snapshot")
    equal(session.snapshot(source, stem), session.snapshot(source, stem))


# ---- Node


@check
def the_node_offers_what_these_checks_assume(_):
    equal(offers("NodeGetCapabilities"), {2, 3, 4, 5, 6})


@check
def the_node_has_an_id_and_a_topology(_):
    node = ask("NodeGetInfo")
    assert (
        node.node_id and node.max_volumes_per_node >= 0 and node.accessible_topology.segments
    ), node


refusal(INVALID, "NodePublishVolume")
refusal(INVALID, "NodePublishVolume", lambda _: {"volume_id": ABSENT})
refusal(INVALID, "NodePublishVolume", lambda _: {"volume_id": ABSENT, "target_path": TARGET})


@check
def a_single_writer_gets_no_second_target(session):
    mode = "SINGLE_NODE_SINGLE_WRITER"
    made = session.publish(session.new(volume_capabilities=[session.capability(mode)]), mode=mode)
    fails("FAILED_PRECONDITION", session.publish, made, PARENT + "/other_target", mode)


refusal(INVALID, "NodeUnpublishVolume")
refusal(INVALID, "NodeUnpublishVolume", lambda _: {"volume_id": ABSENT})


@check
def the_target_comes_and_goes(session):
    made = session.publish(session.new())
    assert os.path.exists(TARGET)
    ask("NodeUnpublishVolume", volume_id=made, target_path=TARGET)
    assert not os.path.lexists(TARGET)


STATS, ELSEWHERE = "NodeGetVolumeStats", {"volume_path": "some/path"}
refusal(INVALID, STATS, lambda _: ELSEWHERE)
refusal(INVALID, STATS, lambda _: {"volume_id": ABSENT})
refusal("NOT_FOUND", STATS, lambda _: {"volume_id": ABSENT, **ELSEWHERE})
refusal(
    "NOT_FOUND", STATS, lambda session: {"volume_id": session.publish(session.new()), **ELSEWHERE}
)

EXPAND = "NodeExpandVolume"
refusal(
    INVALID,
    EXPAND,
    lambda session: {"volume_path": PARENT, "volume_capability": session.capability()},
)
refusal(
    INVALID,
    EXPAND,
    lambda session: {"volume_id": session.new(), "volume_capability": session.capability()},
)
refusal("NOT_FOUND", EXPAND, lambda _: {"volume_id": ABSENT, **ELSEWHERE})


@check
def the_node_finishes_what_the_controller_has_grown(session):
    request = {"volume_id": session.new(), "capacity_range": {"required_bytes": GROWN}}
    equal(ask("ControllerExpandVolume", **request).capacity_bytes, GROWN)
    session.publish(request["volume_id"])
    equal(ask(EXPAND, volume_path=TARGET, **request).capacity_bytes, GROWN)


def live(session, repeats):
    here = ask("NodeGetInfo").accessible_topology
    made = session.new(accessibility_requirements={"requisite": [here]})
    for _ in range(repeats):
        session.publish(made)
    equal(len(mounts_at("csi-mount/target")), 1)
    assert ask(STATS, volume_id=made, volume_path=TARGET).usage


check(lambda session: live(session, 1))
check(lambda session: live(session, 10))


def run_all(access="mount", **parameters):
    """Returns how many checks have passed. It stops at the first that fails."""
    for one in CHECKS:
        session = Session(access, parameters)
        os.mkdir(PARENT)
        one(session)
        session.clean_up()
        os.rmdir(PARENT)
    return len(CHECKS)
