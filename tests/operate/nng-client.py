#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""usage: nng-client.py SOCKET REQUEST...

Sends the requests through libnng, on one connection, and prints each reply on a line.
"""
import ctypes
import sys

nng = ctypes.CDLL("libnng.so.1")
socket = ctypes.c_uint32()


def call(function, *arguments):
    status = function(*arguments)
    if status != 0:
        sys.exit(f"{function.__name__} gave {status}")


call(nng.nng_req0_open, ctypes.byref(socket))
call(nng.nng_socket_set_ms, socket, b"req:resend-time", -1)
call(nng.nng_socket_set_ms, socket, b"recv-timeout", 30000)
call(nng.nng_dial, socket, f"ipc://{sys.argv[1]}".encode(), None, 0)
for request in map(str.encode, sys.argv[2:]):
    reply = ctypes.create_string_buffer(1 << 20)
    length = ctypes.c_size_t(len(reply))
    call(nng.nng_send, socket, request, ctypes.c_size_t(len(request)), 0)
    call(nng.nng_recv, socket, reply, ctypes.byref(length), 0)
    print(reply[: length.value].decode())
call(nng.nng_close, socket)
