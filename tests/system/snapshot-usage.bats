#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# berthctl's own part of snapshots and backups: its arguments, and the files that it opens.

source "$BATS_TEST_DIRNAME/harness.bash"

# refuses PART ARGUMENT...
refuses() {
    exits 2 berthctl "${@:2}" && says "$1"
}

@test "bad usage is refused before the daemon is asked" {
    refuses "too few arguments" snapshot
    refuses "is not a duration" snapshot db --max-freeze soon
    refuses "more than 0" snapshot db --max-freeze 0
    refuses "given twice" snapshot db --name a --name b
    refuses "does not take --live" restore db@x --live
    refuses "only a claim" create volume v
    refuses "not UTF-8" create claim c --at $'/srv/\xff'
    refuses "for claims and volumes" delete workload w --with-snapshots
    refuses "needs -f FILE" import db
    refuses "No such file" import db -f absent
    refuses "--from PATH" import db -f etc
    refuses "give -o FILE" export db --json
}

@test "an archive neither goes to a terminal nor comes from one" {
    exits 2 script -qec "berthctl export db" /dev/null
    says "not for a terminal"
    exits 2 script -qec "berthctl import db -f -" /dev/null
    says "cannot come from a terminal"
}

@test "an export that fails leaves no file, and an older one as it was" {
    mkdir out
    echo older >out/old.tar.zst
    exits 3 berthctl export db -o out/new.tar.zst
    exits 3 berthctl export db -o out/old.tar.zst
    equal "$(ls -A out)" old.tar.zst
    holds out/old.tar.zst older
    exits 1 berthctl export db -o absent/file
    says "cannot write absent/file"
    exits 1 berthctl export db -o out
    says "Is a directory"
}

@test "check takes the keys without knowing which snapshots there are" {
    config <<END
claims = ( { name = "db"; snapshots = { every = "1h"; keep = 24; }; },
           { name = "test"; from = "db@monday"; } );
workloads = ( { name = "look"; mounts = ( { name = "data"; snapshot = "db@monday"; } ); } );
END
    exits 0 berthctl check --config etc/berth.conf "${DRIVER_OPTIONS[@]}"
    [[ $output != *warning* ]]
    edit_config 's/keep = 24/keep = 0/'
    exits 2 berthctl check --config etc/berth.conf "${DRIVER_OPTIONS[@]}"
    says 'berth.conf:1: claim "db": snapshots: keep must be at least 1'
}

@test "sources and classes are completed" {
    config <<<'claims = ( { name = "db"; size = "16MiB"; } );'
    start
    equal "$(berthctl --complete snapshot "" | xargs)" "db n1-db"
    equal "$(berthctl --complete move db --class "")" default
    equal "$(berthctl --complete export db -o "")" :files
    equal "$(berthctl --complete create "")" claim
}

start_with_db() {
    config <<<""
    start
    berthctl create claim db --size 16MiB --at "$T/mnt/db"
    echo monday >mnt/db/file
}

@test "a script gets only the names that snapshot and restore make" {
    local kept

    start_with_db
    equal "$(berthctl snapshot db --name monday)" db@monday
    equal "$(berthctl snapshot db --name json --json | jq -c .snapshots)" '["db@json"]'
    contains "$(berthctl get snapshots db)" CONSISTENCY db@monday frozen
    equal "$(berthctl --complete restore db@m)" db@monday
    berthctl stop db
    kept=$(berthctl restore db@monday)
    is snapshot "$kept" .state ready
}

@test "an export replaces a file whole, behind its link, and writes a pipe in place" {
    start_with_db
    mkdir out
    echo older >out/real
    ln -s real out/link
    berthctl export db -o out/link
    equal "$(stat -c '%F %a' out/link out/real)" $'symbolic link 777\nregular file 600'
    equal "$(find out -mindepth 1 | wc -l)" 2
    equal "$(tar -xOf out/real --wildcards '*file')" monday
    equal "$(berthctl export db -o /dev/stdout | tar --zstd -xO --wildcards '*file')" monday
}

@test "on a terminal, an import shows that it is under way" {
    start_with_db
    berthctl export db -o db.tar.zst
    berthctl create claim copy --size 16MiB --at "$T/mnt/copy"
    cat >slow-import <<'END'
{ until grep -q 'import copy (' screen; do sleep 0.05; done; cat db.tar.zst; } | berthctl import copy -f -
END
    TERM=xterm timeout 30 script -qefc "bash slow-import" /dev/null >screen </dev/null
    contains "$(cat screen)" "copy: imported"
    settle
    holds mnt/copy/file monday
}

@test "a claim that is created from a device is a device too" {
    config <<<'claims = ( { name = "raw"; size = "16MiB"; mode = "block"; } );'
    start
    berthctl snapshot raw --name x
    berthctl create claim copy --from raw@x
    is claim copy '[.phase, .mode]' '["bound","block"]'
}
