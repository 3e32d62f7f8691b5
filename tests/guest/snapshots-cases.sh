# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of snapshots.bats.

source "${BASH_SOURCE[0]%/*}/cases.sh"
source "${BASH_SOURCE[0]%/*}/servers.sh"

# claim NAME KEYS
claim() {
    echo "{ name = \"$1\"; $(at "$1") $2 }"
}

# clones FS MEBIBYTES
clones() {
    local snapshot before name

    mount_reflink_pool
    config <<END
classes = ( { name = "c"; type = "loop-block"; fs = "$1"; params = { pool = "$T/pool"; }; } );
claims = ( $(claim db "class = \"c\"; size = \"$2MiB\";") );
END
    start
    echo monday >mnt/db/day
    berthctl snapshot db --name monday
    snapshot=$(snapshot_images)
    before=$(cksum <"$snapshot")
    echo tuesday >mnt/db/day
    apply <<END
claims = ( $(claim same 'from = "db@monday";'),
           $(claim larger "from = \"db@monday\"; size = \"$(($2 * 2))MiB\";") );
workloads = ( $(workload look 'snapshot = "db@monday";') );
END
    for name in same larger; do
        holds "mnt/$name/day" monday
        echo "$name" >"mnt/$name/day"
    done
    refuses_writes mnt/look
    (($(capacity mnt/larger) > $(capacity mnt/same) * 18 / 10))
    equal "$(stat -c %d mnt/{db,same,larger,look} | sort -u | wc -l)" 4

    # After a reboot they are mounted in any order, and each still has its own data.
    reboot_machine
    mount -o loop "$T/pool.img" pool
    start
    equal "$(cat mnt/{db,same,larger,look}/day | xargs)" "tuesday same larger monday"
    delete -f applied.conf
    equal "$(cksum <"$snapshot")" "$before"
}

ext4_clones() {
    clones ext4 32
}

xfs_clones() {
    clones xfs 300
}

btrfs_clones() {
    clones btrfs 128
}

# start_on_nfs FOLDER: the claim "db" is in that folder of the server, with files of several kinds.
start_on_nfs() {
    mkdir "/srv/nfs/$1"
    config <<END
classes = ( { name = "nas"; type = "nfs"; params = { server = "127.0.0.1"; export = "/$1"; }; } );
END
    start
    berthctl create claim db --class nas --size 32MiB --at "$T/mnt/db"
    mkdir -m 750 mnt/db/folder
    echo monday >mnt/db/day
    ln mnt/db/day mnt/db/folder/hard
    ln -s ../day mnt/db/folder/soft
    chown 12:34 mnt/db/day
    touch -d 2020-01-01 mnt/db/day
    MONDAY=$(listing mnt/db)
}

listing() {
    find "$1" -mindepth 1 \( -type d -printf '%P %m %U:%G\n' -o -printf '%P %m %U:%G %n %s %Ts %l\n' \) | sort
    cat "$1/day"
}

is_as_on_monday() {
    equal "$(listing "$1")" "$MONDAY"
}

nfs_snapshots() {
    start_on_nfs first
    # A folder cannot be frozen, so one that is in use has no consistent snapshot.
    not berthctl snapshot db --name refused 2>error
    contains "$(<error)" --live
    berthctl snapshot db --name live --live
    berthctl stop db
    berthctl snapshot db --name monday
    berthctl start db
    equal "$(berthctl get snapshots --json | jq -c 'map([.name, .consistency]) | sort')" \
        '[["db@live","none"],["db@monday","frozen"]]'
    echo tuesday >mnt/db/day
    rm -r mnt/db/folder

    apply <<END
claims = ( $(claim copy 'from = "db@monday";') );
workloads = ( $(workload look 'snapshot = "db@monday";') );
END
    is_as_on_monday mnt/copy
    echo wednesday >mnt/copy/day
    is_as_on_monday mnt/look
    refuses_writes mnt/look
    delete -f applied.conf

    berthctl stop db
    berthctl restore db@monday
    berthctl start db
    is_as_on_monday mnt/db
    delete claim db --with-snapshots
    eventually has_no_files /srv/nfs/first
}

has_no_files() {
    equal "$(find "$1" -name day)" ""
}

nfs_copies() {
    start_on_nfs second
    berthctl export db --live -o db.tar.zst
    berthctl create claim other --class nas --at "$T/mnt/other"
    berthctl import other -f db.tar.zst
    settle
    is_as_on_monday mnt/other

    for class in default nas; do
        berthctl stop db
        berthctl move db --class "$class"
        berthctl start db
        is claim db .class "$class"
        is_as_on_monday mnt/db
    done
    equal "$(findmnt -no FSTYPE mnt/db)" nfs4
    delete claim db other
}

modprobe -a loop ext4 xfs btrfs crc32c_generic
start_nfs_server # Its grace period passes during the first cases.
run_cases ext4_clones xfs_clones btrfs_clones nfs_snapshots nfs_copies
