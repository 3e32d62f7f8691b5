# SPDX-License-Identifier: MIT
# Drivers' helpers: Berth waits for them, watches them, and stops them.

source "$BATS_TEST_DIRNAME/kit.bash"

MOUNT=1 FUSE=2 FILE=3 SOCKET=4 OUTPUT=5

setup_file() {
    build_driver "$BATS_FILE_TMPDIR/helped.so" "$TOP/tests/kit/helped.c"
}

# helped NAME PARAMS: a volume whose helper is the script on standard input. That runs in $T/NAME,
# where it has added its id to the file `ids`.
helped() {
    mkdir -m 777 "$T/$1"
    { echo "cd $T/$1 && echo \$\$ >>ids" && cat; } >"$T/$1/script"
    echo "{ name = \"$1\"; type = \"helped\"; $(at "$1") params = { script = \". $T/$1/script\"; $2 }; }"
}

# serve VOLUMES [MORE]
serve() {
    DAEMON_OPTIONS+=(--driver-dir "$BATS_FILE_TMPDIR")
    echo "volumes = ( $1 ); ${2:-}" | config
}

id_of() {
    tail -n 1 "$T/$1/ids"
}

no_trace() {
    equal "$(find state/helpers state/drivers -mindepth 1 ! -type d)" ""
}

