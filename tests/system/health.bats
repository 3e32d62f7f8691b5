#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Ill health, a state disk that cannot be written, and a storm of other programs' mounts.

source "$BATS_TEST_DIRNAME/harness.bash"

one_image() {
    config <<<"volumes = ( $(image v "$(at v)" 16MiB) );"
    start
    is volume v .health healthy
}

@test "a volume that is nearly full says so, and that it is well again" {
    one_image
    not dd if=/dev/zero of=mnt/v/ballast bs=16k
    eventually is volume v .health nearly-full
    reports "more than 95% full"
    has_event health v
    rm mnt/v/ballast
    eventually is volume v .health healthy
}

@test "a filesystem that has gone read-only says so, until it is remounted" {
    one_image
    mount -o remount,ro run/volumes/v
    eventually is volume v .health read-only
    reports "has gone read-only"
    berthctl remount v
    touch mnt/v/file
    is volume v .health healthy
}

@test "a source that has gone says so, and its mount stays" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)"), $(image v "$(at v)" 16MiB) );"
    start
    table=$(mount_table)
    mv v.img moved.img
    mv site moved
    eventually is volume v .health missing
    eventually reports "$T/v.img was moved or removed" "$T/site"
    equal "$(mount_table | cut -d " " -f 1,5)" "$(cut -d " " -f 1,5 <<<"$table")"
}

@test "a state disk that turns read-only refuses changes, and leaves the mounts alone" {
    mkdir state site other
    truncate -s 32M state.img
    mkfs.ext4 -q -e remount-ro state.img
    mount -o loop state.img state
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    table=$(mount_table | grep /mnt/)
    mount -o remount,abort state
    exits 1 apply <<<"volumes = ( $(folder other "$(at other)") );"
    says "cannot write the journal" "nothing was changed"
    config </dev/null
    exits 1 reload
    reports "cannot write the journal"
    stop
    exits 1 berthd "${DAEMON_OPTIONS[@]}"
    says "$T/state"
    equal "$(mount_table | grep /mnt/)" "$table"
    [[ ! -e state/damaged.1 ]]
}

ticks() {
    awk '{ print $14 + $15 }' "/proc/$DAEMON/stat"
}

@test "a storm of other programs' mounts costs little CPU, and hides no drift" {
    mkdir site storm
    config <<<"volumes = ( $(folder site) ); workloads = ( $(for n in {1..200}; do
        workload "w$n" 'volume = "site";' && echo ,
    done) );"
    start
    before=$(ticks)
    began=${EPOCHREALTIME/./}
    background bash -c 'while mount --bind site storm && umount storm; do echo; done >storms'
    sleep 2
    used=$((($(ticks) - before) * 100000000 / $(getconf CLK_TCK) / (${EPOCHREALTIME/./} - began)))
    echo "$used% of a core for $(wc -l <storms) mounts"
    ((used < 15))
    umount mnt/w7
    eventually mounted mnt/w7
    not has_exited $!
}
