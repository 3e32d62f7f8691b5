#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# resize and grow. They use XFS, as a mounted ext4 grows only with CAP_SYS_RESOURCE.

source "$BATS_TEST_DIRNAME/space.bash"

XFS='{ name = "c"; type = "loop-block"; fs = "xfs"; size = "300MiB"; }'

@test "resize grows an applied claim in use, and its unchanged file is no shrink" {
    config <<<"classes = ( $XFS );"
    start
    apply <<<"claims = ( { name = \"db\"; class = \"c\"; size = \"300MiB\"; $(at db) } );"
    occupy mnt/db
    table=$(mount_table)
    exits 0 berthctl resize db 400MiB
    equal "$output" 'claim "db": resized to 400MiB'
    equal "$(berthctl resize n1-db +100MiB --json | jq -c '[.name, .size, .changed]')" \
        "[\"db\",$((500 * MiB)),true]"
    (($(capacity mnt/db) > 420 * MiB))
    equal "$(mount_table)" "$table"
    exits 0 berthctl resize db 500MiB
    says "its size is already 500MiB"

    stop
    start
    equal "$(berthctl apply -f applied.conf --json | jq .changed)" false
    sed -i s/300MiB/350MiB/ applied.conf
    berthctl apply -f applied.conf --wait
    is claim db '[.size, .actual_size]' "[$((500 * MiB)),$((500 * MiB))]"
    sed -i s/350MiB/200MiB/ applied.conf
    not berthctl apply -f applied.conf
    sed -i s/200MiB/600MiB/ applied.conf
    berthctl apply -f applied.conf --wait
    is claim db .actual_size $((600 * MiB))
}

@test "resize grows an applied volume, and takes back a size that was never reached" {
    small_pool 400m
    config <<<"classes = ( $(images thick 'fs = "xfs";' "thick = true;") );"
    start
    apply <<<"volumes = ( $(image disk "fs = \"xfs\"; $(at disk)" 300MiB) );"
    berthctl resize disk +100MiB
    berthctl apply -f applied.conf --wait
    is volume disk '[.size, .actual_size]' "[$((400 * MiB)),$((400 * MiB))]"

    berthctl create claim db --class thick --size 300MiB --at "$T/mnt/db"
    not berthctl resize db 10GiB --timeout 10ms
    eventually reports "No space left"
    berthctl resize db 300MiB
    has_no_problem
}

@test "resize refuses a shrink and a bad size, and names the line of a configured claim" {
    config <<END

claims = ( { name = "db"; size = "16MiB"; } );
END
    start
    berthctl create claim own --size 16MiB
    exits 1 berthctl resize db +1GiB
    says "$T/etc/berth.conf:2: cannot resize claim \"db\": it belongs to the config files"
    exits 1 berthctl resize own 8MiB
    says "it cannot shrink from 16MiB to 8MiB"
    for size in big 20 + ++1GiB 99999999PiB ""; do
        exits 2 berthctl resize own "$size"
    done
    exits 1 berthctl resize onw 1GiB
    says 'did you mean "own"'
    is claim own .size $((16 * MiB))
}

@test "with grow, a writer of 2% a second never meets a full volume below up_to" {
    config <<END
classes = ( $XFS );
claims = ( { name = "db"; class = "c"; size = "300MiB"; $(at db)
             grow = { above = "80%"; by = "10%"; up_to = "400MiB"; }; } );
END
    start
    first=$(capacity mnt/db)
    fallocate -l $((first * 68 / 100)) mnt/db/start
    # Twenty seconds of writing come to more than the volume first had.
    for second in {1..20}; do
        fallocate -l $(($(capacity mnt/db) / 50)) "mnt/db/$second"
        sleep 1
    done
    (($(du -sB1 mnt/db | cut -f 1) > first))
    fallocate -l $(($(stat -f -c '%a * %S' mnt/db) * 7 / 10)) mnt/db/more
    eventually is claim db .actual_size $((400 * MiB))
    fallocate -l $(($(stat -f -c '%a * %S' mnt/db) * 6 / 10)) mnt/db/last
    reports "grows no further than its up_to of 400MiB"

    equal "$(berthctl reload --json | jq .changed)" false
    reboot_machine
    start
    equal "$(berthctl plan --json | jq .changed)" false
    is claim db '[.size, .actual_size]' "[$((400 * MiB)),$((400 * MiB))]"
}

