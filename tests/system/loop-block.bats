#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The loop-block driver, and the core's own mounter.

source "$BATS_TEST_DIRNAME/harness.bash"

# refused REASON [KEYS]: v.img is not mounted, and not a byte of it changes.
refused() {
    local before

    before=$(cksum <v.img)
    config <<<"volumes = ( $(given_image v "$(at v) ${2:-}") );"
    launch
    eventually reports "$1" "nothing was formatted"
    equal "$(mounts)" ""
    config </dev/null
    reload
    nothing_left
    equal "$(cksum <v.img)" "$before"
}

# round_trip FS SIZE
round_trip() {
    config <<<"volumes = ( $(image v "fs = \"$1\"; $(at v)" "$2") );"
    start
    equal "$(findmnt -no FSTYPE "$T/mnt/v")" "$1"
    is_empty mnt/v
    echo text >mnt/v/file
    edit_config 's|at = "[^"]*";||'
    reload
    nothing_left
    apply <<<"workloads = ( $(workload w 'volume = "v";') );"
    equal "$(ls -A mnt/w)" file
    holds mnt/w/file text
}

@test "a host path and a 64 MiB image: limit, read-only, SIGKILL, teardown, data" {
    mkdir site
    config <<<"volumes = ( $(folder site), $(image v) );"
    start
    apply <<END
workloads = ( $(workload site 'volume = "site";'), $(workload rw 'volume = "v";'),
  $(workload ro 'volume = "v"; read_only = true;') );
END
    mounted mnt/site
    echo text >mnt/rw/file
    exits 1 dd if=/dev/zero of=mnt/rw/big bs=1M count=65
    says "No space left on device"
    refuses_writes mnt/ro
    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    delete -f applied.conf
    nothing_left
    berthctl apply -f applied.conf --wait
    holds mnt/ro/file text
}

@test "ext4 is handed out empty, and keeps its data" {
    round_trip ext4 64MiB
}

@test "XFS is handed out empty, and keeps its data" {
    round_trip xfs 320MiB
}

@test "btrfs is handed out empty, and keeps its data" {
    round_trip btrfs 128MiB
}

@test "an image with another filesystem is refused, unchanged" {
    truncate -s 64M v.img
    mkfs.ext4 -q v.img
    refused 'holds ext4, but fs is "xfs"' 'fs = "xfs";'
}

@test "an image with a partition table is refused, unchanged" {
    truncate -s 64M v.img
    sfdisk -q v.img <<<$'label: gpt\n,'
    refused "holds a partition table (gpt)"
}

@test "an image with unknown data at its start is refused, unchanged" {
    echo precious >v.img
    truncate -s 64M v.img
    refused "unknown data"
}

@test "an image with unknown data at its end is refused, unchanged" {
    truncate -s 64M v.img
    echo precious | dd of=v.img bs=1K seek=65000 conv=notrunc status=none
    refused "unknown data"
}

@test "a blank image is not formatted if format is never" {
    truncate -s 64M v.img
    refused 'format is "never"' 'format = "never";'
}

@test "an image that has had a filesystem is not formatted again when it reads blank" {
    truncate -s 64M v.img
    config <<<"volumes = ( $(given_image v "$(at v)") );"
    start
    config </dev/null
    reload
    stop
    fallocate --punch-hole -l 64M v.img
    refused "has had a filesystem"
}

@test "format erases an image that is not blank, but only when confirmed" {
    echo precious >v.img
    truncate -s 64M v.img
    config <<<"volumes = ( $(given_image v "$(at v)") );"
    launch
    eventually reports "berthctl format v"
    exits 2 berthctl format v </dev/null
    equal "$(head -n 1 v.img)" precious
    berthctl format v --yes
    settle
    is_empty mnt/v
    mounted mnt/v
}

@test "format is refused while the volume is mounted" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start
    echo text >mnt/v/file
    exits 1 berthctl format v --yes
    holds mnt/v/file text
}

@test "an image is created once only, until it is forgotten" {
    config <<<"volumes = ( $(image v) );"
    start
    apply <<<"workloads = ( $(workload w 'volume = "v";') );"
    delete workload w
    rm v.img
    berthctl apply -f applied.conf
    eventually reports "created only once" "berthctl forget v"
    [[ ! -e v.img ]]
    berthctl forget v
    settle
    mounted mnt/w
}

