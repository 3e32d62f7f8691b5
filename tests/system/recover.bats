#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A damaged journal: set aside, held still, recovered.

source "$BATS_TEST_DIRNAME/harness.bash"

# A mount of each sort, each with a marker. The claim "api" is applied, not in the files.
populate() {
    local name

    mkdir site
    truncate -s 16M disk.img
    config <<END
classes = ( { name = "dirs"; type = "host-path"; },
            { name = "reused"; type = "loop-block"; reclaim = "recycle"; } );
volumes = ( $(folder site "$(at site)"), $(image v "$(at v)" 16MiB),
  { name = "disk"; type = "block"; params = { device = "$(losetup -f --show disk.img)"; }; $(at disk) } );
claims = ( { name = "db"; size = "16MiB"; $(at db) }, { name = "dir"; class = "dirs"; $(at dir) },
           { name = "odd"; class = "reused"; size = "16MiB"; $(at odd) } );
workloads = ( $(workload sub 'claim = "db"; sub_path = "a/b";') );
END
    start
    apply <<<"claims = ( { name = \"api\"; size = \"16MiB\"; $(at api) } );"
    NAMES=(site v disk db dir odd sub api)
    for name in "${NAMES[@]}"; do
        echo "$name" >"mnt/$name/marker"
    done
    TABLE=$(mount_table)
}

is_intact() {
    local name

    equal "$(mount_table)" "$TABLE"
    for name in "${NAMES[@]}"; do
        holds "mnt/$name/marker" "$name"
    done
}

# spoil SQL-CONDITION: those rows no longer match their checksums.
spoil() {
    sqlite3 state/journal.db "UPDATE records SET sum = sum + 1 WHERE $1"
}

ruin() {
    rm -f state/journal.db-wal
    head -c 16384 /dev/urandom >state/journal.db
}

launch_held() {
    spawn
    eventually reports "until \`berthctl recover\`" "$@"
}

recover() {
    exits 0 berthctl recover
    settle
}

@test "a ruined journal is set aside, and the daemon holds still until recover adopts every mount" {
    populate
    stop
    ruin
    cp state/journal.db bad.db
    launch_held "journal.db is damaged" "$T/state/damaged.1"
    grep -q "^warning: .*journal.db is damaged.*berthctl recover" log
    cmp state/damaged.1/journal.db bad.db
    for command in wait "reload --wait" "delete claim db" "format v --yes" "forget v" "remount v"; do
        # shellcheck disable=SC2086  # several words
        exits 1 berthctl $command
        says "holds still"
    done
    crash
    exits 1 berthd "${DAEMON_OPTIONS[@]}" --once
    says "is damaged" "not converged"
    launch_held
    berthctl apply -f applied.conf
    is_intact
    recover
    is_intact
    not has_event formatted v
    stop
    start
    exits 0 berthctl recover
    says "nothing to recover"
    delete -f applied.conf
    config </dev/null
    reload
    equal "$(mounts) $(loops | wc -l)" " 1"
    cmp state/damaged.1/journal.db bad.db
}

@test "while it holds still, nothing is provisioned, mounted or torn down" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    stop
    spoil "kind = 'class'"
    config <<<"claims = ( { name = \"new\"; size = \"16MiB\"; $(at new) } );"
    launch_held checksum
    berthctl reload
    is claim new .phase pending
    equal "$(mounts) $(ls state/pools 2>/dev/null)" "$T/mnt/site "
    recover
    unmounted mnt/site
    mounted mnt/new
}

@test "a spoilt header costs no row, and a spoilt row costs only itself" {
    populate
    stop
    dd if=/dev/urandom of=state/journal.db bs=4096 count=1 conv=notrunc
    launch_held
    recover
    is claim api .phase bound
    for kind in binding volume state mount storage meta; do
        stop
        spoil "kind = '$kind'"
        launch_held checksum
        recover
        is_intact
        is claim api '[.phase, .volume]' '["bound","n1-api"]'
    done
}

@test "a journal that is missing, empty, older, or has lost its WAL is damaged" {
    config <<<"claims = ( { name = \"db\"; size = \"16MiB\"; $(at db) } );"
    start
    echo rows >mnt/db/file
    stop
    cp state/journal.db old.db
    for harm in "rm state/journal.db-wal" "truncate -s 3000 state/journal.db-wal" \
        "cp old.db state/journal.db; rm state/journal.db-wal" "rm state/journal.db" ": >state/journal.db"; do
        start
        apply <<<"classes = ( { name = \"c$RANDOM\"; type = \"host-path\"; } );"
        crash
        eval "$harm"
        launch_held
        recover
        holds mnt/db/file rows
        stop
    done
}