@test "growth that the pool or the class cannot back is not made, and status says so" {
    small_pool 400m
    config <<END
classes = ( $(images c 'fs = "xfs"; size = "300MiB"; max_size = "420MiB";
                        grow = { by = "200MiB"; up_to = "1GiB"; };' "thick = true;") );
claims = ( { name = "db"; class = "c"; $(at db) } );
END
    start
    fallocate -l 190MiB mnt/db/rows
    eventually reports "it needs to grow, but its pool \"$T/pool\" cannot back that: growing to 420MiB takes 120MiB"
    has_metric 'berth_volume_growth_blocked{volume="n1-db",claim="db",driver="loop-block"} 1'
    is claim db '[.size, .actual_size]' "[$((300 * MiB)),$((300 * MiB))]"
    mount -o remount,size=1g pool
    eventually is claim db .actual_size $((420 * MiB))
    eventually has_no_problem
    fallocate -l 100MiB mnt/db/more
    eventually reports "it needs to grow, but" "max_size"
    rm mnt/db/more
    eventually has_no_problem
}

@test "thin volumes do not grow into the same free space" {
    small_pool 900m
    config <<END
classes = ( $(images c 'fs = "xfs"; size = "300MiB"; grow = { by = "300MiB"; up_to = "1GiB"; };') );
claims = ( { name = "a"; class = "c"; $(at a) }, { name = "b"; class = "c"; $(at b) } );
END
    start
    berthctl ls
    head -c 185M /dev/urandom >mnt/a/rows
    sync -f mnt/a
    eventually is claim a .actual_size $((600 * MiB))
    berthctl ls
    head -c 185M /dev/urandom >mnt/b/rows
    sync -f mnt/b
    eventually reports 'volume "n1-b": it needs to grow, but its pool'
    is claim b .actual_size $((300 * MiB))
}

measurements() {
    berthctl metrics | awk '/^berth_step_duration_seconds_count.*"measure"/ { n += $2 } END { print n + 0 }'
}

is_watched() {
    local before

    before=$(measurements)
    sleep 2.5
    # Each look at the metrics measures once.
    (($(measurements) > before + 1))
}

@test "a volume is watched only while it has grow" {
    config <<END
claims = ( { name = "db"; size = "16MiB"; $(at db) grow = { up_to = "1GiB"; }; } );
END
    start
    is_watched
    edit_config 's/grow = .*GiB"; };//'
    reload
    eventually not is_watched
}

@test "a bad grow is refused with its line, and one that can do nothing is warned of" {
    while IFS='|' read -r group message; do
        echo "claims = ( { name = \"db\"; grow = $group; } );" >bad.conf
        exits 2 berthctl check -f bad.conf "${DRIVER_OPTIONS[@]}"
        says "bad.conf:1:" "$message"
    done <<'END'
{ by = "25%"; }|grow needs a limit
{ above = "100%"; up_to = "1GiB"; }|above must be from "1%" to "99%"
{ above = "1GiB"; up_to = "1GiB"; }|above must be from "1%" to "99%"
{ above = 80; up_to = "1GiB"; }|above must be from "1%" to "99%"
{ by = "0%"; up_to = "1GiB"; }|a whole percentage
{ by = "%5"; up_to = "1GiB"; }|a whole percentage
{ upto = "1GiB"; }|did you mean "up_to"
true|a group
END
    echo 'classes = ( { name = "c"; type = "host-path"; grow = { up_to = "1GiB"; }; } );' >idle.conf
    exits 0 berthctl check -f idle.conf "${DRIVER_OPTIONS[@]}"
    says "grow will have no effect"
}
