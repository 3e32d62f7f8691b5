#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Snapshots, stop and start, restores, clones and moves, as an admin meets them.
load harness

# two_classes [CLAIMS [KEYS-OF-C]]: "c" makes images and "f" folders.
# The claim db has a file, and is mounted.
two_classes() {
    local keys=${2:-'size = "32MiB";'}

    mkdir images folders
    config <<END
classes = ( { name = "c"; type = "loop-block"; $keys params = { pool = "$T/images"; }; },
            { name = "f"; type = "host-path"; params = { pool = "$T/folders"; }; } );
claims = ( { name = "db"; class = "c"; $(at db) } ${1:-} );
END
    start
    echo monday >mnt/db/day
}

names() {
    berthctl get "$1" --json | jq -r '[.[].name] | sort | join(" ")'
}

# stored POOL COUNT: the pool has that many images and snapshots.
stored() {
    equal "$(find "$T/$1" -type f -size +1M | wc -l)" "$2"
}

@test "a stopped claim stays down and sealed across a reboot, and the node converges" {
    two_classes
    berthctl stop db
    is_bare
    exits 1 touch mnt/db/stray
    reboot_machine
    start
    is_bare
    is claim db .stopped true
    exits 1 touch mnt/db/stray
    berthctl start db
    holds mnt/db/day monday
}

@test "stop is refused while a volume is busy or has another beneath it, and changes nothing" {
    two_classes ", { name = \"logs\"; class = \"f\"; at = \"$T/mnt/db/logs\"; }"
    table=$(mount_table)
    exits 1 berthctl stop db
    says '"logs" is in use beneath'
    occupy mnt/db/logs
    exits 1 berthctl stop db logs
    says busy sleep
    equal "$(mount_table)" "$table"
    end_process "$!"
    berthctl stop db logs
    is_bare
    berthctl start logs db
    mounted mnt/db/logs
}

@test "restore needs the volume down, keeps what it held, and grows it back" {
    two_classes "" 'fs = "xfs"; size = "320MiB";' # growing ext4 takes CAP_SYS_RESOURCE
    berthctl snapshot db --name monday
    echo tuesday >mnt/db/day
    exits 1 berthctl restore db@monday
    says "berthctl stop db"
    berthctl stop db
    edit_config 's/class = "c";/& size = "640MiB";/'
    reload
    kept=$(berthctl restore db@monday | grep -o 'db@before-restore[0-9-]*')
    apply <<<"workloads = ( $(workload look "snapshot = \"$kept\";") );"
    holds mnt/look/day tuesday
    berthctl start db
    holds mnt/db/day monday
    (($(capacity mnt/db) > 500 * 1024 * 1024))
}

@test "a mounted snapshot is read-only, survives a restart, and leaves nothing behind" {
    two_classes
    berthctl snapshot db --name monday
    echo tuesday >mnt/db/day
    apply <<<"workloads = ( $(workload look 'snapshot = "db@monday";') );"
    refuses_writes mnt/look
    equal "$(names volumes)" n1-db
    exits 1 berthctl delete snapshot db@monday
    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    reboot_machine
    start
    holds mnt/look/day monday
    delete workload look
    delete snapshot db@monday
    stored images 1
}

@test "a claim is copied from a snapshot, a claim or a folder, within its class or into another" {
    two_classes
    berthctl snapshot db --name monday
    echo tuesday >mnt/db/day
    mkdir seed
    echo sunday >seed/day
    apply <<END
claims = ( { name = "a"; from = "db@monday"; $(at a) },
           { name = "b"; from = "db"; access = "many-readers"; $(at b) },
           { name = "c"; from = "db@monday"; class = "f"; $(at c) },
           { name = "d"; from = "db"; class = "f"; $(at d) },
           { name = "e"; from = "$T/seed"; class = "c"; $(at e) } );
END
    equal "$(cat mnt/{a,b,c,d,e}/day | xargs)" "monday tuesday monday tuesday sunday"
    refuses_writes mnt/b
    is claim a '[.class, .size]' "[\"c\",$((32 << 20))]"
    settle
    equal "$(names snapshots)" db@monday
    delete snapshot db@monday
    stored images 4
}

@test "a folder that is in use is not copied, which create says at once" {
    two_classes
    mkdir seed
    echo sunday >seed/day
    background sleep 600 4>>seed/day
    writer=$!
    exits 1 berthctl create claim a --from "$T/seed" --class c --at "$T/mnt/a" --timeout 1h
    says "$T/seed is in use by" sleep "keeps trying, until \`berthctl delete claim a\`"
    exits 1 berthctl create claim unmounted --from "$T/seed" --class c --timeout 1h
    says "keeps trying, until \`berthctl delete claim unmounted\`"
    kill "$writer"
    berthctl retry a
    berthctl retry unmounted
    settle
    holds mnt/a/day sunday
}

@test "a clone in the files has its source's class, which move must agree with" {
    two_classes
    echo 'claims = ( { name = "copy"; from = "db"; } );' >etc/conf.d/copy.conf
    reload
    exits 1 berthctl move copy --class default
    says 'the config files give it class "c"'
}

