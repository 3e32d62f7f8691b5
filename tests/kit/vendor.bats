#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A vendor's first ten minutes, with only what is installed.

source "$BATS_TEST_DIRNAME/kit.bash"

make_acme() {
    [[ -n ${BERTH_PREFIX:-} ]] || skip "BERTH_PREFIX does not say where Berth is installed"
    export PKG_CONFIG_PATH=$BERTH_PREFIX/lib/pkgconfig
    berthctl driver new acme
    make -C acme CFLAGS="-std=c99 -Wall -Wextra -Wpedantic -Werror"
}

# serve_acme [DRIVERS]: has berthd mount the volume of test.conf.
serve_acme() {
    make -C acme install DRIVERDIR="$T/drivers"
    DAEMON_OPTIONS+=(--driver-dir "$T/drivers")
    config <<END
$(cat acme/test.conf)
workloads = ( $(workload app 'volume = "test";') );
${1:-}
END
    start
    mounted mnt/app
    equal "$(findmnt -no SOURCE,FSTYPE mnt/app | xargs)" "acme tmpfs"
    equal "$(capacity mnt/app)" $((16 * MiB))
}

@test "a new driver builds, passes the test and mounts" {
    make_acme
    cp acme/test.conf .
    conform 0 acme/acme.so
    equal "$(marked skip)" "data parallel"
    tidy
    serve_acme
    is driver acme '[.version, .isolated]' '["0.1.0",false]'
}

@test "isolated, it mounts too, and a restart upgrades it under its mount" {
    make_acme
    serve_acme 'drivers = ( { name = "acme"; isolate = true; } );'
    is driver acme .isolated true
    echo text >mnt/app/file
    table=$(mount_table)
    sed -i 's/"0.1.0"/"0.2.0"/' acme/acme.c
    make -B -C acme install DRIVERDIR="$T/drivers"
    exits 0 berthctl driver restart acme
    says 'driver "acme": restarted'
    eventually is driver acme .version 0.2.0
    equal "$(mount_table)" "$table"
    holds mnt/app/file text
    exits 1 berthctl driver restart absent
}

@test "new refuses a bad name, and a folder that exists" {
    exits 2 berthctl driver new ../acme
    says "is no name for a driver"
    mkdir acme
    exits 1 berthctl driver new acme
    says "File exists"
    is_empty acme
}
