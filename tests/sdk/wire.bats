#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The wire to a driver's process: its page, and programs that send rubbish, too much or nothing.

source "$BATS_TEST_DIRNAME/programs.bash"

# members STRUCT: the names of the functions in that struct of the installed header.
members() {
    sed -n "/^struct $1 {/,/^};/p" "$BERTH_PREFIX/include/berth/driver.h" | grep -oP '\(\*\K\w+(?=\))'
}

# constants FIRST: the header's names from BERTH_FIRST to the next empty line, as the wire spells them.
constants() {
    sed -n "/^#define BERTH_$1\\b/,/^\$/p" "$BERTH_PREFIX/include/berth/driver.h" |
        grep -oP '^#define BERTH_(DRIVER_|VOLUME_|MOUNTER_|SNAPSHOT_|POOL_|UNMOUNT_|COPY_|READY_|HELPER_|LOG_|EVENT_)?\K\w+(?= )' |
        tr 'A-Z_' 'a-z-'
}

# lacking FORMAT FILE...: the names on standard input that the files do not have in that form.
lacking() {
    local name

    while read -r name; do
        grep -qE -- "${1//NAME/$name}" "${@:2}" || echo "$name"
    done
}

serve_rogue() {
    use_program rogue
    mkdir -p data site
    config <<<"drivers = ( { name = \"rogue\"; timeout = \"${1:-1m}\"; } );"
    start
}

