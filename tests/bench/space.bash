# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The part of `run` that measures get pools, trim and fsck. It uses the pool of snapshots.bash.

# Leaves 64 MiB in the image that the filesystem no longer uses.
make_garbage() {
    dd if=/dev/zero of=run/v-db/garbage bs=1M count=64 conv=fsync status=none
    rm run/v-db/garbage
    sync --file-system run/v-db
}

part_space() {
    start_with_pool
    fill db 64
    for _ in $(seq "$ROUNDS"); do
        timed pools berthctl get pools
        timed df df run/pool
        make_garbage
        timed trim berthctl trim db
        make_garbage
        timed fstrim fstrim run/v-db
    done
    berthctl stop db >/dev/null
    for _ in $(seq "$ROUNDS"); do
        timed fsck berthctl fsck db
        timed e2fsck sh -c 'e2fsck -fn run/pool/*-db.img 2>&1'
    done
    row "get pools" pools df df
    row "trim of 64 MiB" trim fstrim fstrim
    row "fsck of a 1 GiB ext4" fsck "e2fsck -fn of its image" e2fsck
    stop_with_pool
}
