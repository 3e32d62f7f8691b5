#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# After a restart with many mounts, the binds of folders are confirmed all at once. Any doubt means a verify step.

source "$BATS_TEST_DIRNAME/harness.bash"

# Doubles a tree of mounts until it has 512.
add_many_mounts() {
    mkdir many
    mount -t tmpfs many many
    mount --make-private many
    for round in {1..9}; do
        mkdir "many/$round"
        mount --rbind many "many/$round"
    done
}

# stop_with_site [KEYS]: the folder `above/site` stays mounted at mnt/above/site, among many mounts.
stop_with_site() {
    add_many_mounts
    stop_with_only_site "$@"
}

stop_with_only_site() {
    mkdir -p above/site
    config <<END
volumes = ( { name = "site"; type = "host-path"; params = { path = "$T/above/site"; };
              $(at above/site) ${1:-} } );
END
    start
    stop
}

verify_steps() {
    berthctl metrics | awk '/^berth_step_duration_seconds_count.*"verify"/ { sum += $2 } END { print sum + 0 }'
}

# The binds are examined beside the configuration. If that ever ends later, steps have begun.
restarts_without_steps() {
    stop
    start
    equal "$(verify_steps)" 0
}

@test "a bind that is as it was left needs no step, and is ready and healthy" {
    stop_with_site
    table=$(mount_table)
    start
    eventually restarts_without_steps
    is workload volume:site .state ready
    is volume site .health healthy
    equal "$(mount_table)" "$table"
    umount mnt/above/site
    eventually mounted mnt/above/site
}

@test "a source that was replaced meanwhile is reported" {
    stop_with_site
    mv above/site above/gone
    mkdir above/site
    start
    eventually has_event health site
    eventually reports "has been replaced"
}

@test "a source that a mount above has hidden meanwhile is reported" {
    stop_with_site
    mkdir -p other/site
    mount --bind other above
    start
    eventually has_event health site
    eventually reports "has been replaced"
}

@test "a bind that a mount above has hidden meanwhile is not ready" {
    stop_with_site
    cover mnt/above
    launch
    eventually has_event drift volume:site
    eventually waits_in_vain "covered"
}

@test "a read-only bind that was made writable meanwhile is read-only again" {
    stop_with_site "read_only = true;"
    mount -o remount,bind,rw mnt/above/site
    start
    refuses_writes mnt/above/site
}

@test "another's bind that has the same paths and mount number is not taken for Berth's" {
    stop_with_site
    umount mnt/above/site
    mv above/site above/gone
    mkdir above/site
    mount --bind above/site mnt/above/site
    launch
    eventually waits_in_vain "Berth did not make"
}

# run_once_with COMMAND: it runs while berthd tries its drivers, after the binds were examined.
run_once_with() {
    mkdir drivers
    cat >drivers/late.driver <<END
#!/bin/sh
mkdir $T/begun 2>/dev/null && sleep 0.5 && $1
END
    chmod 755 drivers/late.driver
    timeout 30 berthd "${DAEMON_OPTIONS[@]}" --once --driver-dir "$T/drivers" \
        --driver-dir "$BERTH_PREFIX/lib/berth/drivers"
}

@test "a bind that is unmounted while berthd starts is mounted again, even by --once" {
    stop_with_site
    exits 0 run_once_with "umount $T/mnt/above/site"
    says "was unmounted by something else"
    mounted mnt/above/site
}

@test "among few mounts, a folder that is renamed while berthd starts is noticed" {
    stop_with_only_site
    if run_once_with "mv $T/mnt/above $T/mnt/moved" >once.log 2>&1; then
        mounted mnt/above/site
    fi
    contains "$(cat once.log)" 'warning: workload "volume:site"'
}

@test "berthd has its usual priority again once it has started" {
    stop_with_site
    start
    equal "$(awk '{ print $19 }' "/proc/$DAEMON"/task/*/stat | sort -u)" "$(nice)"
}
