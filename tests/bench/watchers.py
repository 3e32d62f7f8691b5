#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""usage: watchers.py HOST PORT COUNT

Opens the two watches of a node at rest for each of the nodes n0, n1 and so on, and prints "ready".
For each line on standard input it then prints how many bytes they have been sent since the last.
"""
import asyncio
import base64
import json
import sys

host, port, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
received = 0


async def open_watch(first, end):
    keys = [base64.b64encode(f"/berth/{key}".encode()).decode() for key in (first, end)]
    body = json.dumps({"create_request": {"key": keys[0], "range_end": keys[1]}})
    reader, writer = await asyncio.open_connection(host, port)
    head = f"POST /v3/watch HTTP/1.1\r\nHost: etcd\r\nContent-Length: {len(body)}"
    writer.write(f"{head}\r\n\r\n{body}".encode())
    await reader.readuntil(b'"created":true}}\n\r\n')
    return asyncio.create_task(follow(reader, writer))


async def follow(reader, writer):
    global received
    while data := await reader.read(65536):
        received += len(data)
    writer.close()
    sys.exit("watchers.py: etcd ended a watch")


async def main():
    global received
    watches = []
    for node in range(count):
        watches.append(await open_watch(f"nodes/n{node}/", f"nodes/n{node}0"))
        watches.append(await open_watch("controller", "members0"))
    print("ready", flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        print(received, flush=True)
        received = 0


asyncio.run(main())
