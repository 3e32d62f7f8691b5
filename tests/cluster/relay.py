#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""usage: relay.py HOST PORT ETCD-PORT FOLDER

Passes requests on to etcd, up to the first whose keys or values have the text that is in
FOLDER/stop-at. It makes FOLDER/relay-stopped then, and passes that request on never.
What etcd sends back is also added to FOLDER/relay-answers, and each transaction to
FOLDER/relay-guards, as a line of JSON with the keys that it `compares` and `writes`.
"""
import base64
import json
import pathlib
import re
import socket
import sys
import threading

host, port, etcd_port = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
folder = pathlib.Path(sys.argv[4])


def is_the_one(body):
    mark = folder / "stop-at"
    text = mark.read_bytes().strip() if mark.exists() else None
    field = rb"key" if text and text.startswith(b"/") else rb"value"
    found = re.findall(rb'"' + field + rb'":"([^"]*)"', body)
    return text and any(text in base64.b64decode(item) for item in found)


def note_guards(txn):
    def keys(items):
        found = re.findall(r'"key": "([^"]*)"', json.dumps(items))
        return [base64.b64decode(key).decode().removeprefix("/berth/") for key in found]

    line = json.dumps({"compares": keys(txn["compare"]), "writes": keys(txn["success"])})
    with open(folder / "relay-guards", "a") as log:
        log.write(line + "\n")


def pass_answers(etcd, client):
    with client:
        while data := etcd.recv(65536):
            with open(folder / "relay-answers", "ab") as log:
                log.write(data)
            client.sendall(data)
        client.shutdown(socket.SHUT_RDWR)


def pass_requests(client):
    etcd = socket.create_connection((host, etcd_port))
    threading.Thread(target=pass_answers, args=(etcd, client), daemon=True).start()
    requests = client.makefile("rb")
    while head := b"".join(iter(lambda: requests.readline().rstrip(), b"")):
        path = head.split()[1]
        body = requests.read(int(re.search(rb"Content-Length: (\d+)", head)[1]))
        if is_the_one(body):
            (folder / "relay-stopped").touch()
            return
        if b'"compare"' in body:
            note_guards(json.loads(body))
        etcd.sendall(b"POST %s HTTP/1.1\r\nHost: etcd\r\n" % path)
        etcd.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    etcd.shutdown(socket.SHUT_RDWR)


with socket.create_server((host, port)) as server:
    (folder / "relay-ready").touch()
    while True:
        threading.Thread(target=pass_requests, args=server.accept()[:1]).start()