@test "a snapshot from before a move is restored over a filesystem that is lost, as the error says" {
    two_classes
    berthctl snapshot db --name monday
    edit_config 's/class = "c";/class = "default";/'
    reload
    berthctl stop db
    exits 0 berthctl move db
    says "its snapshots stay in the old pool"
    volume=$(field claim db .volume)
    dd if=/dev/urandom of="$(field volume "$volume" .params.file)" bs=1k count=300 conv=notrunc status=none
    exits 1 berthctl restore db@monday
    says "run \`berthctl format $volume\`, and restore again"
    berthctl format "$volume" --yes
    berthctl restore db@monday
    berthctl start db
    holds mnt/db/day monday
}

@test "a copy that does not fit stays pending, is emptied, and goes on once it does" {
    two_classes
    mkdir seed
    head -c 40M /dev/urandom >seed/big
    apply_without_waiting <<<"claims = ( { name = \"a\"; from = \"$T/seed\"; class = \"c\"; $(at a) } );"
    eventually reports "cannot copy its source"
    is claim a .phase pending
    unmounted mnt/a
    mv seed/big .
    echo small >seed/small
    berthctl retry a
    settle
    equal "$(ls -A mnt/a)" small
}

@test "a reinstalled machine adopts its copies as they are, though their snapshot is unknown" {
    two_classes
    berthctl snapshot db --name monday
    mkdir seed
    echo seed >seed/day
    cat >etc/conf.d/copies.conf <<END
claims = ( { name = "a"; from = "$T/seed"; class = "f"; $(at a) },
           { name = "b"; from = "db@monday"; class = "c"; $(at b) } );
END
    reload
    echo mine | tee mnt/{a,b}/day
    stop
    forget_boot
    rm -r state
    start
    equal "$(cat mnt/{a,b}/day | xargs)" "mine mine"
}

@test "a copy of a snapshot that is yet to be taken waits for it" {
    two_classes
    echo "claims = ( { name = \"a\"; from = \"db@x\"; class = \"c\"; $(at a) } );" >etc/conf.d/a.conf
    berthctl reload
    eventually reports 'cannot copy its source: there is no snapshot "db@x"'
    unmounted mnt/a
    berthctl snapshot db --name x
    berthctl retry a
    settle
    holds mnt/a/day monday
}

@test "restore brings back an image or a folder that is gone" {
    two_classes ", { name = \"site\"; class = \"f\"; $(at site) }"
    echo monday >mnt/site/day
    berthctl stop db site
    berthctl snapshot db site --name monday
    rm -r images/n1-db.img folders/n1-site
    exits 0 berthctl restore db@monday
    says "nothing to keep"
    berthctl restore site@monday
    berthctl start db site
    equal "$(cat mnt/{db,site}/day | xargs)" "monday monday"
    equal "$(names snapshots)" "db@monday site@monday"
}

@test "a moved claim keeps its data and snapshots, and a reinstalled machine finds it" {
    two_classes
    berthctl snapshot db --name monday
    echo tuesday >mnt/db/day
    exits 1 berthctl move db --class f
    says "the config files give it class"
    edit_config 's/class = "c";/class = "f";/'
    reload
    exits 1 berthctl move db
    says "berthctl stop db"
    berthctl stop db
    berthctl move db
    is volume n1-db .phase released
    is claim db .stopped true
    berthctl start db
    holds mnt/db/day tuesday

    berthctl stop db
    berthctl restore db@monday
    berthctl start db
    holds mnt/db/day monday

    stop
    forget_boot
    rm -r state
    start
    holds mnt/db/day monday
}

@test "a move that fails leaves the claim as it was, and no new volume" {
    two_classes
    apply <<<"claims = ( { name = \"big\"; class = \"f\"; $(at big) } );"
    head -c 40M /dev/urandom >mnt/big/data
    berthctl stop big
    occupy folders/n1-big
    exits 1 berthctl move big --class c
    says "in use by" sleep
    exits 1 berthctl export big -o big.tar.zst
    says "in use by" --live
    end_process "$!"
    exits 1 berthctl move big --class c
    says "cannot move" space
    is claim big .volume n1-big
    stored images 1
}

@test "snapshots follow a renamed claim, and outlive it unless it is deleted with them" {
    two_classes
    berthctl snapshot db --name monday
    edit_config 's/name = "db"; class = "c";/name = "main"; volume = "n1-db";/'
    reload
    equal "$(names snapshots)" main@monday
    apply <<<'claims = ( { name = "a"; from = "main@monday"; }, { name = "b"; class = "c"; } );'
    berthctl snapshot a b --name x
    delete claim a
    delete claim b --with-snapshots
    settle
    equal "$(names snapshots)" "a@x main@monday"
    exits 1 berthctl restore a@x
    says "--from a@x"
    stored images 3
}

@test "an import fills only an empty volume, and a failed one leaves it empty and mounted" {
    two_classes ", { name = \"new\"; class = \"c\"; $(at new) }"
    head -c 1M /dev/urandom >mnt/db/noise
    berthctl export db -o db.tar.zst
    stored images 2
    exits 1 berthctl import db -f db.tar.zst
    says "not empty"
    holds mnt/db/day monday
    head -c 600K db.tar.zst >short
    exits 1 berthctl import new -f short
    mounted mnt/new
    is_empty mnt/new
    berthctl import new -f db.tar.zst
    cmp mnt/{db,new}/noise
}
