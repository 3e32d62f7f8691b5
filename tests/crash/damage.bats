#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A journal damaged at random: whatever is lost of it, no mount moves and no data is touched.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

NAMES=(site v db dir odd pick api)

populate() {
    local name

    RANDOM=${BERTH_SEED:-$$}
    echo "BERTH_SEED=${BERTH_SEED:-$$}"
    mkdir site
    config <<END
classes = ( { name = "dirs"; type = "host-path"; },
            { name = "reused"; type = "loop-block"; reclaim = "recycle"; } );
volumes = ( $(folder site "$(at site)"), $(image v "$(at v)" 8MiB), $(image spare 'class = "fast";' 8MiB) );
claims = ( { name = "db"; size = "8MiB"; $(at db) }, { name = "dir"; class = "dirs"; $(at dir) },
           { name = "odd"; class = "reused"; size = "8MiB"; $(at odd) },
           { name = "pick"; class = "fast"; $(at pick) } );
END
    start
    apply <<<"claims = ( { name = \"api\"; size = \"8MiB\"; $(at api) } );"
    for name in "${NAMES[@]}"; do
        echo "$name" >"mnt/$name/marker"
    done
    TABLE=$(mount_table)
    POOLS=$(ls state/pools/*)
}

# The admin applies again, and recovers, whether or not the damage hit anything.
comes_through() {
    local name

    spawn
    eventually berthctl apply -f applied.conf
    berthctl recover
    settle
    equal "$(mount_table)" "$TABLE"
    equal "$(ls state/pools/*)" "$POOLS"
    for name in "${NAMES[@]}"; do
        holds "mnt/$name/marker" "$name"
    done
}

leaves_nothing() {
    delete -f applied.conf
    config </dev/null
    reload
    is_bare
}

@test "any choice of rows may be lost" {
    populate
    for _ in $(seq "${BERTH_ROUNDS:-12}"); do
        stop
        sqlite3 state/journal.db "UPDATE records SET sum = 0
            WHERE (sum / 7 + $RANDOM) * ($RANDOM + 1) % 97 < $((RANDOM % 70 + 10)) RETURNING kind, key" | xargs
        comes_through
    done
    leaves_nothing
}

@test "any part of the file or its WAL may be overwritten or cut off" {
    populate
    for round in $(seq "${BERTH_ROUNDS:-12}"); do
        stop
        start # so that all that matters is in the file, or in a commit that waited for the disk
        berthctl apply -f - <<<"classes = ( { name = \"c$round\"; type = \"host-path\"; } );"
        file=state/journal.db
        if ((RANDOM % 3 == 0)); then crash && file+=-wal; else stop; fi
        place=$(((RANDOM * 32768 + RANDOM) % ($(stat -c %s "$file") - 100) + 100))
        length=$((RANDOM % 4 == 0 ? 0 : 1 << RANDOM % 13))
        echo "$file: $length bytes at $place"
        if ((length == 0)); then
            truncate -s "$place" "$file"
        else
            dd if=/dev/urandom of="$file" bs="$length" count=1 seek="$place" oflag=seek_bytes conv=notrunc status=none
        fi
        comes_through
    done
    leaves_nothing
}
