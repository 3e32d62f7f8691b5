# SPDX-License-Identifier: MIT
"""One call of a driver: its arguments, its results, and Berth's services."""

from __future__ import annotations

import os
import time
from typing import Any, Literal, Mapping, NamedTuple, Sequence, Union

from .errors import sendable
from .wire import Message, Services

# Settings, params, facts or results. Sizes are bytes, and durations are milliseconds.
Values = dict[str, Any]
Path = Union[str, "os.PathLike[str]"]
LogLevel = Literal["error", "warning", "info", "debug"]
Health = Literal["healthy", "degraded", "unreachable", "stale", "missing"]
Readiness = Literal["started", "mount", "fuse", "file", "socket", "output"]

_LOG_LEVELS = ("error", "warning", "info", "debug")


class Volume(NamedTuple):
    """A volume's specification. With the flag "class", its params are a class's."""

    name: str
    type: str
    access: str
    flags: list[str]
    bytes: int  # the size asked for; 0 if none was
    params: Values
    memory: dict[str, str]  # what Call.remember has kept for this storage
    mount_options: str
    tag: str  # 32 hex digits, fixed for this storage and daemon: mark what you make
    root_uid: int | None
    root_gid: int | None
    root_mode: int | None
    fs: str | None

    @property
    def read_only(self) -> bool:
        return "read-only" in self.flags

    @property
    def provisioned(self) -> bool:
        """Only such a volume may be deleted."""
        return "provisioned" in self.flags


class Snapshot(NamedTuple):
    """A snapshot. After a crash its facts are missing."""

    id: str
    flags: list[str]
    source: Volume
    facts: Values


class Event(NamedTuple):
    """A volume is "up" or "down". After a "reset", forget all: "up" follows for each that is."""

    type: str
    volume: str
    number: int


class Output(NamedTuple):
    """How a program ended, and the first MiB of what it printed."""

    exit_status: int
    output: str
    errors: str


class Pool(NamedTuple):
    """A folder for volumes. In pool_usage it may not exist yet, so measure `existing`."""

    path: str
    existing: str


def _read_volume(given: Message) -> Volume:
    return Volume._make(map(given.__getitem__, Volume._fields))


def _command(
    arguments: Sequence[Path],
    environment: Mapping[str, str] | None,
    input: str | None,
    timeout_ms: int = 0,
) -> Message:
    if isinstance(arguments, str):
        raise TypeError("give the program and its arguments as a list, as no shell is involved")
    return {
        "arguments": list(arguments),
        "environment": [f"{name}={value}" for name, value in (environment or {}).items()],
        "input": input,
        "timeout_ms": timeout_ms,
    }


def _flags(**given: bool) -> list[str]:
    return [name.replace("_", "-") for name, is_set in given.items() if is_set]


