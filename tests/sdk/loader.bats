#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What the daemon makes of the files in its driver folders.

source "$BATS_TEST_DIRNAME/sdk.bash"

setup_file() {
    build_examples tmpfs.so
}

# compile NAME [FLAG...]
compile() {
    local flags

    read -ra flags < <(pkg-config --cflags berth-driver)
    cc -shared -fPIC "${flags[@]}" "${@:2}" -o "drivers/$1.so" "$BATS_TEST_DIRNAME/unfit.c"
    chmod 755 "drivers/$1.so"
}

# refused NAME PART...
refused() {
    is driver "$1" '[.state, .file]' "[\"failed\",\"$T/drivers/$1.so\"]" &&
        contains "$(field driver "$1" .error)" "${@:2}"
}

@test "each unfit file is listed with its reason, and the rest work" {
    ulimit -c 0
    ASAN_OPTIONS+=:handle_sigbus=0 # the truncated file is meant to crash the child that tries it
    use_example tmpfs false
    compile fit
    head -c 100 drivers/tmpfs.so >drivers/stump.so
    head -c 5000 drivers/tmpfs.so >drivers/truncated.so
    compile library -Dberth_driver_v1=something_else
    compile future -Dberth_driver_v1=berth_driver_v2
    compile demanding -DFEATURES='1ULL << 63'
    compile twin -DNAME='"tmpfs"'
    compile writable -DNAME='"writable"'
    chmod o+w drivers/writable.so
    compile crashing -DON_LOAD=abort
    compile hanging -DON_LOAD=pause
    start
    refused stump "cannot be loaded"
    refused truncated "while loading" crashed
    refused library "not a Berth driver"
    refused future "version 2"
    refused demanding "needs a newer Berth" 0x8000000000000000
    refused twin '"tmpfs" is already taken' "$T/drivers/tmpfs.so"
    refused writable "writable by others"
    refused crashing "while loading" crashed
    refused hanging "while loading" "in time"
    runs fit false
    runs loop-block false
    mounted mnt/scratch
}

@test "reload picks up a new file" {
    add_driver_folder
    config </dev/null
    start
    echo "volumes = ( { name = \"v\"; type = \"tmpfs\"; $(at v) } );" | config
    exits 2 reload
    says 'no driver supports type "tmpfs"'
    install -m 755 "$EXAMPLES/tmpfs.so" drivers
    reload
    mounted mnt/v
}

@test "the volumes of a failed driver wait until its file is mended" {
    use_example tmpfs false
    chmod o+w drivers/tmpfs.so
    launch
    refused tmpfs "writable by others"
    unmounted mnt/scratch
    chmod o-w drivers/tmpfs.so
    reload
    settle
    runs tmpfs false
    mounted mnt/scratch
}
