#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Storage that overlaps other storage, or is swapped under its mounts.

load harness

@test "a folder in which another volume or a pool lives is not recycled" {
    mkdir -p scratch/inner scratch/pool
    echo precious >scratch/inner/file
    config <<END
classes = ( { name = "c"; type = "loop-block"; params = { pool = "$T/scratch/pool"; }; } );
volumes = ( $(folder scratch 'reclaim = "recycle";'),
  { name = "inner"; type = "host-path"; params = { path = "$T/scratch/inner"; }; }, );
END
    start
    apply <<<'claims = ( { name = "tmp"; volume = "scratch"; } );'
    exits 1 berthctl delete claim tmp --timeout 1s
    says 'volume "inner" lives at' "nothing was removed"
    is volume scratch .phase failed
    edit_config '/"inner"/s/.*/);/'
    berthctl reload
    berthctl retry
    eventually reports 'class "c" lives at'
    holds scratch/inner/file precious
}

@test "a folder that holds an attached image is not recycled" {
    mkdir scratch
    truncate -s 1M scratch/disk.img
    device=$(losetup --find --show "$T/scratch/disk.img")
    config <<<"volumes = ( $(folder scratch 'reclaim = "recycle";') );"
    start
    apply <<<'claims = ( { name = "tmp"; volume = "scratch"; } );'
    exits 1 berthctl delete claim tmp --timeout 1s
    says "held by $device"
    test -e scratch/disk.img
    losetup -d "$device"
    settle
    is_empty scratch
}

@test "a host path that is replaced is reported, and remount follows it" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    mv site old
    mkdir site
    echo new >site/file
    is volume site .health missing
    reports "has been replaced" "berthctl remount site"
    berthctl remount site
    holds mnt/site/file new
    is volume site .health healthy
}
