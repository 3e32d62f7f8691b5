#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Living with the rest of the mount table: nesting, other people's mounts, busy ones, drift.

source "$BATS_TEST_DIRNAME/harness.bash"

@test "nested paths mount parent first, unmount child first, and leak nowhere" {
    mkdir parent child
    echo text >child/file
    config <<END
volumes = ( $(folder child "$(at top/in)"), $(folder parent "$(at top)") );
workloads = ( $(workload view 'volume = "parent"; read_only = true;') );
END
    start
    holds mnt/top/in/file text
    equal "$(mounts | sort | xargs)" "$T/mnt/top $T/mnt/top/in $T/mnt/view"
    config </dev/null
    reload
    nothing_left
    is_empty parent
}

@test "a parent that comes later goes beneath its child, and can leave first" {
    mkdir child
    echo text >child/file
    config <<<"volumes = ( $(folder child "$(at top/in)") );"
    start
    apply <<<"volumes = ( $(image parent "$(at top)") );"
    settle
    mounted mnt/top
    holds mnt/top/in/file text
    delete volume parent
    settle
    equal "$(mounts)" "$T/mnt/top/in"
    holds mnt/top/in/file text
}

@test "a pool on another volume waits for it, and is let go first" {
    mkdir -p tree/pool
    mkfs.ext4 -q -d tree disk.img 64M
    config <<END
classes = ( { name = "c"; type = "loop-block"; params = { pool = "$T/mnt/disk/pool"; }; } );
claims = ( { name = "db"; class = "c"; size = "16MiB"; $(at db) } );
volumes = ( $(given_image disk "$(at disk)") );
END
    start
    [[ -f mnt/disk/pool/n1-db.img ]]
    config </dev/null
    reload
    nothing_left
}

@test "another's mount at the path is neither stacked on nor unmounted" {
    mkdir -p site mnt/site
    mount -t tmpfs foreign mnt/site
    table=$(mount_table)
    config <<<"volumes = ( $(folder site "$(at site)") );"
    launch
    eventually is workload volume:site '.mounts[0].error != null' true
    equal "$(mount_table)" "$table"
    config </dev/null
    reload
    equal "$(mount_table)" "$table"
}

@test "another's mount on top of Berth's is left alone" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    mount -t tmpfs foreign mnt/site
    echo text >mnt/site/file
    eventually has_event drift volume:site
    config </dev/null
    exits 1 berthctl reload --wait --timeout 1s
    holds mnt/site/file text
    umount mnt/site
    settle
    nothing_left
}

@test "a busy mount is not gone, names its holder, and blocks no set-up" {
    mkdir other
    config <<<"volumes = ( $(image v) );"
    start
    apply <<<"workloads = ( $(workload w 'volume = "v";') );"
    occupy mnt/w
    holder=$!
    exits 1 berthctl delete workload w --wait --timeout 100ms
    eventually waits_in_vain "$holder"
    exits 1 berthctl wait w --gone --timeout 100ms
    is workload w .state removing
    mounted mnt/w
    apply <<<"volumes = ( $(folder other "$(at other)") );"
    end_process "$holder"
    berthctl wait --timeout 30s w --gone
    settle
    equal "$(mounts)$(loops)" "$T/mnt/other"
}

@test "a container's copy of a mount keeps the device attached" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start
    start_container mnt/v
    container=$!
    config </dev/null
    exits 1 berthctl reload --wait --timeout 1s
    eventually reports "$container"
    equal "$(loops | wc -l)" 1
    end_process "$container"
    settle
    nothing_left
}

@test "a container's copy of a folder keeps it from being deleted" {
    config <<<'classes = ( { name = "c"; type = "host-path"; } );'
    start
    apply <<END
claims = ( { name = "db"; class = "c"; } );
workloads = ( $(workload w 'claim = "db";') );
END
    path=$(field volume n1-db .params.path)
    echo text >mnt/w/file
    start_container mnt/w
    container=$!
    exits 1 berthctl delete -f applied.conf --wait --timeout 1s
    eventually reports "$container"
    holds "$path/file" text
    end_process "$container"
    settle
    [[ ! -e $path ]]
}

@test "a mount that is unmounted by hand comes back, with an event" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start
    echo text >mnt/v/file
    umount mnt/v
    eventually holds mnt/v/file text
    has_event drift volume:v
    mounted mnt/v
}

@test "a staged filesystem that is unmounted by hand is never handed out as an empty folder" {
    config <<<"volumes = ( $(image v "$(at v)") );"
    start
    echo text >mnt/v/file
    umount run/volumes/v
    apply <<<"workloads = ( $(workload w 'volume = "v";') );"
    holds mnt/w/file text
    equal "$(loops | wc -l)" 1
}

@test "a sub_path is a folder or a file, and is created if missing" {
    mkdir -p site/img
    echo text >site/img/file
    config <<END
volumes = ( $(folder site) );
workloads = ( $(workload dir 'volume = "site"; sub_path = "img"; read_only = true;'),
  $(workload file 'volume = "site"; sub_path = "img/file";'),
  $(workload new 'volume = "site"; sub_path = "a/b";') );
END
    start
    holds mnt/dir/file text
    refuses_writes mnt/dir
    holds mnt/file text
    [[ mnt/new -ef site/a/b ]]
}

@test "a sub_path that is, or passes through, a link to the outside is refused" {
    mkdir site outside
    ln -s "$T/outside" site/absolute
    ln -s ../outside site/relative
    config <<END
volumes = ( $(folder site) );
workloads = ( $(workload a 'volume = "site"; sub_path = "absolute";'),
  $(workload b 'volume = "site"; sub_path = "relative";'),
  $(workload c 'volume = "site"; sub_path = "relative/new";') );
END
    launch
    for name in a b c; do
        eventually is workload "$name" '.mounts[0].error | test("link")' true
    done
    equal "$(mounts)" ""
    is_empty outside
}
