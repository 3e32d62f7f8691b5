#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Restarts, crashes and reboots.

source "$BATS_TEST_DIRNAME/harness.bash"

two_volumes() {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)"), $(image v "$(at v)") );"
    start
    echo text >mnt/v/file
}

# Starts berthd with a mkfs.ext4 that does its work and then does not return.
start_with_slow_mkfs() {
    cat >bin/mkfs.ext4 <<END
#!/bin/sh
$(command -v mkfs.ext4) "\$@" && echo \$\$ >$T/mkfs-pid && exec sleep 60
END
    chmod +x bin/mkfs.ext4
    launch
    eventually test -s mkfs-pid
    STARTED+=("$(<mkfs-pid)")
    rm bin/mkfs.ext4
}

@test "stopping unmounts nothing, and a restart adopts what is there" {
    two_volumes
    table=$(mount_table)
    device=$(loops)
    occupy mnt/v
    stop
    equal "$(mount_table)" "$table"
    start
    equal "$(mount_table)" "$table"
    equal "$(loops)" "$device"
    is workload volume:v .state ready
    not has_event mounted volume:v
}

@test "what was removed while the daemon was down is taken down" {
    two_volumes
    crash
    config </dev/null
    start
    nothing_left
    [[ -f v.img ]]
}

@test "what was unmounted while the daemon was down is mounted again" {
    two_volumes
    crash
    umount mnt/site mnt/v run/volumes/v
    start
    mounted mnt/site
    holds mnt/v/file text
    equal "$(loops | wc -l)" 1
}

@test "an image that was renamed while attached is still found, and detached" {
    two_volumes
    crash
    mv v.img moved.img
    config </dev/null
    start
    nothing_left
}

@test "after a reboot, applied objects and bindings come back with their data" {
    two_volumes
    apply <<<"claims = ( { name = \"db\"; size = \"64MiB\"; $(at db) } );"
    echo rows >mnt/db/file
    reboot_machine
    start
    mounted mnt/site
    holds mnt/v/file text
    holds mnt/db/file rows
    is claim db '[.owner, .volume]' '["api","n1-db"]'
}

@test "after a reboot, a mount just like Berth's old one is another's" {
    two_volumes
    reboot_machine
    mount --bind site mnt/site
    config </dev/null
    start
    mounted mnt/site
}

@test "a bad configuration at start leaves the last good one in force" {
    two_volumes
    table=$(mount_table)
    stop
    config <<<'volumes = ( { name = '
    launch
    eventually reports "berth.conf:"
    eventually is workload volume:v .state ready
    equal "$(mount_table)" "$table"
}

@test "a format that a crash cut short is finished" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start_with_slow_mkfs
    crash
    end_process "$(<mkfs-pid)"
    start
    mounted mnt/v
    is_empty mnt/v
    equal "$(loops | wc -l)" 1
}

@test "a half-done set-up is undone if its volume was removed meanwhile" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start_with_slow_mkfs
    crash
    end_process "$(<mkfs-pid)"
    equal "$(loops | wc -l)" 1
    config </dev/null
    start
    nothing_left
}

@test "a step that hangs delays no other volume" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start_with_slow_mkfs
    apply <<<"volumes = ( $(image other "$(at other)") );"
    mounted mnt/other
    is workload volume:v .state pending
    crash
}

@test "crashes during set-up and teardown neither leak nor double anything" {
    mkdir pool
    config <<<"classes = ( { name = \"c\"; type = \"loop-block\"; size = \"16MiB\"; params = { pool = \"$T/pool\"; }; } );"
    start
    for pause in 0 0.01 0.03 0.06 0.12; do
        apply_without_waiting <<END
claims = ( $(for n in 1 2 3 4; do echo "{ name = \"c$n\"; class = \"c\"; $(at "c$n") },"; done) );
END
        sleep "$pause"
        crash
        start
        equal "$(echo pool/*)" "$(echo pool/n1-c{1,2,3,4}.img)"
        equal "$(loops | wc -l) $(mounts | wc -l)" "4 8"
        berthctl delete -f applied.conf
        sleep "$pause"
        crash
        start
        equal "$(ls pool)" ""
        is_bare
    done
}

@test "--once converges and exits, and says so if it cannot" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)"), $(image v "$(at v)") );"
    exits 0 timeout 30 berthd "${DAEMON_OPTIONS[@]}" --once
    mounted mnt/site
    mounted mnt/v
    config <<<"volumes = ( $(folder absent "$(at absent)") );"
    exits 1 timeout 30 berthd "${DAEMON_OPTIONS[@]}" --once
    says "$T/absent does not exist"
    is_bare
}

@test "a second daemon on the same folders is refused" {
    two_volumes
    exits 1 timeout 30 berthd "${DAEMON_OPTIONS[@]}"
    answers
}
