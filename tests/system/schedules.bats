#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The key `snapshots`: taking, pruning, and saying when a schedule is missed.

source "$BATS_TEST_DIRNAME/harness.bash"

# scheduled KEYS: declares the claim db, with that schedule.
scheduled() {
    config <<<"claims = ( { name = \"db\"; size = \"16MiB\"; $(at db) snapshots = { $1 }; } );"
}

# owned_by OWNER: the names of its ready snapshots.
owned_by() {
    berthctl get snapshots --json | jq -r ".[] | select(.owner == \"$1\" and .state == \"ready\").name"
}

is_kept() {
    owned_by schedule | grep -qx "$1"
}

has_scheduled() {
    [[ $(owned_by schedule | wc -l) == "$1" ]]
}

metric() {
    berthctl metrics | awk -v name="$1{" 'index($1, name) == 1 { print $2 }'
}

metric_is() {
    [[ $(metric "$1") == "$2" ]]
}

newest_is_older_than() {
    (($(metric berth_volume_newest_snapshot_age_seconds) > $1))
}

@test "a schedule keeps its newest, and prunes neither an admin's snapshot nor one that is mounted" {
    scheduled 'every = "1s"; keep = 99;'
    start
    berthctl snapshot db --name mine
    eventually not has_scheduled 0
    mounted=$(owned_by schedule | head -n 1)
    apply <<<"workloads = ( $(workload look "snapshot = \"$mounted\";") );"
    edit_config 's/keep = 99/keep = 2/'
    reload
    eventually has_scheduled 3
    next=$(owned_by schedule | sed -n 2p)
    eventually not is_kept "$next"
    is_kept "$mounted"
    delete workload look
    eventually not is_kept "$mounted"

    edit_config 's/"1s"/"1h"/'
    reload
    eventually has_scheduled 2
    settle
    equal "$(owned_by api)" db@mine
    equal "$(find state/pools -name '.berth-snapshot-*' | wc -l)" 3
}

@test "a restart takes no snapshot before it is due, and the metrics give the newest one's age" {
    scheduled 'every = "1h"; keep = 1;'
    start
    eventually has_scheduled 1
    first=$(owned_by schedule)
    stop
    start
    eventually metric_is berth_volume_snapshot_missed 0
    eventually newest_is_older_than 1
    equal "$(owned_by schedule)" "$first"
    (($(metric berth_volume_newest_snapshot_age_seconds) < 600))
}

@test "a schedule that fails prunes nothing, and is a problem until it works again" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site) snapshots = { every = \"1s\"; keep = 1; live = true; };") );"
    start
    eventually has_scheduled 1
    edit_config 's/live = true;//'
    exits 0 berthctl reload
    says "its scheduled snapshots will be refused"
    eventually metric_is berth_volume_snapshot_missed 1
    last=$(owned_by schedule)
    reports "it has missed its scheduled snapshot" "add --live"
    is_kept "$last"

    berthctl stop site
    eventually metric_is berth_volume_snapshot_missed 0
    has_scheduled 2
    equal "$(berthctl status --json | jq -c .problems)" "[]"
}

@test "a stopped claim gets one more snapshot, and loses none until it is started" {
    scheduled 'every = "1s"; keep = 1;'
    start
    eventually not has_scheduled 0
    berthctl stop db
    eventually newest_is_older_than 2
    kept=$(owned_by schedule)
    crash
    start
    eventually newest_is_older_than 4
    has_scheduled 2
    equal "$(owned_by schedule)" "$kept"
    metric_is berth_volume_snapshot_missed 0
    berthctl start db
    eventually not is_kept "$(head -n 1 <<<"$kept")"
}

@test "a schedule whose copy could outlast its freeze is a warning, unless the pool has reflinks" {
    for fs in ext4 xfs; do
        truncate -s 300M "$fs.img"
        "mkfs.$fs" -q "$fs.img"
        mkdir "$fs"
        mount -o loop "$fs.img" "$fs"
        echo "classes = ( { name = \"c\"; type = \"loop-block\"; params = { pool = \"$T/$fs\"; }; } );
              claims = ( { name = \"db\"; class = \"c\"; size = \"10GiB\"; snapshots = { every = \"1h\"; keep = 2; }; } );" >"$fs.conf"
    done
    start
    exits 0 berthctl plan -f ext4.conf
    says "its pool has no reflinks" "raise max_freeze"
    exits 0 berthctl plan -f xfs.conf
    not says "max_freeze"
    sed -i 's/keep = 2;/& max_freeze = "1m";/' ext4.conf
    exits 0 berthctl plan -f ext4.conf
    not says "max_freeze"
}

@test "a later claim of the same name does not prune the earlier one's snapshots" {
    claim='claims = ( { name = "db"; size = "16MiB"; snapshots = { every = "EVERY"; keep = 1; }; } );'
    start
    apply <<<"${claim/EVERY/1h}"
    eventually has_scheduled 1
    earlier=$(owned_by schedule)
    delete claim db
    apply <<<"${claim/EVERY/1s}"
    eventually has_scheduled 2
    later=$(owned_by schedule | grep -vx "$earlier" | head -n 1)
    eventually not is_kept "$later"
    is_kept "$earlier"
}
