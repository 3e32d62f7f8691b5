#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Sources as fstab names them: devices by their tags, fs = "auto", and the type mount.

source "$BATS_TEST_DIRNAME/fstab.bash"

# mounts_as NAME SOURCE FSTYPE [KEYS]: a volume of the type mount, at $T/mnt/NAME.
mounts_as() {
    echo "{ name = \"$1\"; type = \"mount\"; params = { source = \"$2\"; fstype = \"$3\"; }; $(at "$1") ${4:-} }"
}

@test "a disk is found by its UUID or label, and by its UUID also after it was copied to another" {
    make_disk one ext4 -L "$LABEL one"
    make_disk two ext4
    uuid=$(uuid_of two)
    config <<END
volumes = ( $(disk one "LABEL=\\\"$LABEL one\\\""), $(disk two "UUID=${uuid^^}") );
END
    start
    holds mnt/one/name one
    holds mnt/two/name two
    is volume two '[.device, .health]' "[\"$(readlink two)\",\"healthy\"]"
    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"

    reboot_machine
    mv two.img moved.img
    mv one.img other.img
    plug moved
    plug other
    launch
    eventually mounted mnt/two
    eventually reports "LABEL=$LABEL one is now another disk" "berthctl forget one"
}

@test "a tag that no device has, or two, is refused, and so is one that is misspelt" {
    make_disk one ext4
    uuid=$(uuid_of one)
    cp one.img copy.img
    plug copy
    config <<END
volumes = ( $(disk one "UUID=$uuid"), $(disk none "LABEL=$LABEL") );
END
    launch
    eventually reports "2 devices have UUID=$uuid" "$(readlink one)" "$(readlink copy)" "no device has LABEL=$LABEL"
    equal "$(mounts)" ""
    losetup -d "$(readlink copy)"
    berthctl retry one
    berthctl wait volume:one --timeout 30s
    for device in uuid=1 UUID= sdb1 'LABEL=\"open'; do
        exits 2 berthctl apply -f - <<<"volumes = ( $(disk bad "$device") );"
        says "device must be a path that starts with /, or UUID="
    done
    exits 2 berthctl apply -f - <<<"volumes = ( $(disk again "UUID=${uuid^^}") );"
    says 'the same device as volume "one"'
}

@test "a blank partition is found by its PARTUUID or PARTLABEL, and formatted" {
    local id

    id=$(cat /proc/sys/kernel/random/uuid)
    truncate -s 40M parts.img
    sfdisk -q parts.img <<END
label: gpt
size=16M, uuid=$id
size=16M, name=$LABEL
END
    plug parts --partscan
    partx --update "$(readlink parts)"
    config <<END
volumes = ( $(disk one "PARTUUID=$id"), $(disk two "PARTLABEL=$LABEL") );
END
    start
    is volume one .device "$(readlink parts)p1"
    is volume two .device "$(readlink parts)p2"
}

@test "the mount driver passes the conformance suite" {
    mkdir files
    truncate -s 16M disk.img
    mkfs.ext4 -q disk.img
    cat >test.conf <<END
volumes = ( $(mounts_as memory tmpfs tmpfs), $(mounts_as image "$T/disk.img" ext4) );
END
    exits 0 berthctl driver test "$(bundled mount)" -f test.conf
    says " 0 failed"
    is_bare
}

@test "a tmpfs keeps its files across a restart, is shared, and cannot be stopped" {
    config <<END
volumes = ( $(mounts_as memory scratch tmpfs 'mount_options = [ "size=4M", "mode=1777", "noexec" ];') );
workloads = ( $(workload reader 'volume = "memory"; read_only = true;') );
END
    start
    echo text >mnt/memory/file
    equal "$(capacity mnt/memory) $(stat -c %a mnt/memory)" "$((4 * MiB)) 1777"
    contains "$(findmnt -no SOURCE,OPTIONS mnt/memory)" scratch noexec
    crash
    start
    holds mnt/reader/file text
    refuses_writes mnt/reader
    exits 1 berthctl stop memory
    berthctl drain
    holds mnt/memory/file text
    config </dev/null
    reload
    nothing_left
}

@test "a change to a tmpfs waits for a remount, which erases it only if that is confirmed" {
    config <<<"volumes = ( $(mounts_as memory scratch tmpfs 'mount_options = [ "size=4M" ];') );"
    start
    echo text >mnt/memory/file
    edit_config s/size=4M/size=8M/
    exits 0 reload
    says "berthctl remount memory --yes" "which erases its files"
    reports "which erases its files"
    exits 1 berthctl remount memory
    says "that would erase them" --yes
    holds mnt/memory/file text
    equal "$(berthctl export memory --live | zstd -d | tar -xO --wildcards '*file')" text
    edit_config "s|mnt/memory|mnt/moved|"
    reload
    holds mnt/moved/file text
    berthctl remount memory --yes
    is_empty mnt/moved
    equal "$(capacity mnt/moved)" $((8 * MiB))

    exits 1 berthctl resize memory 1GiB
    says "its driver enforces no size"
    edit_config 's/name = "memory"/name = "renamed"/'
    exits 0 berthctl plan
    says "memory" "(with its data"
}

@test "a source that is a tag may no more overlap another volume than its path may" {
    local source

    make_disk one ext4 -L "$LABEL a/b"
    config <<<"volumes = ( $(disk raw "$T/one" 'mode = "block";') );"
    start
    for source in "UUID=$(uuid_of one)" "LABEL=\\\"$LABEL a/b\\\""; do
        apply_without_waiting <<<"volumes = ( $(mounts_as tagged "$source" ext4) );"
        eventually reports 'which is volume "raw", and no block may be written through two'
        unmounted mnt/tagged
        delete volume tagged
    done
    config </dev/null
    reload
    apply <<<"volumes = ( $(mounts_as tagged "$source" ext4) );"
    holds mnt/tagged/name one
}

