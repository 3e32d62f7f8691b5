#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# After a restart, the mount table confirms a folder's binds. What it leaves open gets a verify step.

source "$BATS_TEST_DIRNAME/harness.bash"

# stop_with_site [KEYS]: the folder `above/site` stays mounted at mnt/above/site.
stop_with_site() {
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

# The table is read beside the configuration. Should it ever come later, the steps have begun.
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
    reports "has been replaced"
}

@test "a source that a mount above has hidden meanwhile is reported" {
    stop_with_site
    mkdir -p other/site
    mount --bind other above
    start
    eventually has_event health site
    reports "has been replaced"
}

@test "a bind that a mount above has hidden meanwhile is not ready" {
    stop_with_site
    cover mnt/above
    launch
    eventually has_event drift volume:site
    waits_in_vain "covered"
}

@test "a read-only bind that was made writable meanwhile is read-only again" {
    stop_with_site "read_only = true;"
    mount -o remount,bind,rw mnt/above/site
    start
    refuses_writes mnt/above/site
}

@test "berthd has its usual priority again once it has started" {
    stop_with_site
    start
    equal "$(awk '{ print $19 }' "/proc/$DAEMON"/task/*/stat | sort -u)" "$(nice)"
}
