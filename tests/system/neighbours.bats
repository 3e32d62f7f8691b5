#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Storage that overlaps other storage, or is swapped under its mounts.

source "$BATS_TEST_DIRNAME/harness.bash"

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
    exits 1 berthctl delete claim tmp --timeout 100ms
    eventually waits_in_vain 'volume "inner" lives at' "nothing was removed"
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
    exits 1 berthctl delete claim tmp --timeout 100ms
    eventually waits_in_vain "held by $device"
    test -e scratch/disk.img
    losetup -d "$device"
    settle
    is_empty scratch
}

@test "a host path that is replaced is reported, and remount follows it" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    signal STOP "$DAEMON" # or it may look while the folder is away
    mv site old
    mkdir site
    echo new >site/file
    signal CONT "$DAEMON"
    eventually is volume site .health missing
    eventually reports "has been replaced" "berthctl remount site"
    equal "$(grep -c 'has been replaced' log)" 1
    berthctl remount site
    holds mnt/site/file new
    is volume site .health healthy
}

@test "a disk that is mounted on a host path afterwards is noticed" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    cover site
    eventually reports "has been replaced"
}

@test "a host path whose disk is not mounted is neither mounted, made anew nor recycled" {
    mkdir disk
    cover disk
    config <<END
volumes = ( { name = "v"; type = "host-path"; reclaim = "recycle";
              params = { path = "$T/disk/app"; kind = "directory-or-create"; }; } );
END
    start
    apply <<<"claims = ( { name = \"c\"; volume = \"v\"; $(at c) } );"
    stop
    umount mnt/c disk
    launch
    eventually reports "$T/disk, which is not mounted" "berthctl forget v"
    is_empty disk
    mkdir disk/app
    touch disk/app/bare
    exits 1 berthctl delete claim c --timeout 100ms
    eventually waits_in_vain "which is not mounted"
    test -e disk/app/bare
}

@test "a claim does not adopt a declared volume's folder" {
    mkdir -p pool/n1-c
    config <<END
classes = ( { name = "k"; type = "host-path"; params = { pool = "$T/pool"; }; } );
volumes = ( { name = "kept"; type = "host-path"; params = { path = "$T/pool/n1-c"; }; } );
END
    start
    exits 1 berthctl apply -f - --timeout 100ms <<<'claims = ( { name = "c"; class = "k"; } );'
    eventually waits_in_vain 'is volume "kept"'
    delete claim c
    test -d pool/n1-c
}

@test "a size that the filesystem could not reach can be taken back" {
    mkdir tools
    printf '#!/bin/sh\necho no >&2; exit 1\n' >tools/resize2fs
    chmod +x tools/resize2fs
    config <<<"claims = ( { name = \"c\"; size = \"16MiB\"; $(at c) } );"
    PATH=$T/tools:$PATH start
    edit_config s/16MiB/1TiB/
    exits 1 berthctl reload --timeout 100ms
    eventually waits_in_vain "resize2fs exited with 1: no"
    edit_config s/1TiB/16MiB/
    reload
    settle
}

@test "a sparse image on a full disk is degraded" {
    mkdir disk
    mount -t tmpfs -o size=8M disk disk
    config <<END
volumes = ( { name = "v"; type = "loop-block"; size = "16MiB"; $(at v)
              params = { file = "$T/disk/v.img"; create = true; }; } );
END
    start
    is volume v .health healthy
    not dd if=/dev/zero of=disk/ballast bs=64k
    is volume v .health degraded
    rm disk/ballast
}

@test "hidden files and rival groups are warned of" {
    mkdir -p mnt/a
    touch mnt/a/old
    start
    exits 0 apply <<END
volumes = ( $(image v) );
workloads = ( $(workload a 'volume = "v";' "fs_group = 5;"), $(workload b 'volume = "v";' "fs_group = 6;") );
END
    says "has another fs_group"
    has_event hidden a
    not has_event hidden b
}

@test "a step that is stuck on a frozen filesystem does not keep the next daemon out" {
    config <<<"claims = ( { name = \"c\"; size = \"16MiB\"; $(at c) } );"
    start
    fsfreeze --freeze mnt/c
    apply_without_waiting <<<"workloads = ( $(workload w 'claim = "c"; sub_path = "new";') );"
    eventually is volume n1-c .step publish || true
    stuck=$DAEMON
    kill -TERM "$stuck"
    eventually test ! -e run/control.sock || true
    launch || true
    answered=$(berthctl status --json | jq .pid) || true
    fsfreeze --unfreeze mnt/c # whatever has happened, or the teardown would hang
    equal "$answered" "$DAEMON"
    wait "$stuck"
    settle
    mounted mnt/w
}

@test "Berth's own folders, and a path through a link, are not recycled" {
    mkdir -p real/data state/extra
    ln -s real link
    touch real/data/file state/extra/file
    for path in etc state/extra link/data; do
        echo "{ name = \"${path%/*}\"; type = \"host-path\"; reclaim = \"recycle\";" \
            "params = { path = \"$T/$path\"; }; },"
    done | sed '1s/^/volumes = (/; $s/$/);/' | config
    start
    apply <<<'claims = ( { name = "a"; volume = "etc"; }, { name = "b"; volume = "state"; },
        { name = "c"; volume = "link"; } );'
    exits 1 berthctl delete -f applied.conf --timeout 100ms
    eventually waits_in_vain "own folder $T/etc" "own folder $T/state" "through a link"
    ls etc/berth.conf state/extra/file real/data/file
}
