# SPDX-License-Identifier: MIT
"""HTTP/2 by hand, for the requests that a gRPC library would never send."""

import os
import socket
import struct

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, GOAWAY = 0, 1, 3, 4, 7
END_STREAM, END_HEADERS = 1, 4


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def message(payload, flag=0, size=None):
    return struct.pack(">BI", flag, len(payload) if size is None else size) + payload


def headers(method, changes):
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/csi.v1.{method}",
        ":authority": "localhost",
        "content-type": "application/grpc",
        **changes,
    }
    return b"".join(
        bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()
        for name, value in fields.items()
        if value is not None
    )


def request(method, body, changes={}, end=END_STREAM):
    """A whole connection's bytes. The server is told to keep no table of headers."""
    return (
        PREFACE
        + frame(SETTINGS, 0, 0, struct.pack(">HI", 1, 0))
        + frame(HEADERS, END_HEADERS, 1, headers(method, changes))
        + frame(DATA, end, 1, body)
    )


def connect():
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(30)
    connection.connect(os.environ["CSI_ENDPOINT"].removeprefix("unix://"))
    return connection


def status_in(block):
    """Finds grpc-status. Its name is Huffman-coded; its digits are too short to gain by that."""
    name = bytes.fromhex("889acac8b21234da8f")
    if name not in block:
        return None
    value = block[block.index(name) + len(name) :]
    return int(value[1 : 1 + value[0]])


def outcome(sent):
    """The status that these bytes are answered with, or None if the connection just ends."""
    with connect() as connection, connection.makefile("rb") as replies:
        try:
            connection.sendall(sent)
            while len(head := replies.read(9)) == 9:
                payload = replies.read(int.from_bytes(head[:3], "big"))
                if head[3] == HEADERS and status_in(payload) is not None:
                    return status_in(payload)
        except ConnectionError:
            pass
    return None
