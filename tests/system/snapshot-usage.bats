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
