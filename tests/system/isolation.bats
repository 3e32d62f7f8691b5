#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Drivers that are slow, hang or crash, inside the daemon and in a process of their own.

source "$BATS_TEST_DIRNAME/harness.bash"

# build_puppet [CC-OPTION...]
build_puppet() {
    cc -shared -fPIC -I"$TOP/sdk/include" "$@" -o "$T/puppet.new" "$TOP/tests/system/puppet.c"
    mv "$T/puppet.new" "$T/drivers/puppet.so"
}

# puppet_config DRIVER-KEYS
puppet_config() {
    mkdir drivers notes data site
    build_puppet
    ((${#DRIVER_OPTIONS[@]} > 0)) || DAEMON_OPTIONS+=(--driver-dir "$BERTH_PREFIX/lib/berth/drivers")
    DAEMON_OPTIONS+=(--driver-dir "$T/drivers")
    config <<<"drivers = ( { name = \"puppet\"; $1 settings = { notes = \"$T/notes\"; }; } );"
}

# puppets COUNT [PARAMS]: volumes p1 to pCOUNT, each mounted at $T/mnt/pN.
puppets() {
    echo "volumes = ("
    seq "$1" | sed "s|.*|{ name = \"p&\"; type = \"puppet\"; at = \"$T/mnt/p&\"; params = { path = \"$T/data\"; ${2:-} }; },|"
    echo ");"
}

driver_pid() {
    field driver puppet .pid
}

has_new_process() {
    [[ $(driver_pid) != "$1" && $(driver_pid) != null ]]
}

notes_are() {
    equal "$(find notes -type f | wc -l)" "$1"
}

each_mounted_once() {
    equal "$(mounts | grep -c '/mnt/p')" "$1" && equal "$(mounts | sort | uniq -d)" ""
}

# interrupt SIGNAL: sends it to the driver in the middle of 100 mounts.
interrupt() {
    local pid

    puppet_config "isolate = true;"
    start
    eventually has_new_process null
    pid=$(driver_pid)
    apply_without_waiting < <(puppets 100 'pause = "1s";')
    sleep 0.5
    kill "-$1" "$pid"
    berthctl status --timeout 2s
    berthctl apply -f - --wait --timeout 3s <<<"volumes = ( $(folder site "$(at site)") );"
    settle
    each_mounted_once 100
    has_new_process "$pid"
    has_exited "$pid"
    has_event failed puppet
    eventually notes_are 100
}

@test "an isolated driver runs in a process of its own, and never enters the daemon" {
    puppet_config "isolate = true;"
    start
    apply < <(puppets 1)
    is driver puppet '[.isolated, .state]' '[true,"ready"]'
    grep -q puppet.so "/proc/$(driver_pid)/maps"
    not grep -q puppet.so "/proc/$DAEMON/maps"
    equal "$(stat -c %a run/drivers/puppet)" 700
    delete -f applied.conf
    eventually notes_are 0
    nothing_left
}

@test "SIGKILL of an isolated driver amid 100 mounts harms no one" {
    interrupt KILL
}

@test "SIGSTOP of an isolated driver amid 100 mounts harms no one" {
    interrupt STOP
}

@test "a call past its deadline gets the process killed, and is uncertain" {
    puppet_config 'isolate = true; timeout = "1500ms";'
    touch hang
    start
    eventually has_new_process null
    pid=$(driver_pid)
    apply_without_waiting < <(puppets 1)
    eventually is volume p1 .progress '{"done":1,"total":2}'
    eventually has_exited "$pid"
    eventually reports "timed out"
    is volume p1 .stage uncertain
    unmounted mnt/p1
    rm hang
    settle
    mounted mnt/p1
}

@test "100 calls that hang inside the daemon time out, and delay no other volume" {
    puppet_config 'timeout = "300ms";'
    touch hang
    start
    apply_without_waiting < <(puppets 100)
    berthctl apply -f - --wait --timeout 3s <<<"volumes = ( $(folder site "$(at site)") );"
    eventually is volume p100 '.error | test("timed out after 300ms")' true
    stop
    launch
    mounted mnt/site
    rm hang
    settle
    each_mounted_once 100
    eventually notes_are 100
}

@test "a daemon restart leaves no second copy, and tells the new one all" {
    puppet_config "isolate = true;"
    start
    apply < <(puppets 3)
    pid=$(driver_pid)
    table=$(mount_table)
    kill -STOP "$pid"
    crash
    eventually has_exited "$pid"
    rm -f notes/*
    start
    eventually has_new_process "$pid"
    eventually notes_are 3
    equal "$(mount_table)" "$table"
    pid=$(driver_pid)
    stop
    has_exited "$pid"
}

@test "driver restart loads an upgraded file with the mounts intact, and refuses a broken one" {
    puppet_config "isolate = true;"
    start
    apply < <(puppets 3)
    pid=$(driver_pid)
    table=$(mount_table)
    build_puppet -DPUPPET_VERSION='"2"'
    berthctl driver restart puppet
    is driver puppet .version 2
    has_new_process "$pid"
    equal "$(mount_table)" "$table"

    pid=$(driver_pid)
    rm drivers/puppet.so
    echo rubbish >drivers/puppet.so
    exits 1 berthctl driver restart puppet
    says "the running one stays"
    equal "$(driver_pid)" "$pid"
    exits 1 berthctl driver restart absent
    says "not loaded"
}

@test "driver restart also replaces a process that is still starting" {
    puppet_config "isolate = true;"
    mkdir -p "$BERTH_RUN_DIR/drivers/puppet"
    # A new process waits for this lock.
    flock "$BERTH_RUN_DIR/drivers/puppet" sh -c 'touch locked; sleep 2' 3>&- &
    eventually test -e locked
    start
    equal "$(driver_pid)" null
    berthctl driver restart puppet
    apply < <(puppets 1)
    mounted mnt/p1
}

@test "a driver that crashed the daemon runs isolated from the next start" {
    puppet_config ""
    start
    exits 1 berthctl driver restart puppet
    says "isolate = true"
    touch crash
    apply_without_waiting < <(puppets 1) || true # the daemon may die before it answers
    eventually has_exited "$DAEMON"
    not wait "$DAEMON"
    launch
    is driver puppet .isolated true
    reports "it crashed berthd"
    eventually reports "gave no answer"
    rm crash
    berthctl driver restart puppet
    settle
    mounted mnt/p1
    stop
    start
    is driver puppet .isolated false
}

@test "isolation is switched on and off by a reload" {
    puppet_config "isolate = false;"
    start
    apply < <(puppets 2)
    table=$(mount_table)
    edit_config "s/isolate = false/isolate = true/"
    reload
    eventually has_new_process null
    pid=$(driver_pid)
    edit_config "s/isolate = true/isolate = false/"
    reload
    eventually has_exited "$pid"
    is driver puppet '[.isolated, .state, .pid]' '[false,"ready",null]'
    equal "$(mount_table)" "$table"
}

@test "a driver that misses events in a burst of 10,000 ends with the right state" {
    puppet_config "isolate = true;"
    start
    puppets 5000 >many.conf
    berthctl apply -f many.conf --timeout 120s >/dev/null &
    # A slow driver on a busy machine is no reason for a thread to each volume.
    until has_exited $!; do
        (($(find "/proc/$DAEMON/task" -mindepth 1 -maxdepth 1 | wc -l) < 1000))
        sleep 0.2
    done
    wait $!
    eventually notes_are 5000
    berthctl delete -f many.conf --wait --timeout 120s >/dev/null
    eventually notes_are 0
}

@test "the daemon hears the last of 10,000 wishes, although it was stopped for them" {
    puppet_config "isolate = true;"
    start
    apply < <(puppets 1 | sed s/p1/sleeper/g)
    touch hang
    apply_without_waiting < <(puppets 1 "wishes = 10000;")
    eventually is volume p1 .progress.done 1
    kill -STOP "$DAEMON"
    rm hang
    sleep 1
    kill -CONT "$DAEMON"
    eventually has_event health sleeper
}

@test "a driver that has come to take events is told of its volumes after a restart" {
    puppet_config ""
    build_puppet -DPUPPET_TAKES_EVENTS=0
    start
    apply < <(puppets 3)
    stop
    notes_are 0
    build_puppet
    start
    notes_are 3
}

@test "status says so if a check of health has not ended in time" {
    puppet_config ""
    start
    apply < <(puppets 1)
    touch hang
    exits 0 berthctl status
    says "not every check has ended"
    equal "$(berthctl status --json | jq -c '[.checked, .check_timed_out]')" '[false,true]'
    rm hang
    eventually sh -c 'berthctl status --json | jq -e .checked'
}
