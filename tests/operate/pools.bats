#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Pools: their figures, the warnings about them, the limits of a class, and trim.

source "$BATS_TEST_DIRNAME/space.bash"

agrees_with_df() {
    equal "$(field pool "$1" '"\(.capacity) \(.used) \(.available)"')" \
        "$(df -B1 --output=size,used,avail "$1" | tail -n 1 | xargs)"
}

@test "get pools agrees with df, and counts a block that snapshots and clones share once" {
    mount_reflink_pool
    mkdir pool/folders
    config <<END
classes = ( $(images thin), $(images thick "" "thick = true;"),
            { name = "dirs"; type = "host-path"; params = { pool = "$T/pool/folders"; }; } );
claims = ( { name = "db"; class = "thin"; size = "200MiB"; $(at db) },
           { name = "log"; class = "thick"; size = "32MiB"; },
           { name = "web"; class = "dirs"; size = "10MiB"; $(at web) } );
END
    start
    fill mnt/db/rows 40
    berthctl stop db
    sync -f pool
    before=$(field pool thin .used)
    ((before > $(du -sB1 pool | cut -f 1)))
    berthctl snapshot db --name monday
    berthctl create claim copy --from db@monday
    sync -f pool
    (($(field pool thin .used) - before < 4 * MiB))
    eventually agrees_with_df "$T/pool"
    eventually agrees_with_df "$T/pool/folders"
    is pool "$T/pool" '[.driver, .classes, .promised, .volumes, .thin]' \
        "[\"loop-block\",[\"thick\",\"thin\"],$((432 * MiB)),3,true]"
    is pool dirs '[.driver, .promised, .volumes]' "[\"host-path\",$((10 * MiB)),1]"
    exits 0 berthctl get pools
    says NAME DRIVER CLASSES CAPACITY USED AVAILABLE PROMISED VOLUMES 432MiB
}

@test "a volume stays counted in its pool when its class gets another, or is gone" {
    small_pool 64m
    mkdir other
    config <<<"classes = ( $(images c) ); claims = ( { name = \"db\"; class = \"c\"; size = \"16MiB\"; } );"
    start
    edit_config "s|$T/pool|$T/other|"
    reload
    is pool "$T/pool" '[.classes, .promised, .capacity]' "[[\"c\"],$((16 * MiB)),$((64 * MiB))]"
    is pool "$T/other" '[.classes, .promised]' '[["c"],0]'
    config </dev/null
    reload
    is pool "$T/pool" '[.classes, .volumes]' '[["c"],1]'
}

@test "plan and apply warn of more than the pool has, and looking marks no pool" {
    small_pool 64m
    mkdir pool/more
    config </dev/null
    start
    cat >new.conf <<END
classes = ( $(images c) );
claims = ( { name = "a"; class = "c"; size = "40MiB"; }, { name = "b"; class = "c"; size = "40MiB"; } );
END
    exits 0 berthctl plan -f new.conf
    says "warning: pool \"$T/pool\": 80MiB is promised, but it has only 64MiB"
    berthctl get pools
    equal "$(ls -A pool)" more
    not test -e state/pools
    sed -i '2s/40MiB/20MiB/' new.conf
    exits 0 berthctl apply -f new.conf --wait
    [[ $output != *warning* ]]
    exits 0 berthctl resize a 30MiB
    says "70MiB is promised"
    berthctl delete claim a --wait
    exits 0 apply <<END
classes = ( { name = "d"; type = "host-path"; params = { pool = "$T/pool/more"; }; } );
claims = ( { name = "e"; class = "d"; size = "30MiB"; } );
END
    says "70MiB is promised of it and of the pools that share its space"
}

