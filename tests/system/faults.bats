#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A volume is not healthy while a writer would fail, or its data would be lost.

source "$BATS_TEST_DIRNAME/harness.bash"

# one_image [KEYS [SIZE]]
one_image() {
    config <<<"volumes = ( $(image v "$(at v) ${1:-}" "${2:-16MiB}") );"
    start
    is volume v .health healthy
}

# make_disk FS SIZE [OPTIONS]: mounts a new filesystem at $T/disk.
make_disk() {
    mkdir disk
    truncate -s "$2" disk.img
    "mkfs.$1" -q disk.img
    mount -o "loop,${3:-rw}" disk.img disk
}

# raise_error FOLDER: as if its ext4 had found damage.
raise_error() {
    echo test >"/sys/fs/ext4/$(basename "$(findmnt -nvo SOURCE "$T/$1")")/trigger_fs_error"
}

# becomes VOLUME HEALTH PART...
becomes() {
    eventually is volume "$1" .health "$2"
    reports "${@:3}"
}

heals_by_remount() {
    berthctl remount v
    touch mnt/v/after
    is volume v .health healthy
}

@test "ext4 that refuses writes after an error is read-only, until it is remounted" {
    one_image 'mount_options = [ "errors=remount-ro" ];'
    raise_error mnt/v
    not touch mnt/v/file
    eventually is volume v '.health | test("read-only|failed")' true # Linux 6.12 shuts it down
    reports "dmesg says why"
    heals_by_remount
}

@test "ext4 that goes on after an error is degraded, until it is checked" {
    one_image 'mount_options = [ "errors=continue" ];'
    raise_error mnt/v
    touch mnt/v/file
    becomes v degraded "has recorded errors"
    heals_by_remount
}

@test "ext4 that has shut down has failed" {
    one_image
    xfs_io -x -c shutdown mnt/v
    becomes v failed "has shut down"
    heals_by_remount
}

@test "XFS that has shut down has failed" {
    one_image 'fs = "xfs";' 320MiB
    xfs_io -x -c shutdown mnt/v
    becomes v failed "has shut down"
    heals_by_remount
}

@test "btrfs that a write error has forced read-only says so" {
    mkdir disk
    mount -t tmpfs -o size=16M disk disk
    config <<<"volumes = ( { name = \"v\"; type = \"loop-block\"; fs = \"btrfs\"; size = \"128MiB\";
        $(at v) params = { file = \"$T/disk/v.img\"; create = true; }; } );"
    start
    not dd if=/dev/zero of=disk/ballast bs=1M
    touch mnt/v/{1..2000} # more metadata than the image has room for
    not sync mnt/v/2000
    rm disk/ballast
    not touch mnt/v/other
    eventually is volume v '.health | test("read-only|failed")' true # reads may fail too
    heals_by_remount
}

@test "a folder and an image are as ill as the filesystem that has them" {
    make_disk ext4 64M errors=remount-ro
    mkdir disk/site
    config <<END
volumes = ( { name = "site"; type = "host-path"; params = { path = "$T/disk/site"; }; $(at site) },
  { name = "v"; type = "loop-block"; size = "16MiB"; $(at v)
    params = { file = "$T/disk/v.img"; create = true; }; } );
END
    start
    raise_error disk
    for name in site v; do
        eventually is volume "$name" '.health | test("read-only|failed")' true
    done
    reports "the filesystem that has $T/disk/site" "the filesystem that has $T/disk/v.img"
}

@test "a writable mount that takes no writes is read-only, and one that is meant so is healthy" {
    mkdir site
    config <<<"volumes = ( $(folder site) ); workloads = ( $(workload rw 'volume = "site";'),
        $(workload ro 'volume = "site"; read_only = true;') );"
    start
    is volume site .health healthy
    mount -o remount,bind,ro mnt/rw
    becomes site read-only "$T/mnt/rw takes no writes"
}

@test "a volume with no inodes left, and a folder on a full disk, are nearly full" {
    mkdir disk
    mount -t tmpfs -o size=4M disk disk
    mkfs.ext4 -q -N 16 v.img 16M
    config <<<"volumes = ( $(folder disk "$(at disk)"), $(given_image v "$(at v)") );"
    start
    is volume v .health healthy
    not touch mnt/v/{1..100} 2>/dev/null
    not dd if=/dev/zero of=mnt/disk/ballast bs=1M
    becomes v nearly-full "of its inodes"
    becomes disk nearly-full "$T/disk is full"
}

@test "an image that is replaced while mounted is missing, and its message says where the data is" {
    one_image
    mv v.img aside.img
    truncate -s 16M v.img
    becomes v missing "$T/v.img was replaced" "$T/aside.img"
    mv aside.img v.img
    eventually is volume v .health healthy
}

@test "an image that is renamed over or unlinked while mounted warns that its data will be lost" {
    one_image
    cp v.img copy.img
    mv copy.img v.img
    becomes v missing "$T/v.img was replaced" "lost once it is unmounted"
    rm v.img
    eventually is volume v '.health_message | test("removed.*lost once it is unmounted")' true
}

@test "a smaller filesystem that is restored onto a volume's storage is grown" {
    one_image 'fs = "xfs";' 960MiB
    reboot_machine
    truncate -s 320M backup.img
    mkfs.xfs -q backup.img
    dd if=backup.img of=v.img bs=1M conv=sparse status=none
    truncate -s 960M v.img
    one_image 'fs = "xfs";' 960MiB
    (($(capacity mnt/v) > 800 * MiB))
    is volume v .actual_size $((960 * MiB))
}

@test "a filesystem that is smaller than its new device is grown, or shows its own size" {
    truncate -s 128M v.img
    mkfs.btrfs -q v.img
    mkfs.ext4 -q w.img 16M
    truncate -s 512M v.img w.img
    config <<<"volumes = ( $(given_image v "fs = \"btrfs\"; size = \"512MiB\"; $(at v)"),
        $(given_image w "$(at w)") );"
    start
    equal "$(capacity mnt/v)" $((512 * MiB))
    is volume w .actual_size $((16 * MiB))
}

@test "a thick image in a full btrfs pool can overwrite its blocks" {
    make_disk btrfs 160M
    config <<END
classes = ( { name = "c"; type = "loop-block"; params = { pool = "$T/disk"; thick = true; }; } );
claims = ( { name = "db"; class = "c"; size = "16MiB"; mode = "block"; $(at db) } );
END
    start
    dd if=/dev/zero of=mnt/db bs=1M count=16 conv=fsync status=none
    sync -f disk
    not dd if=/dev/zero of=disk/ballast bs=1M conv=fsync
    dd if=/dev/zero of=mnt/db bs=1M count=16 conv=fsync status=none
    is volume n1-db .health healthy
}

@test "an image that is thick only in name is degraded when its disk is full" {
    mkdir disk
    mount -t tmpfs -o size=8M disk disk
    truncate -s 16M disk/v.img
    config <<<"volumes = ( { name = \"v\"; type = \"loop-block\"; $(at v)
        params = { file = \"$T/disk/v.img\"; thick = true; }; } );"
    start
    not dd if=/dev/zero of=disk/ballast bs=1M
    becomes v degraded "the disk that holds $T/disk/v.img is full"
}
