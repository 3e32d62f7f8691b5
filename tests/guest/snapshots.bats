#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Snapshots under Debian's kernel, which is stricter than newer ones about copies of a filesystem,
# and on NFS. One boot runs all of snapshots-cases.sh.

load boot

setup_file() {
    boot snapshots-cases.sh
}

# bats test_tags=long
@test "clones of ext4 mount beside their source and each other, and leave the snapshot as it was" {
    passed ext4_clones
}

@test "clones of XFS mount beside their source and each other, and leave the snapshot as it was" {
    passed xfs_clones
}

@test "clones of btrfs mount beside their source and each other, and leave the snapshot as it was" {
    passed btrfs_clones
}

@test "nfs: a folder is snapshotted, cloned, mounted read-only and restored" {
    passed nfs_snapshots
}

# bats test_tags=long
@test "nfs: a folder is exported, imported, and moved to an image and back" {
    passed nfs_copies
}
