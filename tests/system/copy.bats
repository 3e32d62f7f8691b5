#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Copies of trees, files and devices, and new UUIDs, without a daemon.

source "$BATS_TEST_DIRNAME/harness.bash"
source "$BATS_TEST_DIRNAME/trees.bash"

UUID=11111111-2222-3333-4444-555555555555

used() {
    sync -f "$1"
    df -B 1 --output=used "$1" | tail -n 1
}

@test "a tree keeps everything from XFS to btrfs to ext4, and inherits no ACL" {
    find_leaf
    mount_new xfs a
    mount_new btrfs b
    mount_new ext4 c 512M
    setfacl -m d:u:9:rwx,u:9:rwx b
    plant a
    leaf copy a b
    same_trees a b
    leaf copy b c
    same_trees a c
}

@test "a tree deeper than any path is copied with few descriptors" {
    find_leaf
    mkdir a b
    plant_deep a
    (ulimit -n 64 && leaf copy a b)
    diff <(deep_inventory a) <(deep_inventory b)
}

@test "a copy follows no link, crosses no mount, and refuses to go into itself" {
    find_leaf
    mkdir -p a/mounted a/inner b outside
    touch outside/file a/covered
    echo hidden >secret
    ln -s "$T/outside" a/link
    mount --bind outside a/mounted
    mount --bind secret a/covered
    leaf copy a b
    is_empty b/mounted
    holds b/covered ""
    equal "$(readlink b/link)" "$T/outside"
    exits 1 leaf copy a a/inner
    says "invalid: a folder cannot be copied into itself"
}

@test "a reflink takes no space, and the estimate knows where one can be made" {
    local fs before

    find_leaf
    for fs in xfs btrfs; do
        mount_new $fs $fs
        mkdir $fs/a $fs/b
        touch $fs/a/data
        [[ $fs != btrfs ]] || chattr +C $fs/a/data
        head -c 32M /dev/urandom >>$fs/a/data
        ln $fs/a/data $fs/a/again
        equal "$(leaf estimate $fs/a $fs/b)" "$((32 * MiB)) bytes, 3 entries, reflink"
        equal "$(leaf estimate $fs/a/data .)" "$((32 * MiB)) bytes, 1 entries, no reflink"
        before=$(used $fs)
        leaf copy $fs/a $fs/b
        LEAF_REFLINK=1 leaf copy $fs/a/data $fs/single
        (($(used $fs) - before < MiB))
        cmp $fs/a/data $fs/b/again
        cmp $fs/a/data $fs/single
    done
    LEAF_REFLINK=1 exits 1 leaf copy xfs/a/data btrfs/other
    says "unsupported:"
    fallocate -l 100M xfs/reserved
    equal "$(leaf estimate xfs/reserved .)" "0 bytes, 1 entries, no reflink"
}

@test "a device becomes a sparse file, and a file replaces all of a device's old data" {
    local device

    find_leaf
    truncate -s 16M image
    echo data | dd of=image bs=1M seek=5 conv=notrunc status=none
    head -c 16M /dev/urandom >old.img
    device=$(losetup --find --show old.img)
    leaf copy image "$device"
    cmp image old.img
    leaf copy "$device" back
    cmp image back
    (($(allocated back) < MiB))
    truncate -s 17M image
    exits 1 leaf copy image "$device"
    says "no-space: 17MiB of data does not fit on a device of 16MiB"
    exits 1 leaf copy image back
    says "exists:"
}

@test "a copy stops when the target is full, and at its deadline" {
    find_leaf
    mkdir a c
    head -c 20M /dev/urandom >a/large
    mount_new ext4 small 8M
    exits 1 leaf copy a small
    says 'no-space: cannot write "large"'
    LEAF_MS=0 exits 1 leaf copy a c
    says "did not finish in time"
}

@test "only an empty lost+found leaves a folder empty" {
    find_leaf
    mount_new ext4 a 8M
    equal "$(leaf is-empty a)" yes
    touch a/lost+found/#12
    equal "$(leaf is-empty a)" no
    rm -r a/lost+found
    equal "$(leaf is-empty a)" yes
    touch a/lost+found
    equal "$(leaf is-empty a)" no
    mv a/lost+found a/.hidden
    equal "$(leaf is-empty a)" no
}

# takes_uuid FS CHECK...: the copy has a log to replay, and the tool is killed at each of its writes.
takes_uuid() {
    local device write

    find_leaf
    mount_new "$1" a 128M
    mkdir b
    sync -f a
    echo committed >a/row
    sync a/row
    for write in {1..60}; do
        cp a.img b.img
        device=$(losetup --find --show "$T/b.img")
        ASAN_OPTIONS=detect_leaks=0 strace -f -o trace -P "$device" -e trace=pwrite64,write \
            -e "inject=pwrite64,write:signal=KILL:when=$write" "$LEAF" uuid "$1" "$device" $UUID || true
        leaf uuid "$1" "$device" $UUID
        equal "$(blkid -p -o value -s UUID "$device")" $UUID
        mount "$device" b
        holds b/row committed
        umount b
        "${@:2}" "$device"
        losetup -d "$device"
        grep -q SIGKILL trace || break
    done
    ((write > 1 && write < 60))
}

@test "a copy of ext4 takes a new UUID, however that is interrupted" {
    takes_uuid ext4 e2fsck -fn
}

@test "a copy of btrfs takes a new UUID, however that is interrupted" {
    takes_uuid btrfs btrfs check
}

@test "a copy of a copy of btrfs mounts beside both, with either kind of checksum" {
    local checksum copy

    find_leaf
    mkdir a b c
    for checksum in crc32c xxhash; do
        truncate -s 128M $checksum.a
        mkfs.btrfs -q --csum $checksum $checksum.a
        for copy in a:b b:c; do
            cp "$checksum.${copy%:*}" "$checksum.${copy#*:}"
            leaf uuid btrfs "$(losetup --find --show "$T/$checksum.${copy#*:}")" "$(cat /proc/sys/kernel/random/uuid)"
        done
        for copy in a b c; do
            mount -o loop $checksum.$copy $copy
        done
        umount a b c
        btrfs rescue super-recover -y $checksum.c
    done
}

@test "a mounted filesystem keeps its UUID" {
    find_leaf
    mount_new ext4 a 8M
    exits 1 leaf uuid ext4 "$(loops)" $UUID
    says "in-use:"
}