@test "a thin pool over 90% is a problem before a write fails, and trim ends that" {
    small_pool 64m
    config <<<"classes = ( $(images c) ); claims = ( { name = \"db\"; class = \"c\"; size = \"128MiB\"; $(at db) } );"
    start
    fill mnt/db/kept 4
    has_no_problem
    has_metric "berth_pool_nearly_full{pool=\"$T/pool\",driver=\"loop-block\"} 0"
    fill mnt/db/old $((($(field pool c .available) - 4 * MiB) / MiB))
    exits 1 berthctl status --check
    says "pool \"$T/pool\": it is 9" "% full" "berthctl trim"
    has_metric "berth_pool_nearly_full{pool=\"$T/pool\",driver=\"loop-block\"} 1"
    berthctl metrics | promtool check metrics

    rm mnt/db/old
    before=$(allocated pool/n1-db.img)
    freed=$(berthctl trim --json | jq .freed)
    ((freed > 40 * MiB && before - $(allocated pool/n1-db.img) > 40 * MiB))
    has_no_problem
    cmp -n $((4 * MiB)) mnt/db/kept /dev/zero
}

@test "trim mounts a thin volume for the purpose, and leaves a thick one alone" {
    small_pool 512m
    mkdir site
    config <<END
classes = ( $(images thin 'fs = "xfs";'), $(images thick "" "thick = true;") );
volumes = ( $(folder site) );
claims = ( { name = "db"; class = "thin"; size = "300MiB"; $(at db) },
           { name = "log"; class = "thick"; size = "32MiB"; $(at log) } );
END
    start
    fill mnt/db/old 30
    fill mnt/log/old 8
    rm mnt/{db,log}/old
    berthctl stop db
    exits 0 berthctl trim
    equal "$output" "log: not trimmed: it is not thin"
    exits 0 berthctl trim db site
    says "db: gave back 30" "site: not trimmed"
    unmounted mnt/db
    berthctl stop log
    before=$(cksum pool/n1-log.img)
    berthctl trim log
    equal "$(cksum pool/n1-log.img)" "$before"
    (($(allocated pool/n1-log.img) >= 32 * MiB))
    exits 1 berthctl trim dv
    says 'there is no claim or volume "dv"'
}

@test "trim does not format a claim that was never used" {
    small_pool 64m
    config <<<"classes = ( $(images c) ); claims = ( { name = \"db\"; class = \"c\"; size = \"16MiB\"; } );"
    start
    exits 0 berthctl trim db
    equal "$output" "db: not trimmed: it has never been mounted"
    equal "$(allocated pool/n1-db.img)" 0
}

@test "trim leaves a declared image the space that its admin has reserved" {
    fallocate -l 32MiB reserved.img
    truncate -s 32MiB sparse.img
    mkfs.ext4 -q -E nodiscard reserved.img
    config <<<"volumes = ( $(given_image reserved "$(at reserved)"), $(given_image sparse "$(at sparse)") );"
    start
    fill mnt/sparse/old 8
    rm mnt/sparse/old
    exits 0 berthctl trim
    says "reserved: not trimmed: it is not thin" "sparse: gave back"
    (($(allocated reserved.img) >= 32 * MiB))
}

@test "a full pool of thick volumes is no problem" {
    small_pool 34m
    config <<<"classes = ( $(images c "" "thick = true;") ); claims = ( { name = \"db\"; class = \"c\"; size = \"32MiB\"; $(at db) } );"
    start
    has_no_problem
    is pool c '[.thin, .used > .capacity * 0.9]' '[false,true]'
}

@test "a pool that hangs holds up no answer, and one that is gone says so" {
    mkdir real pool
    background bindfs -f real pool
    server=$!
    eventually mounted pool
    config <<<"classes = ( $(images c), { name = \"d\"; type = \"host-path\"; params = { pool = \"$T/absent\"; }; } );"
    start
    is pool class:d '[.capacity, .error]' "[null,\"the pool $T/absent does not exist; make that folder\"]"
    is pool c .error null
    signal STOP "$server"
    berthctl get pools --timeout 20s
    berthctl create claim db --size 16MiB
    has_no_problem
    signal CONT "$server"
    eventually is pool c .error null
}