# Takes the volumes down. No helper may outlast that, nor any of its files.
retire() {
    local id ids

    config </dev/null
    reload
    nothing_left
    ids=$(cat ./*/ids)
    for id in $ids; do
        has_exited "$id"
    done
    no_trace
}

@test "a volume waits until its helper shows its sign" {
    gate="until [ -e $T/go ]; do sleep 0.02; done"
    serve "$(helped file "ready = $FILE; sign = \"$T/file/pid\";" <<<"$gate; echo >pid; exec sleep 60"),
        $(helped socket "ready = $SOCKET; sign = \"$T/socket/s\";" \
        <<<"$gate; exec socat UNIX-LISTEN:s,fork,unlink-early /dev/null"),
        $(helped output "ready = $OUTPUT; sign = \"serving\";" <<<"$gate; echo serving >&2; exec sleep 60"),
        $(helped mount "ready = $MOUNT;" <<<"$gate; exec bindfs -f . \$1"),
        $(helped none "" <<<"exec sleep 60")"
    touch file/pid socket/s # what an earlier helper has left is no sign
    launch
    eventually mounted mnt/none
    for name in file socket output mount; do
        eventually test -s "$name/ids"
        unmounted "mnt/$name"
    done
    touch go
    settle
    equal "$(mounts | grep -c /mnt/)" 5
    retire
}

@test "a helper that fails, or is late, is reported with its last words and without its secret" {
    echo opensesame >key
    serve "$(helped early "ready = $MOUNT; key_file = \"$T/key\";" <<<'echo "bad key: $(cat)"; exit 3'),
        $(helped late "ready = $MOUNT; patience = \"200ms\";" <<<"exec sleep 60"),
        $(helped nobody 'user = "no-such-user";' </dev/null),
        $(helped fickle 'fails = true;' <<<"exec sleep 60"),
        $(helped wrong "ready = $FILE; sign = \"relative\";" </dev/null)"
    launch
    eventually reports "the helper sh exited with 3: bad key: [secret]" \
        "did not mount \"$T/run/volumes/late\" in time, and was killed" \
        'there is no user "no-such-user"' "it has changed its mind" "is no absolute path"
    retire
    not grep opensesame log
}

@test "a helper runs as its user, also one that serves FUSE" {
    cc -o whoami-fs -D_FILE_OFFSET_BITS=64 "$TOP/tests/kit/whoami-fs.c" -lfuse3
    echo opensesame >key
    serve "$(helped named "ready = $OUTPUT; sign = \"up\"; user = \"nobody\"; key_file = \"$T/key\";" \
        <<<'echo $(id -un) $USER $(cat /dev/stdin) >who; echo up; exec sleep 60'),
        $(helped fuse "ready = $FUSE; user = \"1234:5678\"; flags = 2;" <<<"exec $T/whoami-fs /dev/fd/3")"
    start
    holds named/who "nobody nobody opensesame"
    contains "$(cat "/proc/$(id_of named)/status")" $'CapEff:\t0000000000000000'
    equal "$(stat -c %u:%g mnt/fuse)" 1234:5678
    contains "$(findmnt -no FS-OPTIONS mnt/fuse)" ro, user_id=1234
    retire
}

has_run() {
    equal "$(wc -l <"$T/$1/ids")" "$2"
}

# Only the log is read while it waits, since a question to berthd would set off a health check.
@test "the exit of a helper is noticed at once, also across a restart of berthd" {
    mkdir files
    echo text >files/file
    serve "$(helped v "ready = $MOUNT;" <<<"echo last words; exec bindfs -f $T/files \$1")" \
        'drivers = ( { name = "helped"; isolate = true; } );'
    start
    crash
    start
    has_run v 1
    signal KILL "$(id_of v)"
    eventually grep -q "the helper sh was ended by a signal (Killed): last words" log
    eventually has_run v 2
    settle
    holds mnt/v/file text

    crash
    signal KILL "$(id_of v)"
    eventually has_exited "$(id_of v)"
    spawn
    eventually has_run v 3
    settle
    holds mnt/v/file text
    retire
}

@test "without an optional helper, or one of start_helper's, a volume is degraded" {
    serve "$(helped v "flags = 1;" <<<"exec sleep 60"),
        $(helped old "old = true;" <<<"exec bindfs -f . \$1")"
    start
    eventually test -s v/ids
    table=$(mount_table)
    signal TERM "$(id_of v)"
    signal KILL "$(id_of old)"
    eventually grep -q "ended by a signal (Terminated)" log
    eventually grep -q "ended by a signal (Killed)" log
    is volume v .health degraded
    is volume old .health degraded
    equal "$(mount_table)" "$table"
    retire
}

@test "teardown ends all that a helper has started, and lets one that mounts finish first" {
    serve "$(helped hidden "ready = $FILE; sign = \"$T/hidden/up\";" \
        <<<"setsid sh -c 'echo \$\$ >>ids; echo >up; exec sleep 60' &"),
        $(helped deaf "ready = $OUTPUT; sign = \"up\"; stop = \"100ms\";" \
        <<<"trap '' TERM; echo up; exec sleep 60"),
        $(helped tidy "ready = $MOUNT;" <<<"bindfs -f . \$1; sleep 0.2; echo >flushed")"
    start
    is volume hidden .health healthy
    retire
    test -e tidy/flushed
}

@test "a helper is not stopped under a container that has its mount" {
    serve "$(helped v "ready = $MOUNT;" <<<"exec bindfs -f . \$1")"
    start
    start_container mnt/v
    container=$!
    config </dev/null
    berthctl reload
    eventually reports "still in use"
    not has_exited "$(id_of v)"
    end_process "$container"
    retire
}

@test "a secret stays in no descriptor of a helper or its keeper, even if it is not read" {
    echo opensesame >key
    serve "$(helped new "ready = $OUTPUT; sign = \"up\"; key_file = \"$T/key\";" <<<"echo up; exec sleep 60"),
        $(helped old "old = true; key_file = \"$T/key\";" <<<"cat >got; exec bindfs -f . \$1")"
    start
    holds old/got opensesame
    for id in "$(id_of new)" "$(id_of old)"; do
        equal "$(cat "/proc/$id/fd/0")" ""
        keeper=$(ps -o ppid= -p "$id" | xargs)
        holds "/proc/$keeper/comm" berth-helper
        equal "$(find "/proc/$id/fd" "/proc/$keeper/fd" -lname '/memfd*')" ""
        equal "$(find "/proc/$keeper/fd" -lname 'pipe*')" ""
    done
    config </dev/null
    reload
    no_trace
}

@test "what a reboot leaves of a helper is removed" {
    serve "$(helped v "ready = $OUTPUT; sign = \"up\";" <<<"echo up; exec sleep 60")"
    start
    reboot_machine
    signal KILL "$(ps -o ppid= -p "$(id_of v)" | xargs)"
    eventually has_exited "$(id_of v)"
    config </dev/null
    start
    no_trace
}

@test "a driver with a helper passes the suite" {
    echo "volumes = ( $(helped v "ready = $OUTPUT; sign = \"up\";" <<<"echo up; exec sleep 60") );" >test.conf
    conform 0 "$BATS_FILE_TMPDIR/helped.so"
    contains "$(marked ok)" kill
    tidy
    has_exited "$(id_of v)"
}
