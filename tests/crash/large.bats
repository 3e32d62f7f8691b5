#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Changes so large that they are parsed in parts, and journalled through the backlog.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

COUNT=1500

# folders: volumes v1 to vCOUNT, one to a line after the first, each mounted at $T/mnt/vN.
folders() {
    mkdir -p data
    echo "volumes = ("
    seq "$COUNT" | sed "s|.*|{ name = \"v&\"; type = \"host-path\"; at = \"$T/mnt/v&\"; params = { path = \"$T/data\"; }; },|"
    echo ");"
}

in_journal() {
    sqlite3 -readonly -cmd ".timeout 5000" state/journal.db "SELECT count(*) FROM $1"
}

has_no_backlog() {
    equal "$(in_journal backlog)" 0
}

@test "a large change outlasts a kill while it is in the backlog, and is sorted in later" {
    start
    folders | apply_without_waiting >/dev/null
    crash
    (($(in_journal backlog) > 0))
    start
    equal "$(mounts | wc -l)" "$COUNT"
    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    eventually has_no_backlog
    equal "$(in_journal "records WHERE kind IN ('volume', 'state', 'mount')")" $((3 * COUNT))

    berthctl delete -f applied.conf >/dev/null
    crash
    start
    is_bare
    [[ ! -e mnt ]]
    stop
    has_no_backlog
    equal "$(in_journal "records WHERE kind IN ('volume', 'state', 'mount')")" 0
}

@test "errors in any part of a large file have their lines, and change nothing" {
    start
    folders | sed '700s/path =/paht =/; 1400s/"v1399"/"v2"/; 1450s/type/tpye/' >large.conf
    exits 2 berthctl apply -f large.conf
    says 'large.conf:700: volume "v699": unknown key "paht"' \
        'large.conf:1400: volume "v2": duplicate: it is already declared at large.conf:3' \
        'large.conf:1450: volume "v1449": unknown key "tpye"'
    equal "$(berthctl get volumes --json)" "[]"
    folders | sed '1s/volumes/volume/' >large.conf
    exits 2 berthctl apply -f large.conf
    equal "$output" 'large.conf:1: unknown key "volume"; did you mean "volumes"?'
}

@test "a driver that a later file isolates never enters the daemon" {
    folders | sed 's|at = "[^"]*";||; 2s/host-path/puppet/' | config
    echo "drivers = ( { name = \"puppet\"; isolate = true; settings = { notes = \"$T/data\"; }; } );" \
        >etc/conf.d/last.conf
    cc -shared -fPIC -I"$TOP/sdk/include" -o puppet.so "$TOP/tests/system/puppet.c"
    ((${#DRIVER_OPTIONS[@]} > 0)) || DAEMON_OPTIONS+=(--driver-dir "$BERTH_PREFIX/lib/berth/drivers")
    DAEMON_OPTIONS+=(--driver-dir "$T/puppet.so")
    start
    is volume v1 .driver puppet
    not grep -q puppet.so "/proc/$DAEMON/maps"
}
