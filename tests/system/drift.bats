#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What others do to Berth's mounts and files, behind its back.

source "$BATS_TEST_DIRNAME/harness.bash"

one_claim() {
    config <<END
classes = ( { name = "dirs"; type = "host-path"; } );
claims = ( { name = "db"; class = "dirs"; } );
workloads = ( $(workload w "claim = \"db\"; ${1:-}") );
END
    start
}

is_stuck() {
    grep -qs "^State:.D" "/proc/$1"/task/*/status
}

# delete_is_held_by WHERE: a copy in that namespace keeps the claim's data.
delete_is_held_by() {
    berthctl delete -f applied.conf
    eventually reports "a mount at $T/copy in the namespace $1"
    holds state/pools/host-path/n1-db/file rows
}

apply_folder_claim() {
    config <<<'classes = ( { name = "dirs"; type = "host-path"; } );'
    start
    apply <<<"claims = ( { name = \"db\"; class = \"dirs\"; $(at db) } );"
    echo rows >mnt/db/file
    mkdir copy
}

@test "a mount that is removed by hand is back within a second" {
    local began

    one_claim
    echo rows >mnt/w/file
    # berthctl is not run meanwhile, because a query would make berthd look at the mounts.
    for _ in 1 2 3 4 5; do
        began=${EPOCHREALTIME/./}
        umount mnt/w
        eventually holds mnt/w/file rows
        echo $(((${EPOCHREALTIME/./} - began) / 1000)) >>milliseconds
    done
    (($(sort -n milliseconds | head -n 1) < 1000)) # The best counts, as the machine may be busy.
    mounted mnt/w
    has_event drift w
}

@test "when a folder above an at is renamed, the mounts leave it and come back" {
    mkdir site
    config <<END
volumes = ( $(image v "$(at app/v)" 16MiB), $(folder site "$(at app/v/site)") );
END
    start
    echo text >mnt/app/v/file
    mv mnt/app mnt/old
    settle
    equal "$(mounts | grep /mnt/ | xargs)" "$T/mnt/app/v $T/mnt/app/v/site"
    holds mnt/app/v/file text
    is_empty mnt/old
    stop
    mv mnt/app mnt/older
    config </dev/null
    start
    is_bare
}

@test "a moved mount that is busy names its holder" {
    one_claim
    occupy mnt/w
    mv mnt old
    eventually reports "a folder above $T/mnt/w was renamed" "$T/old/w" "(sleep)"
    end_process "${STARTED[0]}"
    berthctl retry
    settle
    equal "$(mounts)" "$T/mnt/w"
}

@test "another's mount of the same source and name is not taken for a moved one" {
    one_claim
    stop
    umount mnt/w
    remove_scratch mnt
    mkdir -p theirs/w
    mount --bind state/pools/host-path/n1-db theirs/w
    start
    mounted theirs/w
    mounted mnt/w
}

@test "a read-only mount that is made writable by hand is read-only again, in place" {
    one_claim "read_only = true;"
    table=$(mount_table)
    mount -o remount,bind,rw mnt/w
    eventually equal_table "$table"
    refuses_writes mnt/w
    has_event drift w
    stop
    mount -o remount,bind,rw mnt/w
    background bash -c 'exec sleep 600 >mnt/w/open'
    eventually test -e mnt/w/open
    launch
    eventually reports "was made writable, and stays so while a file is open for writing"
    end_process "${STARTED[0]}"
    settle
    refuses_writes mnt/w
}

equal_table() {
    equal "$(mount_table)" "$1"
}

@test "a sub_path that is removed from its volume is mounted anew" {
    one_claim 'sub_path = "part";'
    rmdir state/pools/host-path/n1-db/part
    settle
    echo text >mnt/w/file
    holds state/pools/host-path/n1-db/part/file text
    mounted mnt/w
    has_event drift w
}

@test "a tree of 3,000 levels is deleted" {
    apply_folder_claim
    levels=$(printf 'd/%.0s' {1..1000})
    (cd mnt/db && for _ in 1 2 3; do mkdir -p "$levels" && cd -P "$levels" || exit; done 2>/dev/null)
    equal "$(find mnt/db -mindepth 3000 -printf x)" x
    delete -f applied.conf
    equal "$(ls state/pools/host-path)" ""
}

@test "a namespace that only a bind keeps holds a folder" {
    apply_folder_claim
    mkdir pins
    mount -t tmpfs --make-private pins pins
    touch pins/one
    # Repeated, since the kernel numbers namespaces by processor, and binds only a later one.
    eventually unshare --mount=pins/one --propagation private mount --bind mnt/db copy
    delete_is_held_by "that is kept at $T/pins/one"
    umount pins/one
    settle
    [[ ! -e state/pools/host-path/n1-db ]]
}

@test "a namespace that only one thread is in holds a folder" {
    apply_folder_claim
    cc -D_GNU_SOURCE -pthread -o lodger "$TOP/tests/system/lodger.c"
    background ./lodger mnt/db copy >ready
    eventually test -s ready
    delete_is_held_by "of process $! (lodger)"
    end_process $!
    settle
}

@test "sockets, the lock or the whole run folder are made again if removed" {
    start
    rm run/control.sock
    eventually berthctl status --timeout 1s
    rm -r run
    eventually berthctl status --timeout 1s
    background berthctl events --follow >followed
    apply <<<'claims = ( { name = "db"; size = "16MiB"; } );
        workloads = ( { name = "w"; mounts = ( { name = "m"; claim = "db"; } ); } );'
    eventually grep -q "$T/run/workloads/w/m" followed
    equal "$(stat -c %a run/volumes run/control.sock | xargs)" "700 600"
}

@test "a killed daemon whose thread is stuck in the kernel does not keep the next one out" {
    config <<<"claims = ( { name = \"c\"; size = \"16MiB\"; $(at c) } );"
    start
    fsfreeze --freeze mnt/c
    stuck=$DAEMON
    { # nothing may fail while it is frozen, or the teardown would hang
        apply_without_waiting <<<"workloads = ( $(workload w 'claim = "c"; sub_path = "new";') );" &&
            eventually is_stuck "$stuck" &&
            kill -KILL "$stuck" && launch &&
            apply <<<"claims = ( { name = \"other\"; size = \"16MiB\"; $(at other) } );" &&
            is_stuck "$stuck" && touch served
    } || true
    fsfreeze --unfreeze mnt/c
    [[ -e served ]]
    settle
    mounted mnt/w
}
