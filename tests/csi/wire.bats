#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# berth-csi and requests that are malformed, too large, or never finished.

source "$BATS_TEST_DIRNAME/csi.bash"

@test "a malformed request gets an error code, and changes nothing" {
    serve
    csi <<'END'
from frames import *
create_folder("db")
DELETE, PROBE = "Controller/DeleteVolume", "Identity/Probe"
for code, sent in [
    (0, request(PROBE, message(b""))),
    (0, request(PROBE, message(b"\x78\x01"), {":authority": "/run/csi.sock", "grpc-timeout": "99999999H"})),
    (13, request(DELETE, b"")),
    (13, request(DELETE, b"\0\0")),
    (13, request(DELETE, message(b"\x0a\x02db", size=9))),
    (13, request(DELETE, message(b"\x0a\x02db") * 2)),
    (13, request(DELETE, message(b"\x0a\x02db", flag=7))),
    (12, request(DELETE, message(b"\x0a\x02db", flag=1))),
    (13, request(DELETE, message(b"\x0a\x7fdb"))),
    (13, request(DELETE, message(b"\x0a" + b"\xff" * 11))),
    (13, request(DELETE, message(b"\x08\x01"))),
    (3, request(DELETE, message(b"\x0a\x04db\0x"))),
    (3, request(DELETE, message(b"\x0a\x03db\xff"))),
    (13, request(DELETE, message(b"\x0a\x02db"), {"grpc-timeout": "soon"})),
    (3, request(DELETE, message(b"\x0a\x02db"), {"content-type": "text/plain"})),
    (3, request(DELETE, message(b"\x0a\x02db"), {":method": "GET"})),
    (12, request(DELETE, message(b"\x0a\x02db"), {":path": None})),
    (12, request(DELETE + "s", message(b"\x0a\x02db"))),
    (8, request(DELETE, message(b"", size=0xFFFFFFFF), end=0)),
    (None, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
    (None, PREFACE + b"\xff" * 64),
]:
    equal((outcome(sent), sent), (code, sent))
equal(volume_ids(), ["db"])
delete("db")
END
    ends_bare
}

@test "what is too large is refused, and the connection goes on" {
    serve
    csi <<'END'
for size in 4 * MiB, 32 * MiB:
    fails("RESOURCE_EXHAUSTED", create, "a" * size, saying="over the limit")
fails("RESOURCE_EXHAUSTED", "CreateVolume", name="db", volume_capabilities=[{}] * 200000)
fails("INVALID_ARGUMENT", create, "db", parameters={"class": "a" * MiB})
fails("INVALID_ARGUMENT", publish, "db", "a/" * MiB)
fails("INVALID_ARGUMENT", snapshot, "monday", "db", parameters={"100% é\nx": ""}, saying='"100% é x"')
delete(create_folder("a" * 3 * MiB).volume_id)
END
    ends_bare
}

@test "clients that stall or hang up keep no other waiting, and leave no descriptor open" {
    start_plugin
    descriptors() { find "/proc/$PLUGIN/fd" -mindepth 1 | wc -l; }
    before=$(descriptors)
    csi <<'END'
from frames import *
whole = request("Identity/Probe", message(b""))
stalled = []
for cut in range(len(whole) + 1):
    stalled.append(connect())
    stalled[-1].sendall(whole[:cut])
    with connect() as leaving:
        leaving.sendall(whole[:cut])
equal(call("GetPluginInfo").name, "csi.berth")
END
    is_as_before() { equal "$(descriptors)" "$before"; }
    eventually is_as_before
    stop_plugin
}