@test "max_size and max_total hold for the files, apply, create, clones, moves and resize" {
    small_pool 256m
    config <<END
classes = ( $(images c 'size = "16MiB"; max_size = "32MiB"; max_total = "64MiB"; reclaim = "retain";'),
            { name = "dirs"; type = "host-path"; max_total = "1GiB"; } );
claims = ( { name = "a"; class = "c"; } );
END
    start
    echo 'claims = ( { name = "big"; class = "c"; size = "33MiB"; } );' >etc/conf.d/big.conf
    not berthctl check --config etc/berth.conf "${DRIVER_OPTIONS[@]}"
    exits 1 berthctl reload
    says 'big.conf:1: claim "big": 33MiB is more than the max_size of class "c", which is 32MiB'
    exits 1 berthctl apply -f etc/conf.d/big.conf
    rm etc/conf.d/big.conf
    exits 1 berthctl create claim big --class dirs
    says "give it a size"

    berthctl create claim big --size 40MiB --at "$T/mnt/big"
    exits 1 berthctl create claim copy --from big --class c
    says max_size
    berthctl stop big
    exits 1 berthctl move big --class c
    says max_size

    berthctl create claim b --class c --size 20MiB
    exits 1 berthctl resize b 40MiB
    says max_size
    berthctl create claim c --from b
    exits 1 berthctl resize b 32MiB
    says 'class "c" would have 68MiB in all, which is more than its max_total of 64MiB'
    delete claim c
    exits 1 berthctl create claim d --class c # The released volume still has its data.
    says max_total
    delete volume n1-c
    berthctl create claim d --class c

    edit_config 's/64MiB/20MiB/'
    exits 0 reload
    says 'class "c": it has 52MiB already'
    stop
    start
    is claim d .phase bound
}

@test "of 50 claims that are made at once, exactly those that fit are accepted" {
    config <<<'classes = ( { name = "c"; type = "host-path"; max_total = "170MiB"; } );'
    start
    seq 50 | xargs -P 50 -I {} sh -c 'berthctl create claim c{} --class c --size 10MiB >>made 2>>refused || true'
    equal "$(grep -c max_total refused)" 33
    is pool c '[.promised, .volumes]' "[$((170 * MiB)),17]"
}

@test "each alert rule fires, and asks for metrics that berthd has" {
    promtool test rules "$BATS_TEST_DIRNAME/alerts.yml"
    equal "$(sed -n 's/.*- alert: //p' "$TOP/conf/berth-alerts.yml" | sort)" \
        "$(sed -n 's/^ *- alertname: //p' "$BATS_TEST_DIRNAME/alerts.yml" | sort)"
    config </dev/null
    start
    berthctl metrics >page
    grep -o 'berth_[a-z_]*' "$TOP/conf/berth-alerts.yml" | sort -u >wanted
    equal "$(sed -n 's/^# TYPE \([^ ]*\) .*/\1/p' page | sort | comm -13 - wanted)" ""
}

# Has mnt/db/new written out, in a way that leaves any error for the next sync.
pool_fills_up() {
    dd if=mnt/db/new iflag=nocache count=0 status=none
    equal "$(stat -f -c %a pool)" 0
}

@test "trim works at once in a pool that is full" {
    small_pool 150m
    config <<<"classes = ( $(images c 'fs = "xfs";') );
               claims = ( { name = \"db\"; class = \"c\"; size = \"300MiB\"; $(at db) } );"
    start
    dd if=/dev/urandom of=mnt/db/old bs=1M count=20 conv=fsync status=none
    dd if=/dev/urandom of=mnt/db/new bs=1M count=140 status=none
    eventually pool_fills_up
    rm mnt/db/old
    berthctl trim db
    (($(stat -f -c %a pool) > 0))
}
