#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The block driver, on loop devices that the test attaches.

source "$BATS_TEST_DIRNAME/harness.bash"

# plug NAME [LOSETUP-OPTION...]: attaches NAME.img, and points the link $T/disk at it.
plug() {
    [[ -e $1.img ]] || truncate -s 64M "$1.img"
    ln -sfn "$(losetup -f --show "${@:2}" "$1.img")" disk
}

use_disk() {
    config <<END
volumes = ( { name = "d"; type = "block"; params = { device = "$T/disk"; }; $(at d) ${1:-} } );
END
}

let_go() {
    edit_config 's|at = "[^"]*";||'
    reload
}

# As losetup does when another program has taken the loop device that it had found.
@test "a format is refused for a process that keeps the disk open, but not for one that lets go" {
    plug one
    use_disk
    start
    let_go
    background sleep 600 4<disk
    exits 1 berthctl format d --yes
    says "held by process $! "
    end_process $!
    background sleep 0.2 4<disk
    berthctl format d --yes
}

@test "a blank disk is formatted, adopted after a crash, and left attached" {
    plug one
    use_disk
    start
    echo text >mnt/d/file
    is volume d .device "$(readlink disk)"
    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    let_go
    equal "$(mounts)" ""
    equal "$(loops)" "$(readlink disk)"
    use_disk
    reload
    holds mnt/d/file text
}

@test "the same disk is accepted under another number after a reboot" {
    plug one
    use_disk
    start
    echo text >mnt/d/file
    reboot_machine
    plug filler
    plug one
    start
    holds mnt/d/file text
}

@test "another disk at the path is refused, until the first is forgotten" {
    plug one
    use_disk
    start
    let_go
    mkfs.ext4 -q two.img 64M
    before=$(cksum <two.img)
    plug two
    use_disk
    berthctl reload
    eventually reports "another disk" "berthctl forget d"
    equal "$(cksum <two.img)" "$before"
    berthctl forget d
    settle
    mounted mnt/d
}

@test "a partition is told from its neighbour" {
    truncate -s 64M one.img
    sfdisk -q one.img <<<$',24M\n,'
    plug one --partscan
    whole=$(readlink disk)
    partx --update "$whole"
    ln -sfn "${whole}p1" disk
    use_disk
    start
    mounted mnt/d
    let_go
    ln -sfn "${whole}p2" disk
    use_disk
    berthctl reload
    eventually reports "another disk (partition 2" "was (partition 1"
}

@test "a disk that is mounted elsewhere is refused until it is free" {
    mkfs.ext4 -q one.img 64M
    plug one
    mkdir elsewhere
    mount "$(readlink disk)" elsewhere
    use_disk
    launch
    eventually reports "in use elsewhere"
    equal "$(mounts)" "$T/elsewhere"
    umount elsewhere
    settle
    mounted mnt/d
}

@test "a disk cannot be two volumes, under one name or two" {
    plug one
    use_disk 'mode = "block";'
    start
    exits 2 apply <<<"volumes = ( { name = \"e\"; type = \"block\"; params = { device = \"$T/disk\"; }; } );"
    says 'same device as volume "d"'
    apply_without_waiting <<END
volumes = ( { name = "e"; type = "block"; params = { device = "$(readlink disk)"; }; $(at e) } );
END
    eventually reports 'same device as volume "d"'
    unmounted mnt/e
}

@test "a read-only volume makes its disk read-only, and writable again afterwards" {
    plug one
    use_disk 'mode = "block"; read_only = true;'
    start
    equal "$(blockdev --getro disk)" 1
    exits 1 dd of=mnt/d conv=fsync <<<text
    crash
    start
    let_go
    equal "$(blockdev --getro disk)" 0
}

@test "a disk that was read-only before stays so, and is no writable volume" {
    plug one
    blockdev --setro disk
    use_disk 'mode = "block"; read_only = true;'
    start
    let_go
    equal "$(blockdev --getro disk)" 1
    use_disk 'mode = "block";'
    berthctl reload
    eventually reports "is read-only"
}

@test "a missing device, or a file in its place, is an error" {
    use_disk
    launch
    eventually reports "$T/disk does not exist"
    touch disk
    berthctl retry
    eventually reports "is not a block device"
}
