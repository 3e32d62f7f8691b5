# SPDX-License-Identifier: MIT
"""What a driver declares, and how a request becomes a call of its callback."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import time
from typing import Any, Callable, ContextManager, Literal, NamedTuple, NoReturn, Sequence
from typing import TypeVar, get_args

from . import wire
from .call import Call, Event
from .errors import DriverError, Failed, TryAgain, Uncertain
from .wire import Message
from .workers import Workers

Threads = Literal["serial", "parallel"]
Access = Literal["one-node", "one-workload", "many-readers", "many-nodes"]
Attribute = Literal["read-only", "managed", "selinux", "existing-path"]
ParamFlag = Literal["required", "changeable", "source", "modifiable", "or-tag", "limits-size"]
ParamType = Literal[
    "text", "number", "flag", "size", "duration", "path", "list", "choice", "secret-file", "map"
]
Flag = Literal[
    "ephemeral",
    "network",
    "mount-options",
    "enforces-size",
    "atomic-snapshots",
    "freezes",
    "formats",
    "block",
    "yields",
]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_PROTOCOL = 1
_PURE = ("can_support", "volume_id")

# Every callback, and where the reply has the dictionary that it returns: "" is the top.
_CALLBACKS = {
    "init": "results",
    "notify": "results",
    "can_support": "results",
    "volume_id": "results",
    "node_info": "results",
    "identify_node": "results",
    "new_mounter": "",
    "new_attacher": "",
    "provision": "results",
    "delete_volume": "results",
    "recycle": "results",
    "expand": "results",
    "modify": "results",
    "check_health": "results",
    "usage": "usage",
    "pool_usage": "pool",
    "estimate_snapshot": "estimate",
    "create_snapshot": "results",
    "finish_snapshot": "results",
    "delete_snapshot": "results",
    "clone_snapshot": "results",
    "roll_back": "results",
    "set_alias": "results",
    "set_up": "results",
    "tear_down": "results",
    "attach": "results",
    "detach": "results",
    "is_attached": "results",
    "open_device": "results",
    "refresh_device": "results",
    "fence": "results",
    "close_device": "results",
}

# The keys that a callback's dictionary may have, where they are not the driver's to choose.
_KEYS = {
    "new_mounter": ("attributes", "callbacks"),
    "new_attacher": ("attributes", "callbacks"),
    "usage": ("capacity", "used", "available", "inodes", "inodes_used"),
    "pool_usage": ("capacity", "used", "available", "metadata_capacity", "metadata_used", "flags"),
    "estimate_snapshot": ("duration_ms", "used", "needed", "flags"),
}


def _known(what: str, names: Sequence[str], choices: Sequence[str]) -> list[str]:
    """Berth ignores a name that it does not know, so a misspelt one is caught here."""
    if isinstance(names, str):
        raise TypeError(f"give each {what} in a list, like [{names!r}]")
    for name in names:
        if name not in choices:
            raise ValueError(f"{name!r} is no {what}; there are: {', '.join(choices)}")
    return list(names)


class Param(NamedTuple):
    """A setting or param. Berth checks its value and fills in the default, like "10GiB" or 3."""

    name: str
    type: ParamType = "text"
    help: str | None = None
    default: str | int | bool | list[str] | dict[str, str] | None = None
    flags: Sequence[ParamFlag] = ()
    choices: Sequence[str] = ()

    def describe(self) -> Message:
        as_written = self.default is None or isinstance(self.default, str)
        return {
            "name": self.name,
            "type": self.type,
            "help": self.help,
            "default": self.default if as_written else json.dumps(self.default),
            "flags": _known("flag of a param", self.flags, get_args(ParamFlag)),
            "choices": "|".join(_known("choice", self.choices, self.choices)) or None,
        }


def _describe_bug(call: Call, error: BaseException) -> Uncertain:
    """Logs the traceback through Berth, which takes the call's secrets out of it."""
    import traceback  # it is slow to import, and seldom needed

    for line in "".join(traceback.format_exception(None, error, error.__traceback__)).splitlines():
        with contextlib.suppress(DriverError, ValueError):
            call.log(line, "error")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == sys.argv[0]]
    place = f"{os.path.basename(own[-1].filename)}:{own[-1].lineno}: " if own else ""
    return Uncertain(f"{place}{type(error).__name__}: {str(error)[:2000]}")


