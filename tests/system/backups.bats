#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# berthctl export and import. archives.bats has the details of the format.

source "$BATS_TEST_DIRNAME/harness.bash"
source "$BATS_TEST_DIRNAME/trees.bash"

# serve FS SIZE: two empty claims in images, "db" and "copy", and a folder, "site".
serve() {
    mkdir site
    config <<END
classes = ( { name = "image"; type = "loop-block"; fs = "$1"; } );
claims = ( { name = "db"; class = "image"; size = "$2"; $(at db) },
           { name = "copy"; class = "image"; size = "$2"; $(at copy) } );
volumes = ( $(folder site "$(at site)") );
END
    start
}

# refuses NAME FILE PART...: the volume is then mounted and empty, as it was.
refuses() {
    exits 1 berthctl import "$1" -f - < <(cat "$2") && says "${@:3}" && settle && mounted "mnt/$1" &&
        is_empty "mnt/$1"
}

@test "a mounted claim goes through a pipe into another claim and into a folder, with everything" {
    serve xfs 320MiB
    plant mnt/db
    berthctl export db | berthctl import copy -f -
    same_trees mnt/db mnt/copy
    berthctl export db | berthctl import site -f -
    same_trees mnt/db mnt/site
    equal "$(berthctl get snapshots --json)" "[]"
    eventually equal "$(loops | wc -l)" 2
}

@test "a snapshot's export shows it as it was, and GNU tar reads the file" {
    serve btrfs 128MiB
    echo monday >mnt/db/day
    berthctl snapshot db --name monday
    echo tuesday >mnt/db/day
    berthctl export db@monday -o monday.tar.zst
    equal "$(tar -xOf monday.tar.zst ./day)" monday
}

@test "a folder in use is exported only with --live, or once it is stopped" {
    serve ext4 16MiB
    echo page >site/index
    exits 1 berthctl export site -o site.tar.zst
    says "--live" "berthctl stop site"
    [[ ! -e site.tar.zst ]]
    equal "$(berthctl export site --live | tar --zstd -xO ./index)" page
    berthctl stop site
    equal "$(berthctl export site | tar --zstd -xO ./index)" page
}

@test "a bad archive is refused with its cause, and leaves an image or a folder empty" {
    local name

    serve ext4 16MiB
    mkdir -p files/inner outside
    echo first >files/inner/first
    head -c 3M /dev/urandom >files/random
    tar -C files --zstd -cf good.tar.zst inner random
    head -c 2M good.tar.zst >short.tar.zst
    cp good.tar.zst damaged.tar.zst
    printf damage | dd of=damaged.tar.zst bs=1 seek=2000000 conv=notrunc status=none
    ln -s "$T/outside" files/link
    tar -C files -cf escape.tar --transform 's|random|link/random|' inner link random
    for name in copy site; do
        refuses $name short.tar.zst "cut short"
        refuses $name damaged.tar.zst damaged
        refuses $name escape.tar "outside the volume"
    done
    is_empty outside
    head -c 20M /dev/urandom >files/large
    tar -C files -cf large.tar inner large
    refuses copy large.tar "does not fit"
    berthctl import copy -f good.tar.zst
    cmp files/random mnt/copy/random
}

@test "an import is refused by a volume that has files or is busy, and changes nothing" {
    serve ext4 16MiB
    echo theirs >file
    tar -cf file.tar file
    echo mine >mnt/db/file
    exits 1 berthctl import db -f file.tar
    says "not empty"
    holds mnt/db/file mine
    occupy mnt/copy
    exits 1 berthctl import copy -f file.tar
    says sleep
    is_empty mnt/copy
    occupy site
    exits 1 berthctl import site -f file.tar
    says sleep
}

@test "an import whose client leaves is undone" {
    serve ext4 16MiB
    head -c 3M /dev/urandom >random
    tar -cf random.tar random
    mkfifo stream
    background bash -c 'exec berthctl import site -f - <>stream'
    head -c 2M random.tar >stream
    eventually test -s site/random
    end_process $!
    eventually is_empty site
    eventually mounted mnt/site
}

@test "a volume in block mode makes a round trip, and a device with any data is not empty" {
    config <<END
classes = ( { name = "image"; type = "loop-block"; } );
claims = ( { name = "db"; class = "image"; mode = "block"; size = "32MiB"; $(at db) },
           { name = "copy"; class = "image"; mode = "block"; size = "32MiB"; $(at copy) } );
END
    start
    head -c 3M /dev/urandom | dd of=mnt/db bs=1M seek=9 iflag=fullblock conv=notrunc,fsync status=none
    berthctl export db --live -o db.tar.zst
    equal "$(tar -tf db.tar.zst)" ./disk.img
    exits 1 berthctl import db -f db.tar.zst
    says "not empty"
    exits 1 berthctl import copy -f - < <(head -c 2M db.tar.zst)
    says "cut short"
    berthctl import copy -f db.tar.zst
    cmp mnt/db mnt/copy
}

@test "the archive is opened with the client's rights, and a failed export leaves no file" {
    serve ext4 16MiB
    head -c 3M /dev/urandom >mnt/db/random
    mount_new ext4 small 2M
    exits 1 berthctl export db -o small/db.tar.zst
    says "No space left"
    equal "$(ls -A small)" lost+found
    mkdir -m 555 closed
    exits 1 setpriv --bounding-set -dac_override berthctl export db -o closed/db.tar.zst
    says "Permission denied"
}

@test "a larger clone of ext4 grows, also without CAP_SYS_RESOURCE" {
    config <<END
classes = ( { name = "image"; type = "loop-block"; } );
claims = ( { name = "db"; class = "image"; size = "32MiB"; $(at db) } );
END
    setpriv --bounding-set -sys_resource berthd "${DAEMON_OPTIONS[@]}" >>log 2>&1 3>&- &
    DAEMON=$!
    settle
    echo row >mnt/db/table
    berthctl create claim large --from db --size 128MiB --at "$T/mnt/large" --timeout 30s
    settle
    holds mnt/large/table row
    (($(capacity mnt/large) > 100 * MiB))
}