@test "a FUSE mount whose client has died is replaced, and drain takes it down" {
    mkdir files
    echo text >files/file
    config <<END
volumes = ( $(mounts_as view "$T/files" fuse.bindfs) );
END
    start
    holds mnt/view/file text
    signal KILL "$(pgrep --full "^bindfs $T/files ")"
    eventually reports "went stale and is replaced"
    eventually holds mnt/view/file text
    berthctl drain
    equal "$(mounts)" ""
}

@test "the mount driver refuses a password and what is no filesystem, and says why a mount fails" {
    start
    exits 2 berthctl apply -f - <<END
volumes = ( $(mounts_as a //nas/share cifs 'mount_options = [ "ro", "password=hunter2" ];'),
  $(mounts_as b /srv none), $(mounts_as c "" tmpfs), $(mounts_as d tmpfs "tmpfs -o"),
  $(mounts_as e --help fuse.sshfs) );
END
    says "mount_options has a password" 'use type "host-path"' "source is empty" "fstype must be the name" \
        "source must not start with -"
    not grep hunter2 log <<<"$output" -
    apply_without_waiting <<<"volumes = ( $(mounts_as a tmpfs tmpfs 'mount_options = [ "nosuch" ];'), $(mounts_as b "$T/none.img" ext4) );"
    eventually reports "cannot mount tmpfs as tmpfs: " "none.img does not exist"
    equal "$(mounts)" ""
}

@test "fs auto mounts ext2, ext4, XFS and btrfs as they are, and grows what it can" {
    local fs volumes=

    for fs in ext2 ext4 xfs btrfs; do
        make_disk "$fs" "$fs"
        volumes+="$(disk "$fs" "$T/$fs" 'fs = "auto";'),"
    done
    config <<<"volumes = ( $volumes );"
    start
    for fs in ext2 ext4 xfs btrfs; do
        holds "mnt/$fs/name" "$fs"
        equal "$(findmnt -no FSTYPE "mnt/$fs")" "$fs"
    done
    is volume xfs '[.fs, .health]' '["auto","healthy"]'
    truncate -s 600M xfs.img
    losetup --set-capacity "$(readlink xfs)"
    edit_config 's|name = "xfs";|& size = "600MiB";|'
    reload
    (($(capacity mnt/xfs) > 500 * MiB))
}

@test "fs auto is checked, and trimmed, as the filesystem that it finds" {
    local fs

    start
    for fs in ext4 xfs; do
        make_disk "$fs" "$fs"
        losetup -d "$(readlink "$fs")"
        apply <<<"volumes = ( $(given_image "$fs" "fs = \"auto\"; $(at "$fs")") );"
        berthctl trim "$fs"
        berthctl stop "$fs"
        berthctl fsck "$fs"
    done
}

@test "fs auto formats nothing, by itself or on command, and is no fs for a class" {
    truncate -s 16M blank.img swap.img
    mkswap -q swap.img
    before=$(cksum ./*.img)
    config <<END
volumes = ( $(given_image blank "fs = \"auto\"; $(at blank)"), $(given_image swap "fs = \"auto\"; $(at swap)") );
END
    launch
    eventually reports 'blank.img has no filesystem, and fs is "auto"' "swap.img holds swap, which is no filesystem"
    exits 1 berthctl format blank --yes
    says 'its fs is "auto"'
    equal "$(cksum ./*.img)" "$before"
    exits 2 berthctl apply -f - <<END
classes = ( { name = "c"; type = "loop-block"; fs = "auto"; } );
volumes = ( $(given_image used 'fs = "auto"; reclaim = "recycle";') );
END
    says 'standard input:1: class "c": ' 'fs = "auto" forbids' 'standard input:2: volume "used": '
}

@test "a copy of a volume with fs auto mounts beside it" {
    local fs

    start
    for fs in xfs btrfs; do
        make_disk "$fs" "$fs"
        losetup -d "$(readlink "$fs")"
        apply <<<"volumes = ( $(given_image "$fs" "fs = \"auto\"; $(at "$fs")") );"
        berthctl create claim "$fs-copy" --from "$fs" --at "$T/mnt/$fs-copy" --timeout 30s
        echo copy >"mnt/$fs-copy/name"
        holds "mnt/$fs/name" "$fs"
        equal "$(berthctl export "$fs" | tar --zstd -xO ./name)" "$fs"
    done
}

@test "the type mount leaves alone a device that another volume hands out raw" {
    make_disk one ext4
    config <<<"volumes = ( $(disk raw "$T/one" 'mode = "block";') );"
    start
    apply_without_waiting <<<"volumes = ( $(mounts_as files "$(readlink one)" ext4) );"
    eventually reports 'which is volume "raw", and no block may be written through two volumes'
    unmounted run/volumes/files
}

@test "the type mount leaves alone an image that another volume hands out raw" {
    truncate -s 16M raw.img
    mkfs.ext4 -q raw.img
    config <<<"volumes = ( $(given_image raw "mode = \"block\"; $(at raw)") );"
    start
    apply_without_waiting <<<"volumes = ( $(mounts_as files "$T/raw.img" ext4) );"
    eventually reports 'which is volume "raw", and no block may be written through two volumes'
    unmounted run/volumes/files
}
