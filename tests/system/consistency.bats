#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# How consistent a snapshot is said to be, and what is refused before anything is frozen.

source "$BATS_TEST_DIRNAME/harness.bash"
source "$BATS_TEST_DIRNAME/trees.bash"

# serve POOL-FS: images "db" and "raw1", "raw2" in block mode, and a folder, "site".
serve() {
    mount_new "$1" pool 512M
    mkdir pool/images site
    config <<END
classes = ( { name = "image"; type = "loop-block"; size = "64MiB"; params = { pool = "$T/pool/images"; }; } );
claims = ( { name = "db"; class = "image"; $(at db) },
           { name = "raw1"; class = "image"; mode = "block"; $(at raw1) },
           { name = "raw2"; class = "image"; mode = "block"; $(at raw2) } );
volumes = ( $(folder site "$(at site)") );
END
    start
}

# takes CONSISTENCIES ARGUMENT...: one for each source, in the order of the arguments.
takes() {
    local names name found=()

    names=$(berthctl snapshot "${@:2}") || return
    for name in $names; do
        found+=("$(field snapshot "$name" .consistency)")
    done
    equal "${found[*]}" "$1"
}

no_snapshots() {
    equal "$(berthctl get snapshots --json)" "[]"
}

@test "with reflinks, one device in use is crash-consistent beside a frozen filesystem, and two are not" {
    serve xfs
    exits 1 berthctl snapshot raw1 raw2
    says "cannot be taken at one instant" "--live"
    eventually no_snapshots
    takes "frozen crash" db raw1
    takes "none none" raw1 raw2 --live
    berthctl stop raw2
    takes "crash frozen" raw1 raw2
}

@test "without reflinks, a device or a folder in use needs --live, which still freezes what it can" {
    serve ext4
    exits 1 berthctl snapshot raw1
    says "berthctl stop raw1" "--live"
    exits 1 berthctl snapshot db site
    says "berthctl stop site" "--live"
    eventually no_snapshots
    takes "frozen none none" db raw1 site --live
}

@test "a stopped folder that a process still uses is not called frozen" {
    serve ext4
    berthctl stop site
    occupy site
    exits 1 berthctl snapshot site
    says sleep "--live"
    takes none site --live
    end_process $!
    takes frozen site
}

@test "a copy that cannot fit in the freeze is refused, with the ways out" {
    serve ext4
    head -c 40M /dev/urandom >mnt/db/rows
    exits 1 berthctl snapshot db --max-freeze 20ms
    says "the limit is 20ms" "--max-freeze" "berthctl stop db" "--live"
    [[ ! -e run/frozen ]]
    takes none db --max-freeze 20ms --live
    berthctl stop db
    takes frozen db --max-freeze 20ms
}

@test "a volume is not frozen while a snapshot has to be written into it" {
    config <<END
classes = ( { name = "outer"; type = "loop-block"; size = "64MiB"; },
            { name = "inner"; type = "loop-block"; size = "8MiB"; params = { pool = "$T/mnt/pool"; }; } );
claims = ( { name = "pool"; class = "outer"; $(at pool) }, { name = "db"; class = "inner"; $(at db) } );
END
    start
    exits 1 berthctl snapshot pool db
    says "has to stay writable" "one by one"
    takes frozen db
    takes frozen pool
    berthctl stop db
}
