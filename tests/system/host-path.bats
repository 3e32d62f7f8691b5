#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The host-path driver, and how a volume is published.

source "$BATS_TEST_DIRNAME/harness.bash"

# of_kind NAME KIND PATH
of_kind() {
    echo "{ name = \"$1\"; type = \"host-path\"; $(at "$1") params = { path = \"$3\"; kind = \"$2\"; }; }"
}

@test "every kind of host path is mounted, and nothing is staged" {
    mkdir dir
    echo text >file
    mknod char c 1 3
    mknod block b 240 0
    config <<END
volumes = ( $(of_kind dir directory "$T/dir"), $(of_kind file file "$T/file"),
  $(of_kind new-dir directory-or-create "$T/a/b"), $(of_kind new-file file-or-create "$T/new"),
  $(of_kind char char-device "$T/char"), $(of_kind block block-device "$T/block"),
  $(of_kind any any "$T/file"), $(of_kind socket socket "$T/socket") );
END
    perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => "socket", Listen => 1) or die'
    start
    for pair in dir:dir file:file new-dir:a/b new-file:new char:char block:block any:file socket:socket; do
        mounted "mnt/${pair%:*}"
        [[ mnt/${pair%:*} -ef ${pair#*:} ]]
    done
    equal "$(stat -c '%F %a' a/b new)" $'directory 755\nregular empty file 644'
    equal "$(mounts | wc -l)" 8
    config </dev/null
    reload
    nothing_left
    holds file text
}

@test "a path of the wrong kind is refused, with what was found" {
    mkdir dir
    touch file
    mkfifo fifo
    config <<END
volumes = ( $(of_kind a directory "$T/file"), $(of_kind b file-or-create "$T/dir"),
  $(of_kind c socket "$T/fifo"), $(of_kind d block-device "$T/file") );
END
    launch
    eventually reports 'is a regular file, but kind is "directory"' "is a directory" "is a FIFO" \
        'but kind is "block-device"'
    equal "$(mounts)" ""
}

@test "a missing source shows in status, delays no other, and mounts once it is there" {
    mkdir here
    config <<<"volumes = ( $(folder late "$(at late)"), $(folder here "$(at here)") );"
    launch
    berthctl wait --timeout 30s volume:here
    eventually reports "$T/late does not exist"
    is workload volume:late '[.state, .mounts[0].state]' '["pending","unmounted"]'
    [[ ! -e late ]]
    mkdir late
    settle
    mounted mnt/late
}

# A change of the mount table has the volume set up again, which fails before any health check.
@test "a source that is moved is one problem, missing, whichever check finds it first" {
    mkdir early late other
    config <<<"volumes = ( $(folder early "$(at early)"), $(folder late "$(at late)") );"
    start
    mv early early.moved
    mount -t tmpfs other other
    eventually grep -q 'volume "early": stage failed' log
    mv late late.moved
    eventually reports 'volume "late": missing: '
    umount other # A slow machine reads the table only when it has changed.
    eventually grep -q 'volume "late": stage failed' log
    equal "$(berthctl status --json | jq -r '.problems[].message')" \
        "$(printf 'missing: %s does not exist\n' "$T/early" "$T/late")"
}

@test "failures back off, and retry skips the wait" {
    config <<<"volumes = ( $(folder late "$(at late)") );"
    launch
    eventually is volume late '.retry_in_ms > 3000' true
    mkdir late
    berthctl retry late
    berthctl wait --timeout 2s
    mounted mnt/late
}

@test "a read-only mount refuses writes, keeps the source's flags, and leaves others writable" {
    mkdir site
    mount -t tmpfs -o nosuid,nodev site site
    config <<END
volumes = ( $(folder site) );
workloads = ( $(workload reader 'volume = "site"; read_only = true;'),
  $(workload writer 'volume = "site";') );
END
    start
    refuses_writes mnt/reader
    contains "$(findmnt -no VFS-OPTIONS "$T/mnt/reader")" ro, nosuid nodev
    echo text >mnt/writer/file
    holds mnt/reader/file text
}

@test "a mount without at appears in the run folder, and path prints it" {
    mkdir site
    config <<END
volumes = ( $(folder site) );
workloads = ( { name = "web"; mounts = ( { name = "data"; volume = "site"; } ); } );
END
    start
    equal "$(berthctl path web data)" "$T/run/workloads/web/data"
    mounted run/workloads/web/data
    exits 1 berthctl path web other
    config </dev/null
    reload
    nothing_left
}

@test "a source's submounts are not published" {
    mkdir -p site/inner
    mount -t tmpfs inner site/inner
    touch site/inner/file
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    is_empty mnt/site/inner
}

@test "a mount point that was there before is kept, with what it held" {
    mkdir -p site mnt/site
    echo text >mnt/site/file
    config <<<"volumes = ( $(folder site "$(at site)") );"
    start
    is_empty mnt/site
    config </dev/null
    reload
    holds mnt/site/file text
}

@test "a changed read_only, source or at converges without stacking" {
    mkdir one two
    echo two >two/name
    config <<END
volumes = ( $(folder one), $(folder two) );
workloads = ( $(workload w 'volume = "one"; read_only = false;') );
END
    start
    edit_config 's/read_only = false/read_only = true/'
    reload
    refuses_writes mnt/w
    edit_config 's/volume = "one"/volume = "two"/'
    reload
    holds mnt/w/name two
    edit_config 's|mnt/w|mnt/moved|'
    reload
    equal "$(mounts)" "$T/mnt/moved"
    [[ ! -e mnt/w ]]
}