@test "a newer journal is refused, and left as it is" {
    start
    stop
    sqlite3 state/journal.db "PRAGMA user_version = 9"
    cp state/journal.db newer.db
    exits 1 berthd "${DAEMON_OPTIONS[@]}"
    says "has format 9"
    cmp state/journal.db newer.db
    [[ ! -e state/damaged.1 ]]
}

@test "an old journal's unfinished format and pending delete are not acted on" {
    config <<<"volumes = ( $(image v "$(at v)" 16MiB) );"
    start
    echo rows >mnt/v/file
    apply <<<"claims = ( { name = \"db\"; size = \"16MiB\"; $(at db) } );"
    occupy mnt/db
    berthctl delete claim db
    stop
    end_process "${STARTED[0]}"
    drop_mounts_and_loops
    for end in 0 15; do # it now looks blank, as if it had never been formatted
        dd if=/dev/zero of=v.img bs=1M count=1 seek="$end" conv=notrunc
    done
    cp v.img before.img
    spoil "kind = 'storage'"
    launch_held
    exits 0 berthctl recover
    says '"n1-db" was due to be erased, and keeps its data'
    eventually reports "has had a filesystem, but none is found now"
    cmp v.img before.img
    eventually is volume n1-db '[.phase, .attach]' '["released","detached"]'
    [[ -f state/pools/loop-block/n1-db.img ]]
}

@test "recover does not guess which volume was a claim's" {
    config <<END
volumes = ( $(image a 'class = "fast";' 16MiB), $(image b 'class = "fast";' 32MiB), $(image c 'class = "fast";') );
claims = ( { name = "db"; class = "fast"; size = "20MiB"; $(at db) } );
END
    start
    echo rows >mnt/db/file
    reboot_machine
    ruin
    edit_config 's/20MiB/1MiB/'
    launch_held
    exits 1 berthctl recover
    says 'claim "db" has no record of its volume' 'volume = '
    edit_config 's/size = "1MiB";/volume = "b";/'
    berthctl reload
    recover
    holds mnt/db/file rows
    is volume a .phase released
}

@test "recover waits for a lost workload that is still mounted, and for the configuration" {
    mkdir site
    start
    apply <<<"volumes = ( $(folder site) ); workloads = ( $(workload w 'volume = "site";') );"
    table=$(mount_table)
    stop
    spoil "kind IN ('workload', 'volume')"
    config <<<"volumes = ("
    launch_held
    exits 1 berthctl recover
    says "before the configuration has loaded"
    config </dev/null
    berthctl reload
    exits 1 berthctl recover
    says "workload \"w\" is lost, but still mounted at $T/mnt/w"
    berthctl apply -f applied.conf
    recover
    equal "$(mount_table)" "$table"
}

@test "recover leaves alone a mount that shows something else, or that nothing declares" {
    mkdir site other
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    apply <<<'claims = ( { name = "db"; size = "16MiB"; } );
        workloads = ( { name = "w"; mounts = ( { name = "m"; claim = "db"; } ); } );'
    stop
    ruin
    umount mnt/site
    mount --bind other mnt/site
    table=$(mount_table)
    launch_held
    exits 0 berthctl recover
    says "nothing declared accounts for the mount at $T/run/workloads/w/m"
    eventually reports "$T/mnt/site already has a mount that Berth did not make"
    config </dev/null
    reload
    equal "$(mount_table)" "$table"
    berthctl apply -f applied.conf --wait --timeout 30s
    equal "$(mount_table)" "$table"
}

@test "on a disk with too little room, salvage waits rather than lose what it could read" {
    mkdir state
    mount -t tmpfs -o size=1M state state
    start
    apply <<<'classes = ( { name = "kept"; type = "host-path"; } );'
    stop
    spoil "kind = 'meta'"
    not dd if=/dev/zero of=state/ballast bs=4k
    for _ in {1..40}; do
        exits 1 berthd "${DAEMON_OPTIONS[@]}" --once
        [[ $output != *"is set aside"* ]] || break
        truncate -s -8K state/ballast
    done
    rm state/ballast
    launch_held
    is class kept .name kept
}

@test "a journal that is removed under the daemon takes no more changes" {
    start
    rm state/journal.db
    exits 1 apply <<<'classes = ( { name = "c"; type = "host-path"; } );'
    says "was removed or replaced" "nothing was changed"
    stop
    launch_held "journal.db is missing"
}
