#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Damaged filesystems are brought back with what status says. Other tools only do the damage.

source "$BATS_TEST_DIRNAME/space.bash"

IMAGE=pool/n1-db.img

# prepare FS: a mounted claim "db" with a file.
prepare() {
    [[ -d pool ]] || mkdir pool
    config <<END
classes = ( $(images c "fs = \"$1\";") );
claims = ( { name = "db"; class = "c"; size = "300MiB"; $(at db) } );
END
    start
    mkdir mnt/db/folder
    echo precious >mnt/db/folder/rows
    sync -f mnt/db
}

# Leaves nothing in the log of what was written so far.
write_log_back() {
    berthctl stop db
    berthctl start db
}

# Stops all, as a power cut does, so that the filesystem's log is not replayed.
cut_power() {
    xfs_io -x -c 'shutdown -f' mnt/db
    reboot_machine
}

# Runs the command that status gives, and keeps what it prints in $output.
do_as_status_says() {
    local command

    eventually reports "--repair"
    command=$(berthctl status | grep -o 'berthctl fsck [^`]*' | head -n 1)
    # shellcheck disable=SC2086  # it is a command line
    exits 0 $command
}

is_whole() {
    settle
    holds mnt/db/folder/rows precious
    touch mnt/db/new
    has_no_problem
    berthctl stop db
    exits 0 berthctl fsck db
    equal "$output" "db: clean"
}

@test "an ext4 with damage that a mount leaves is repaired, after a snapshot" {
    mount_reflink_pool
    prepare ext4
    berthctl stop db
    debugfs -w -f - "$IMAGE" <<<$'mkdir gone\nwrite /etc/passwd orphan\nunlink orphan\nclri gone\nssv state 2'
    before=$(cksum <"$IMAGE")
    exits 1 berthctl fsck db
    says "Unattached inode" '"db" is damaged; nothing was changed'
    equal "$(berthctl fsck db --json | jq -r .state)" damaged
    equal "$(cksum <"$IMAGE")" "$before"

    not berthctl start db --timeout 1s
    do_as_status_says
    says "repaired" "kept as db@before-repair-"
    (($(snapshot_images | wc -l) == 1))
    exits 4 e2fsck -fn "$(snapshot_images)"
    is_whole
}

@test "an ext4 whose first superblock is gone is repaired, and never formatted" {
    prepare ext4
    reboot_machine
    dd if=/dev/zero of="$IMAGE" bs=1k seek=1 count=1 conv=notrunc status=none
    launch
    do_as_status_says
    is_whole
}

@test "an XFS whose first superblock is gone is repaired" {
    prepare xfs
    reboot_machine
    dd if=/dev/zero of="$IMAGE" bs=512 count=1 conv=notrunc status=none
    launch
    do_as_status_says
    is_whole
}

@test "an XFS with a dirty log has it replayed before its repair, and loses nothing" {
    prepare xfs
    inode=$(stat -c %i mnt/db/folder/rows)
    write_log_back
    echo latest >mnt/db/last
    sync mnt/db/last
    xfs_io -x -c 'shutdown -f' mnt/db
    reports "has shut down" "berthctl fsck n1-db --repair"
    berthctl stop db
    xfs_db -x -c "inode $inode" -c 'write -d core.nlinkv2 7' "$IMAGE"
    exits 1 berthctl fsck db
    says "was not unmounted cleanly"
    exits 0 berthctl fsck db --repair
    says "resetting inode $inode nlinks from 7 to 1" "db: repaired"
    [[ $output != *"may be lost"* ]]
    berthctl start db
    holds mnt/db/last latest
    is_whole
}

@test "an XFS keeps its log if the disk or the kernel is what fails its replay" {
    local code

    prepare xfs
    write_log_back
    echo latest >mnt/db/last
    sync mnt/db/last
    xfs_io -x -c 'shutdown -f' mnt/db
    berthctl stop db
    for code in EIO EINVAL; do
        rm -f attached
        background strace -f -o trace -e trace=fsconfig -e "inject=fsconfig:error=$code" -p "$DAEMON" 2>attached
        eventually grep -q attached attached
        exits 1 berthctl fsck db --repair --no-snapshot
        says "to replay its log" "the log is kept"
        end_process "$!"
    done
    berthctl fsck db --repair --no-snapshot
    berthctl start db
    holds mnt/db/last latest
}

@test "an XFS with a dirty log, whose first superblock is gone, is repaired" {
    prepare xfs
    write_log_back
    touch mnt/db/late
    cut_power
    dd if=/dev/zero of="$IMAGE" bs=512 count=1 conv=notrunc status=none
    launch
    do_as_status_says
    is_whole
}

@test "an XFS whose dirty log cannot be replayed is repaired, with a warning" {
    prepare xfs
    write_log_back
    touch mnt/db/late
    cut_power
    xfs_db -x -c 'agi 0' -c 'write -c magicnum 0' -c 'agf 0' -c 'write -c magicnum 0' "$IMAGE"
    launch
    do_as_status_says
    says "the last changes before it went down may be lost"
    is_whole
}

@test "fsck refuses what is mounted, blank, or no filesystem of Berth's, and changes nothing" {
    mkdir site
    truncate -s 16MiB blank.img other.img
    mkswap -q other.img
    config <<END
volumes = ( $(folder site), $(given_image blank), $(given_image other), $(image used "$(at used)") );
END
    start
    exits 1 berthctl fsck used --repair
    says "it is mounted" "berthctl stop used"
    exits 1 berthctl fsck site
    says "no filesystem that Berth mounts"
    before=$(cksum blank.img other.img)
    exits 1 berthctl fsck blank --repair --no-snapshot
    says "it is blank"
    exits 1 berthctl fsck other --repair --no-snapshot
    says "it holds swap"
    equal "$(cksum blank.img other.img)" "$before"
    equal "$(loops | wc -l)" 1
}

@test "without room for a snapshot the repair goes ahead, and says so" {
    small_pool 40m
    prepare ext4
    fill mnt/db/large 20
    berthctl stop db
    debugfs -w -R 'sif large links_count 7' "$IMAGE"
    exits 0 berthctl fsck db --repair
    says "no snapshot was taken: no space" "repaired"
    berthctl start db
    is_whole
}

@test "with fs = \"auto\", a filesystem that has lost its superblock is known by what is left" {
    mkdir content
    echo precious >content/rows
    truncate -s 300MiB e.img x.img
    mkfs.ext4 -q -d content e.img
    mkfs.xfs -q x.img
    config <<<"volumes = ( $(given_image e "fs = \"auto\"; $(at e)"), $(given_image x "fs = \"auto\"; $(at x)") );"
    start
    cp content/rows mnt/x
    reboot_machine
    dd if=/dev/zero of=e.img bs=1k seek=1 count=1 conv=notrunc status=none
    dd if=/dev/zero of=x.img bs=512 count=1 conv=notrunc status=none
    launch
    eventually reports "berthctl fsck e --repair" "berthctl fsck x --repair"
    berthctl fsck e --repair
    berthctl fsck x --repair
    settle
    holds mnt/e/rows precious
    holds mnt/x/rows precious
}

@test "a btrfs is checked, but not repaired" {
    prepare btrfs
    berthctl stop db
    exits 0 berthctl fsck db
    exits 1 berthctl fsck db --repair
    says "berthctl restore"
}