@test "an image is sparse, and locked while it is attached" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start
    equal "$(stat -c %s v.img)" $((64 * MiB))
    (($(allocated v.img) < 32 * MiB))
    exits 1 flock --nonblock v.img true
}

@test "an image that another has attached is refused, and left attached" {
    truncate -s 64M v.img
    device=$(losetup -f --show v.img)
    config <<<"volumes = ( $(given_image v "$(at v)") );"
    launch
    eventually reports "in use" "$device"
    config </dev/null
    reload
    equal "$(loops)" "$device"
}

@test "a thick image stays fully allocated after formatting, mounting and fstrim" {
    config <<END
classes = ( { name = "c"; type = "loop-block"; params = { thick = true; }; } );
claims = ( { name = "db"; class = "c"; size = "64MiB"; $(at db) } );
END
    start
    sync -f mnt/db
    fstrim mnt/db || true # it may well say that there is no discard
    (($(allocated "$(field volume n1-db .params.file)") >= 64 * MiB))
}

@test "a volume is shared by its workloads, and released after the last" {
    config <<<"volumes = ( $(image v) );"
    start
    apply <<<"workloads = ( $(workload a 'volume = "v";'), $(workload b 'volume = "v";') );"
    is volume v '[.attach, .in_use, (.holders | sort)]' '["attached",true,["a","b"]]'
    is volume v .device "$(loops)"
    delete workload a
    touch mnt/b/file
    delete workload b
    is volume v '[.attach, .in_use]' '["detached",false]'
    nothing_left
}

@test "a read-only volume gets a read-only device, and its image does not change" {
    mkdir tree
    echo text >tree/file
    mkfs.ext4 -q -d tree v.img 64M
    before=$(cksum <v.img)
    config <<<"volumes = ( $(given_image v "read_only = true; $(at v)") );"
    start
    holds mnt/v/file text
    refuses_writes mnt/v
    equal "$(blockdev --getro "$(loops)")" 1
    config </dev/null
    reload
    equal "$(cksum <v.img)" "$before"
}

@test "fsck repairs a filesystem before a writable mount" {
    mkfs.ext4 -q v.img 64M
    debugfs -w -R 'ssv state 2' v.img
    config <<<"volumes = ( $(given_image v "$(at v)") );"
    start
    equal "$(dumpe2fs -h "$(loops)" 2>/dev/null | sed -n 's/^Filesystem state: *//p')" clean
}

@test "a change to a volume in use waits for remount, which is refused while it is busy" {
    config <<<"volumes = ( $(image v "mount_options = [ \"nodev\" ]; $(at v)") );"
    start
    table=$(mount_table)
    edit_config s/nodev/noexec/
    berthctl reload
    eventually reports "berthctl remount v"
    occupy mnt/v
    exits 1 berthctl remount v
    equal "$(mount_table)" "$table"
    end_process $!
    berthctl remount v
    settle
    contains "$(findmnt -no OPTIONS "$T/mnt/v")" noexec
    is volume v .pending_change null
}

@test "block mode hands out the device itself, never formatted" {
    config <<<"volumes = ( $(image v "mode = \"block\"; $(at v)") );"
    start
    [[ -b mnt/v ]]
    cmp -n $((64 * MiB)) mnt/v /dev/zero
    echo text | dd of=mnt/v conv=fsync status=none
    config </dev/null
    reload
    nothing_left
    equal "$(head -n 1 v.img)" text
}

@test "read-only block mode is enforced by the device" {
    truncate -s 8M v.img w.img
    config <<END
volumes = ( $(given_image v "mode = \"block\"; read_only = true; $(at v)"),
  $(given_image w 'mode = "block";') );
END
    start
    [[ -b mnt/v ]]
    exits 1 dd of=mnt/v conv=fsync <<<text
    cmp -n $((8 * MiB)) v.img /dev/zero
    apply <<<"workloads = ( $(workload w 'volume = "w"; read_only = true;') );"
    [[ -b mnt/w ]]
    exits 1 dd of=mnt/w conv=fsync <<<text
    cmp -n $((8 * MiB)) w.img /dev/zero
}