class Driver:
    """A driver. Declare it, add its callbacks with @driver.callback, and end with driver.run().

    With `threads="parallel"`, callbacks run on several threads at once, but never two for one
    volume. `attributes` are those of its mounter.
    """

    def __init__(
        self,
        name: str,
        *,
        version: str | None = None,
        summary: str | None = None,
        types: Sequence[str] | None = None,
        threads: Threads = "serial",
        flags: Sequence[Flag] = (),
        access: Sequence[Access] = (),
        attributes: Sequence[Attribute] = (),
        settings: Sequence[Param] = (),
        class_params: Sequence[Param] = (),
        volume_params: Sequence[Param] = (),
    ) -> None:
        self._description: Message = {
            "status": "done",
            "protocol": _PROTOCOL,
            "name": name,
            "version": version,
            "summary": summary,
            "types": types,
            "threads": threads,
            "flags": _known("flag of a driver", flags, get_args(Flag)),
            "access": _known("access mode", access, get_args(Access)),
            "attributes": _known("attribute of a mounter", attributes, get_args(Attribute)),
            "settings": [param.describe() for param in settings],
            "class_params": [param.describe() for param in class_params],
            "volume_params": [param.describe() for param in volume_params],
        }
        self._callbacks: dict[str, Callable[..., Any]] = {}
        self._turn: ContextManager[object] = contextlib.nullcontext()
        if threads == "serial":
            self._turn = threading.Lock()
        self._starting = threading.Lock()
        self._started = False
        self._connected = threading.Event()

    def callback(self, function: _Function) -> _Function:
        """Makes the function the callback of its name, such as set_up.

        It takes a Call, and returns None or its results. notify also takes an Event.
        """
        _known("callback", [function.__name__], list(_CALLBACKS))
        self._callbacks[function.__name__] = function
        return function

    def reconcile(self, volume: str) -> None:
        """Asks Berth to look at the volume again, and to skip its back-off. For any thread."""
        if self._connected.is_set():  # until then Berth has told it of no volume
            self._notices.send(wire.encode({"reconcile": volume}))

    def run(self) -> NoReturn:
        """Serves Berth until it hangs up."""
        if len(sys.argv) != 2 or not os.path.exists(os.path.join(sys.argv[1], "calls")):
            sys.exit(f"This is a driver, which Berth runs. Try: berthctl driver info {sys.argv[0]}")
        folder = sys.argv[1]
        self._services = wire.Services(folder)
        self._notices = wire.Connection(folder, "notices")
        self._connected.set()
        if "notify" in self._callbacks:
            events = wire.Connection(folder, "events")
            threading.Thread(target=self._hear_events, args=[events], daemon=True).start()
        Workers(wire.Connection(folder, "calls"), self._answer).run()

    def _start(self, call: Call) -> None:
        with self._starting:
            if not self._started and "init" in self._callbacks:
                try:
                    self._callbacks["init"](call)
                except DriverError as error:
                    raise TryAgain(str(error), error.reason) from error
                except Exception as error:
                    raise TryAgain(str(_describe_bug(call, error))) from error
            self._started = True

    def _invoke(self, name: str, call: Call) -> None:
        if name not in self._callbacks:
            raise Failed(f"the driver has no {name}", "unsupported")
        if name in _PURE:
            returned = self._callbacks[name](call)
        else:
            self._start(call)
            with self._turn:
                returned = self._callbacks[name](call)
        if returned is None:
            return
        if not isinstance(returned, dict):
            raise TypeError(f"{name} must return a dict or None, not {type(returned).__name__}")
        if name == "check_health":
            raise TypeError("check_health must return None; it reports with call.health()")
        if name in _KEYS:
            _known(f"key of {name}", list(returned), _KEYS[name])
        place = _CALLBACKS[name]
        if place == "results":
            call.results.update(returned)
        else:
            call.reply.update({place: returned} if place else returned)

    def _answer(self, request: Message) -> bytes:
        name = request["call"]
        if name == "describe":
            return wire.encode({**self._description, "callbacks": list(self._callbacks)})
        if name == "sync":
            return wire.encode({"status": "done"})
        call = Call(request, self._services)
        try:
            try:
                self._invoke(name, call)
                outcome = {"status": "done"}
            except DriverError as error:
                outcome = error.to_reply()
            return wire.encode({**call.reply, "results": call.results, **outcome})
        except BaseException as error:  # also SystemExit, which would end only this thread
            return wire.encode(_describe_bug(call, error).to_reply())

    def _notify(self, call: Call, event: Event) -> None:
        try:
            with self._turn:
                self._callbacks["notify"](call, event)
        except BaseException as error:  # the next event must still be delivered
            _describe_bug(call, error)

    def _start_for_event(self, call: Call) -> None:
        """An event is no call, so an init that needs most services succeeds only in a later one."""
        told = False
        while not self._started:
            try:
                self._start(call)
            except TryAgain as error:
                if not told:
                    with contextlib.suppress(DriverError):
                        call.log(f"events wait, since init has failed: {error}", "warning")
                told = True
                time.sleep(1)

    def _hear_events(self, events: wire.Connection) -> NoReturn:
        while True:
            _, message = events.receive()
            call = Call(message, self._services)
            self._start_for_event(call)
            number = message["number"]
            self._notify(call, Event(message["event"], message.get("volume") or "", number))
            for volume in message.get("volumes") or ():
                self._notify(call, Event("up", volume, number))
