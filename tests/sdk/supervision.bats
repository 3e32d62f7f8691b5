#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A driver's log level, a debugger, a slow load, and a file that is replaced under berthd.

source "$BATS_TEST_DIRNAME/programs.bash"

# build_talker [CC-OPTION...]
build_talker() {
    local flags

    read -ra flags < <(pkg-config --cflags berth-driver)
    cc -g -shared -fPIC "${flags[@]}" "$@" -o talker.new "$BATS_TEST_DIRNAME/talker.c"
    install -m 755 talker.new drivers/talker.so
}

# use_talker KEYS [CC-OPTION...]
use_talker() {
    add_driver_folder
    build_talker "${@:2}"
    config <<END
drivers = ( { name = "talker"; $1 settings = { size = "2MiB"; }; } );
volumes = ( { name = "v"; type = "talker"; $(at v) } );
END
}

# logs_at LEVEL EXPECTED: at that level, a mount logs those lines.
logs_at() {
    edit_config "s/log_level = \"[a-z]*\"/log_level = \"$1\"/"
    reload
    : >log
    berthctl remount v
    equal "$(grep -aoP 'version 1 says \K\w+' log | xargs)" "$2"
}

# follows_its_level KEYS [CC-OPTION...]
follows_its_level() {
    use_talker "$1 log_level = \"info\";" "${@:2}"
    start
    logs_at info "error warning info"
    logs_at debug "error warning info debug"
    logs_at warning "error warning"
    logs_at error error
}

@test "log_level chooses what a driver logs, from the next reload" {
    follows_its_level ""
    edit_config 's/"error"/"loud"/'
    exits 2 reload
    says log_level debug
}

@test "so it does isolated" {
    follows_its_level "isolate = true;"
}

@test "and with a process for each call" {
    follows_its_level "" -DTHREADS=BERTH_THREADS_PROCESS
}

@test "a driver that gdb holds at a breakpoint is not killed, and its call goes on afterwards" {
    use_talker 'isolate = true; timeout = "2s";'
    start
    pid=$(field driver talker .pid)
    mkfifo go
    background gdb -q -nx -batch -iex 'set debuginfod enabled off' -iex 'set auto-solib-add off' \
        -p "$pid" -ex 'sharedlibrary talker' -ex 'break set_up' -ex 'shell touch attached' -ex continue \
        -ex 'shell touch held; cat go' -ex detach >gdb.log 2>&1
    eventually test -e attached
    apply_without_waiting <<<"volumes = ( { name = \"w\"; type = \"talker\"; $(at w) } );"
    eventually test -e held
    sleep 6.5 # past the deadline, and past the 5 s for which it may be silent
    reports "is debugging it"
    unmounted mnt/w
    : >go
    settle
    mounted mnt/w
    is driver talker '[.pid, .restarts, .note]' "[$pid,0,null]"
}

@test "a driver that is slow to load is tried again, and gets its settings, without a reload" {
    use_talker "" -DSLOW="\"$T/slow\""
    touch slow
    launch
    is driver talker '.error | test("goes on trying")' true
    echo "half an edit" >>etc/berth.conf
    rm slow
    eventually mounted mnt/v
    is driver talker .state ready
    equal "$(capacity mnt/v)" $((2 * MiB))
}

# announces_replacement KEYS
announces_replacement() {
    use_talker "$1" -DTHREADS=BERTH_THREADS_PROCESS
    start
    build_talker -DTHREADS=BERTH_THREADS_PROCESS -DVERSION='"2"'
    berthctl remount v
    logged "version 2 says"
    is driver talker .version 2
    logged "version 2 now runs in place of version 1"
    # Its first file is still loaded where can_support used to run.
    exits 2 apply <<<'volumes = ( { name = "refused"; type = "talker"; } );'
    says "version 2 refuses"

    echo rubbish | install /dev/stdin drivers/talker.so
    not berthctl remount v --timeout 1s
    eventually reports "its file has been replaced, and is not usable"
    build_talker -DTHREADS=BERTH_THREADS_PROCESS -DVERSION='"3"'
    berthctl driver restart talker
    is driver talker .version 3
    settle
    mounted mnt/v
}

@test "with a process for each call, a replaced file is announced before it runs" {
    announces_replacement ""
}

@test "so it is if that driver is isolated too" {
    announces_replacement "isolate = true;"
}

@test "a program that is slow every time it starts comes into use" {
    add_driver_folder
    mkdir data
    install -D "$BATS_TEST_DIRNAME/rogue.driver" real/rogue.driver
    printf '#!/bin/sh\nsleep 5.5\nexec %s "$@"\n' "$T/real/rogue.driver" |
        install /dev/stdin drivers/rogue.driver
    config <<<"volumes = ( { name = \"v\"; type = \"rogue\"; $(at v)
        params = { trick = \"none\"; path = \"$T/data\"; }; } );"
    launch
    eventually logged "it was slow, but has loaded now"
    eventually mounted mnt/v
}