# rogue TRICK [NAME]
rogue() {
    echo "volumes = ( { name = \"${2:-v}\"; type = \"rogue\"; $(at "${2:-v}")
        params = { trick = \"$1\"; path = \"$T/data\"; file = \"$T/secret\"; }; } );"
}

# refuses_trick TRICK PART...: status gives those parts for a volume that plays it. Then that goes.
refuses_trick() {
    apply_without_waiting < <(rogue "$1")
    eventually reports "${@:2}"
    unmounted mnt/v
    berthctl delete -f applied.conf
    eventually berthctl driver restart rogue # a last try of the volume may get it killed again
    settle
}

site_works() {
    apply <<<"volumes = ( $(folder site "$(at site)") );"
    mounted mnt/site
}

# refused NAME PART...
refused() {
    exits 1 berthctl driver info "$1.driver"
    says "${@:2}"
}

# describes JSON PART...: the driver is refused with that added to its description.
describes() {
    DESCRIPTION=$1 refused drivers/rogue "${@:2}"
}

@test "the wire, its page and the Python package have all that the header has" {
    page=$BERTH_PREFIX/share/doc/berth/driver-protocol.md
    package=("$BERTH_PREFIX"/libexec/berth/python/berth_driver/*.py)
    wire=("$TOP"/core/plugin/wire/*.[ch] "$TOP/core/model/spec.c")
    callbacks=$({ members berth_driver && members berth_mounter && members berth_attacher; } |
        grep -vx destroy)
    # These only read a request's values or write a reply's, which are plain JSON on the wire.
    services=$(members berth_host | grep -vxE \
        'time_left_ms|fail(_errno)?|print|settings|text|number|item|map|key|set_(text|number|entry)|add_item|health|remember')
    names=$(for first in TEXT REQUIRED DRIVER_EPHEMERAL MOUNTER_READ_ONLY ONE_NODE; do constants $first; done)
    more=$(for first in VOLUME_READ_ONLY SNAPSHOT_ATOMIC POOL_THIN UNMOUNT_DEAD COPY_ATOMIC \
        READY_STARTED HELPER_OPTIONAL LOG_ERROR HEALTHY; do constants $first; done)
    keys=$(grep -oP '^#define BERTH_KEY_\w+ +"\K[^"]+' "$BERTH_PREFIX/include/berth/driver.h")
    contains "$callbacks $services $names $more $keys" set_alias close_device estimate_copy \
        secret-file yields temporary no-sync berth.device

    equal "$(lacking "\`NAME\`" "$page" <<<"$callbacks"$'\n'"$services"$'\n'"$names"$'\n'"$more"$'\n'"$keys")" ""
    equal "$(lacking '[( ]NAME[,)]|"NAME"' "$TOP"/core/plugin/wire/{callback-table.h,proxy.c} <<<"$callbacks")" init
    equal "$(lacking '\{"NAME", serve_' "${wire[@]}" <<<"$services")" ""
    equal "$(lacking '"NAME"' "${wire[@]}" <<<"$names"$'\n'"$more")" ""
    equal "$(lacking '"NAME": "' "${package[@]}" <<<"$callbacks")" ""
    equal "$(lacking 'def NAME\(' "${package[@]}" <<<"$services")" ""
    equal "$(lacking '"NAME"' "${package[@]}" <<<"$names")" ""
}

# shellcheck disable=SC2016  # status quotes with backticks
@test "rubbish gets the process killed, and status says what it sent" {
    serve_rogue
    site_works
    refuses_trick text 'does not start with the byte 01: `Hello, world\x0a`'
    refuses_trick not-json 'what is not JSON' '`<html>\xff`'
    refuses_trick list 'JSON that is no object: `[1]`'
    refuses_trick no-id 'without a request id: `{"status"'
    refuses_trick wrong-id "which was never made"
    refuses_trick exit "gave no answer: its process exited with 3"
    apply < <(rogue none)
    mounted mnt/v
    mounted mnt/site
}

@test "so does too much" {
    serve_rogue
    refuses_trick huge "a message of 1099511627776 bytes"
    refuses_trick many-values "more than 100000 values"
    refuses_trick connections "more than 256 connections"
    refuses_trick services "more than 16 services at once"
    site_works
}

@test "and nothing, at the deadline" {
    serve_rogue 1s
    refuses_trick nothing "timed out" "a call passed its deadline"
    refuses_trick half "only the first 20 bytes of a message"
    edit_config s/1s/1m/
    reload
    refuses_trick hang-up "closed its connection"
    site_works
}

@test "status still says so once the driver is back, and never quotes a secret" {
    echo hunter2 >secret
    serve_rogue
    apply_without_waiting < <(rogue leak)
    eventually reports "not shown, as the driver has read a secret"
    delete -f applied.conf
    eventually is driver rogue .state ready
    reports "earlier, its process was killed" "what is not JSON"
    not logged hunter2
    berthctl driver restart rogue
    is driver rogue .note null
}

@test "a wrong reply or request fails only its call, and removes nothing" {
    serve_rogue
    echo text >site/file
    ln -s "$T/site" data/link
    for trick in status result argument no-service no-call parent link; do
        apply_without_waiting < <(rogue $trick $trick)
    done
    eventually reports '"status" must be one of done, failed, try-again, uncertain, not "ok"' \
        '"iops" must be a text' 'request for mount is wrong: "source" must be a text, not 7' \
        'no service "teleport"' 'lock needs the "id"' '".." names no entry' "cannot open $T/data/link/"
    is driver rogue .restarts 0
    holds site/file text
}

@test "a flood of notices holds up no other volume" {
    serve_rogue
    touch data/flood
    apply_without_waiting < <(rogue flood)
    site_works
    delete -f applied.conf
    rm data/flood
    settle
    mounted mnt/v
}

@test "a serial program gets one call at a time, and a long one neither kills it nor stops an apply" {
    serve_rogue
    apply_without_waiting < <(rogue wait)
    eventually test -e data/waiting
    apply_without_waiting < <(rogue none next)
    sleep 4 # with the wait of that apply, this is longer than a parallel driver may be silent
    unmounted mnt/next
    rm data/waiting
    settle
    mounted mnt/next
    is driver rogue .restarts 0
}

@test "a file that cannot be run, or describes itself wrongly, is refused with its cause" {
    use_program rogue
    exits 0 berthctl driver info drivers/rogue.driver
    install -m 644 drivers/rogue.driver plain.driver
    refused plain "chmod +x"
    sed 's/$/\r/' plain.driver | install /dev/stdin crlf.driver
    refused crlf CRLF
    sed '1s/^/\xef\xbb\xbf/' plain.driver | install /dev/stdin bom.driver
    refused bom "byte order mark"
    echo '#!/usr/bin/env no-such-language' | install /dev/stdin alien.driver
    refused alien no-such-language installed
    printf '#!/bin/sh\necho HELO | socat -t 5 - "UNIX-CONNECT:%s/calls" >/dev/null\n' "\$1" |
        install /dev/stdin smtp.driver
    refused smtp "no handshake 00 53 50 00 00 31 00 00" HELO
    describes '{"protocol": 2}' "needs version 2"
    describes '{"features": ["warp"]}' "newer Berth" warp
    describes '{"callbacks": null}' '"callbacks" must be a list of texts'
    describes '{"callbacks": ["provision"]}' "neither a mounter nor an attacher"
    describes '{"name": "../x"}' "no valid name"
    describes '{"threads": "process"}' "serial or parallel"
    describes '{"settings": [{"name": "a", "type": "int"}]}' 'in settings, "type" must be one of'
    describes '{"status": "failed", "message": "no licence"}' "declines to run: no licence"
    chmod o+w drivers/rogue.driver
    config </dev/null
    start
    is driver rogue '.error | test("writable by others")' true
}

@test "a run folder too deep for a socket's path is no obstacle" {
    long=$(printf 'x%.0s' {1..100})
    add_driver_folder
    install -m 755 "$BATS_TEST_DIRNAME/rogue.driver" "drivers/$long.driver"
    mkdir data
    rogue none | sed "s/\"rogue\"/\"$long\"/" | config
    start
    mounted mnt/v
}