class Call:
    """What a callback is given. It is valid until the callback returns.

    A service that fails raises a DriverError, which the callback may let pass. In notify, only
    log, reconcile and the records work.
    """

    def __init__(self, request: Message, services: Services) -> None:
        self._request = request
        self._services = services
        self._deadline: float = time.monotonic() + request.get("time_left_ms", 0) / 1000
        self.settings: Values = request.get("settings") or {}
        self.facts: Values = request.get("facts") or {}
        self.node: str = request.get("node") or ""
        self.epoch: int = request.get("epoch") or 0
        self.target: str = request.get("target") or ""  # the folder that a mounter mounts on
        self.alias: str = request.get("alias") or ""
        self.results: Values = {}  # they are journalled, so they hold no secret
        self.reply: Message = {}  # what else the reply is to have

    def _part(self, key: str) -> Message:
        part: Message | None = self._request.get(key)
        if part is None:
            raise AttributeError(f"this call has no {key}")
        return part

    @property
    def volume(self) -> Volume:
        return _read_volume(self._part("volume"))

    @property
    def snapshot(self) -> Snapshot:
        given = self._part("snapshot")
        return Snapshot(given["id"], given["flags"], _read_volume(given["source"]), given["facts"])

    def ask(self, service: str, **arguments: Any) -> Message:
        """Uses a service by its name in driver-protocol.md."""
        return self._services.ask({"service": service, "id": self._request.get("id"), **arguments})

    # The call itself.

    def time_left_ms(self) -> int:
        """Pass it to whatever blocks. At the deadline the driver's process is killed."""
        return max(int((self._deadline - time.monotonic()) * 1000), 0)

    def _follow(self, answer: Message) -> bool:
        self._deadline = time.monotonic() + answer["time_left_ms"] / 1000
        return bool(answer["cancelled"])

    def cancelled(self) -> bool:
        """Whether the call has been called off, or has passed its deadline."""
        return self._follow(self.ask("cancelled"))

    def progress(self, done: int, total: int = 0) -> bool:
        """Reports how far a long call has come, and returns whether it is cancelled."""
        return self._follow(self.ask("progress", done=done, total=total))

    def log(self, message: str, level: LogLevel = "info") -> None:
        """Writes to Berth's log, without the secrets that this call has read."""
        if _LOG_LEVELS.index(level) <= _LOG_LEVELS.index(self._request["log_level"]):
            self.ask("log", level=level, message=sendable(message))

    def health(self, finding: Health, message: str) -> None:
        """The finding of check_health. Without one, the volume is healthy."""
        self.reply.update(health=finding, health_message=sendable(message))

    def remember(self, key: str, text: str | None) -> None:
        """Keeps the text in volume.memory, across teardowns and reboots. None drops it."""
        self.reply.setdefault("remember", {})[key] = text

    def reconcile(self, volume: str) -> None:
        """Asks Berth to look at the volume again. Outside of a call, use Driver.reconcile."""
        self.ask("reconcile", volume=volume)

    # Secrets. Messages and the log never show those that the call has read.

    def secret(self, file: Path) -> str:
        """What the file holds, less its last line break."""
        return str(self.ask("secret", file=file)["secret"])

    def secret_map(self, file: Path) -> dict[str, str]:
        """The secrets in a file of KEY=VALUE lines, or of one JSON object."""
        return dict(self.ask("secret_map", file=file)["secrets"])

    # Other programs. No shell is involved, and a secret goes in as `input`.

    def run(
        self,
        arguments: Sequence[Path],
        *,
        environment: Mapping[str, str] | None = None,
        input: str | None = None,
        timeout_ms: int = 0,
    ) -> Output:
        """Runs a program to its end, whatever its exit status. It is killed at the deadline."""
        answer = self.ask("run", **_command(arguments, environment, input, timeout_ms))
        return Output(answer["exit_status"], answer["output"], answer["errors"])

    def start_helper(
        self,
        arguments: Sequence[Path],
        target: Path,
        *,
        environment: Mapping[str, str] | None = None,
        input: str | None = None,
    ) -> None:
        """Starts a program that ends by itself once unmounted, and waits until it has mounted."""
        self.ask("start_helper", target=target, **_command(arguments, environment, input))

    def run_helper(
        self,
        name: str,
        arguments: Sequence[Path],
        *,
        ready: Readiness = "started",
        sign: Path | None = None,
        user: str | None = None,
        environment: Mapping[str, str] | None = None,
        input: str | None = None,
        timeout_ms: int = 0,
        stop_ms: int = 0,
        optional: bool = False,
        read_only: bool = False,
    ) -> None:
        """Starts a program that Berth watches, and stops at teardown. Waits until it is ready."""
        self.ask(
            "run_helper",
            name=name,
            ready=ready,
            sign=sign,
            user=user,
            stop_ms=stop_ms,
            flags=_flags(optional=optional, read_only=read_only),
            **_command(arguments, environment, input, timeout_ms),
        )

    def stop_helper(self, name: str) -> None:
        """Stops a helper of this volume, if it runs."""
        self.ask("stop_helper", name=name)

    # Mounts.

    def mount(self, source: Path, target: Path, type: str, options: str = "") -> None:
        """Does nothing if the target is mounted already."""
        self.ask("mount", source=source, target=target, type=type, options=options)

    def unmount(self, target: Path, *, dead: bool = False) -> None:
        """Does nothing if nothing is mounted. `dead` is only for a mount whose server is gone."""
        self.ask("unmount", target=target, flags=_flags(dead=dead))

    def is_mounted(self, target: Path) -> bool:
        return bool(self.ask("is_mounted", target=target)["mounted"])

    # Pools and trees. None of these follows a link or enters a mount.

    def open_pool(self, pool: Path | None = None) -> Pool:
        """Fails if the pool's disk has gone missing. None is the driver's own pool."""
        answer = self.ask("open_pool", pool=pool)
        return Pool(answer["path"], answer["existing"])

    def empty_tree(self, folder: Path) -> None:
        self.ask("empty_tree", folder=folder)

    def remove_tree(self, parent: Path, name: str) -> None:
        self.ask("remove_tree", parent=parent, name=name)

    def copy(
        self,
        source: Path,
        target: Path,
        *,
        atomic: bool = False,
        no_sync: bool = False,
        unshared: bool = False,
    ) -> None:
        """Copies a file or device into an empty file, or a tree into an empty folder."""
        flags = _flags(atomic=atomic, no_sync=no_sync, unshared=unshared)
        self.ask("copy", source=source, target=target, flags=flags)
        self.cancelled()  # its progress has moved the deadline

    def estimate_copy(self, source: Path, folder: Path) -> Values:
        """What that copy would take, in the form that estimate_snapshot returns."""
        return dict(self.ask("estimate_copy", source=source, folder=folder)["estimate"])

    # The driver's own records and locks.

    def read_record(self, key: str) -> str | None:
        text: str | None = self.ask("read_record", key=key)["text"]
        return text

    def write_record(self, key: str, text: str | None) -> None:
        """The record is on disk when this returns. None removes it."""
        self.ask("write_record", key=key, text=text)

    def lock(self, name: str) -> None:
        """Holds the lock, across threads and processes, until the call ends."""
        self.ask("lock", name=name)
