# SPDX-License-Identifier: MIT
"""The sockets between a driver and Berth. driver-protocol.md is the contract."""

from __future__ import annotations

import json
import os
import socket
import struct
import sys
import threading
from typing import Any, NoReturn

from . import errors

Message = dict[str, Any]

# For each socket: the number of the driver's protocol, and the bytes of a message's id.
_SOCKETS = {"calls": (0x31, 4), "services": (0x30, 4), "events": (0x21, 0), "notices": (0x20, 0)}
_HANDSHAKE_BYTES = 8
_HEADER = struct.Struct(">BQ")
_REQUEST_ID = b"\x80\0\0\1"
_MESSAGE_LIMIT = (4 << 20) - len(_REQUEST_ID)

_encoder = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=os.fspath
)


def encode(message: Message) -> bytes:
    """Raises TypeError or ValueError for what Berth would not take."""
    body = _encoder.encode(message).encode()
    if len(body) > _MESSAGE_LIMIT:
        raise ValueError(f"a message of {len(body)} bytes is more than Berth takes")
    return body


def leave(why: str = "") -> NoReturn:
    """Ends the process from any thread. Berth starts another if it still wants one."""
    if why:
        print(f"warning: {sys.argv[0]}: {why}", file=sys.stderr, flush=True)
    os._exit(1 if why else 0)


class Connection:
    """One connection. Any thread may send, and one at a time may receive."""

    def __init__(self, folder: str, name: str) -> None:
        protocol, self._id_bytes = _SOCKETS[name]
        self._sending = threading.Lock()
        try:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(None)  # whatever default the driver has set
            self._socket.connect(os.path.join(folder, name))
            self._socket.sendall(b"\0SP\0" + struct.pack(">HH", protocol, 0))
        except OSError as error:
            leave(f"cannot connect to {folder}/{name}: {error}")
        self._reader = self._socket.makefile("rb")
        self._read(_HANDSHAKE_BYTES)

    def _read(self, count: int) -> bytes:
        try:
            data = self._reader.read(count)
        except ConnectionError:
            leave()
        if len(data) < count:
            leave()
        return data

    def receive(self) -> tuple[bytes, Message]:
        """The next message's id and body."""
        _, length = _HEADER.unpack(self._read(_HEADER.size))
        data = self._read(length)
        return data[: self._id_bytes], json.loads(data[self._id_bytes :].decode())

    def send(self, body: bytes, request_id: bytes = b"") -> None:
        try:
            with self._sending:
                self._socket.sendall(
                    _HEADER.pack(1, len(request_id) + len(body)) + request_id + body
                )
        except ConnectionError:
            leave()


class Services:
    """Asks for Berth's services, over a connection for each thread that is waiting."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._idle = [Connection(folder, "services")]
        # Berth takes 256 connections. Calls that wait for a lock must leave some to its holder.
        self._for_locks = threading.Semaphore(100)
        self._for_others = threading.Semaphore(140)

    def ask(self, request: Message) -> Message:
        """The answer, if it is done. Otherwise it raises a DriverError."""
        body = encode(request)
        with self._for_locks if request["service"] == "lock" else self._for_others:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = Connection(self._folder, "services")
            connection.send(body, _REQUEST_ID)
            _, answer = connection.receive()
            self._idle.append(connection)
        if answer["status"] != "done":
            raise errors.from_answer(answer)
        return answer
