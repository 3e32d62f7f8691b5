#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Volumes that hang, however many, delay no other.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

# hundred TYPE PATH-PREFIX: volumes h1 to h100, each mounted at $T/mnt/hN.
hundred() {
    echo "volumes = ("
    seq 100 | sed "s|.*|{ name = \"h&\"; type = \"$1\"; at = \"$T/mnt/h&\"; params = { path = \"$2&\"; }; },|"
    echo ");"
}

all_are_at() {
    equal "$(berthctl get volumes --json | jq --arg step "$1" 'map(select(.step == $step)) | length')" 100
}

# The best of three, as the machine may be busy.
mounts_within_a_second() {
    local try began took

    for try in 1 2 3; do
        began=${EPOCHREALTIME/./}
        berthctl apply -f - --wait --timeout 10s \
            <<<"claims = ( { name = \"$1$try\"; size = \"16MiB\"; $(at "$1$try") } );"
        took=$(((${EPOCHREALTIME/./} - began) / 1000))
        mounted "mnt/$1$try"
        ((took >= 1000)) || break
    done
    echo "# a new claim was mounted in $took ms" >&3
    ((took < 1000))
}

serves_others() {
    mounts_within_a_second first
    exits 0 timeout 5 berthctl status
    stop
    spawn
    eventually berthctl status
    mounts_within_a_second second
    delete claim first1
    unmounted mnt/first1
}

all_are_hung() {
    equal "$(grep -c '^warning: volume "h.*hung' log)" 100
}

all_come_up() {
    berthctl retry
    settle
    equal "$(mounts | grep -c /mnt/h) $(mounts | sort | uniq -d)" "100 "
}

# hang_in_driver ISOLATE
hang_in_driver() {
    mkdir drivers notes data{1..100}
    cc -shared -fPIC -I"$TOP/sdk/include" -o drivers/puppet.so "$TOP/tests/system/puppet.c"
    ((${#DRIVER_OPTIONS[@]} > 0)) || DAEMON_OPTIONS+=(--driver-dir "$BERTH_PREFIX/lib/berth/drivers")
    DAEMON_OPTIONS+=(--driver-dir "$T/drivers")
    config <<<"drivers = ( { name = \"puppet\"; isolate = $1; settings = { notes = \"$T/notes\"; }; } );"
    touch hang
    start
    hundred puppet "$T/data" | apply_without_waiting >/dev/null
    eventually all_are_at stage
    serves_others
    rm hang
    all_come_up
}

start_fuse() {
    mkdir -p fuse source/{1..100}
    background bindfs -f -o entry_timeout=0,attr_timeout=0 source fuse
    CLIENT=$!
    eventually mounted fuse
}

@test "100 volumes that hang in a driver delay no other, nor status, nor a restart" {
    hang_in_driver false
}

@test "100 volumes that hang in an isolated driver delay no other, nor status, nor a restart" {
    hang_in_driver true
}

@test "100 volumes that are set up on a frozen FUSE filesystem delay no other" {
    start_fuse
    start
    kill -STOP "$CLIENT"
    hundred host-path "$T/fuse/" | apply_without_waiting >/dev/null
    eventually all_are_at stage
    serves_others
    kill -CONT "$CLIENT"
    all_come_up
}

@test "100 mounted volumes whose FUSE filesystem freezes are reported hung, and delay no other" {
    start_fuse
    config <<<'drivers = ( { name = "host-path"; timeout = "1s"; } );'
    start
    hundred host-path "$T/fuse/" | apply >/dev/null
    settle
    kill -STOP "$CLIENT"
    eventually all_are_hung || eventually all_are_hung # by the timer, as no client has asked
    reports "hung: measure timed out after 1s"
    serves_others
    kill -CONT "$CLIENT"
    all_come_up
    eventually is volume h100 .health healthy
}
