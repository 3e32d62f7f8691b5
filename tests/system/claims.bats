#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Claims and classes: binding, provisioning and reclaim.

source "$BATS_TEST_DIRNAME/harness.bash"

# pool_class TYPE [KEYS]: the class "c", with its pool at $T/pool.
pool_class() {
    echo "classes = ( { name = \"c\"; type = \"$1\"; size = \"32MiB\"; params = { pool = \"$T/pool\"; }; ${2:-} } );"
}

# claim NAME [KEYS]: a claim of class "c", at $T/mnt/NAME.
claim() {
    echo "claims = ( { name = \"$1\"; class = \"c\"; $(at "$1") ${2:-} } );"
}

# start_with_claim TYPE [CLASS-KEYS]: the applied claim "db" has a file in it.
start_with_claim() {
    mkdir -p pool
    pool_class "$@" | config
    start
    claim db | apply
    echo text >mnt/db/file
}

@test "one line gives a filesystem; removed it keeps its data; deleted it frees the space" {
    line="claims = ( { name = \"db\"; size = \"1GiB\"; $(at db) } );"
    echo "$line" >etc/berth.conf
    start
    (($(capacity mnt/db) > 900 * MiB && $(capacity mnt/db) <= 1024 * MiB))
    echo text >mnt/db/file
    file=$(field volume "$(field claim db .volume)" .params.file)
    : >etc/berth.conf
    reload
    nothing_left
    is claim db .phase orphaned
    echo "$line" >etc/berth.conf
    reload
    holds mnt/db/file text
    : >etc/berth.conf
    reload
    [[ -f $file ]]
    delete claim db
    [[ ! -e $file ]]
    equal "$(berthctl get volumes --json | jq length)" 0
}

@test "a claim takes the smallest free volume that fits, and stays bound" {
    mkdir small medium large
    config <<END
volumes = ( $(folder large 'class = "c"; size = "9GiB";'), $(folder small 'class = "c"; size = "1GiB";'),
  $(folder medium 'class = "c"; size = "5GiB";') );
END
    start
    claim db 'size = "2GiB";' | apply
    is claim db '[.phase, .volume]' '["bound","medium"]'
    crash
    edit_config 's/1GiB/2GiB/'
    start
    is claim db .volume medium
    exits 1 apply <<<"workloads = ( $(workload w 'volume = "medium";') );"
    says "only through claim"
}

@test "a claim that nothing satisfies is pending, says why, and binds when it can" {
    mkdir small large
    config <<<"volumes = ( $(folder small 'class = "c"; size = "1GiB";') ); $(claim db 'size = "2GiB";')"
    launch
    eventually reports "too small"
    is claim db .phase pending
    apply <<<"volumes = ( $(folder large 'class = "c"; size = "2GiB";') );"
    settle
    [[ mnt/db -ef large ]]
}

@test "a claim whose storage is gone is lost, and gets no fresh volume" {
    start_with_claim loop-block
    reboot_machine
    mv pool/n1-db.img away.img
    launch
    eventually is claim db .phase lost
    equal "$(ls pool)" ""
    mv away.img pool/n1-db.img
    settle
    holds mnt/db/file text
}

@test "one-workload lets one workload in at a time" {
    start
    apply <<END
claims = ( { name = "db"; size = "32MiB"; access = "one-workload"; } );
workloads = ( $(workload a 'claim = "db";') );
END
    apply_without_waiting <<<"workloads = ( $(workload b 'claim = "db";') );"
    eventually reports one-workload 'workload "a"'
    unmounted mnt/b
    delete workload a
    berthctl wait --timeout 30s b
    mounted mnt/b
}

@test "host-path provisions a folder of mode 0750, says that its size is not enforced, and deletes it" {
    start_with_claim host-path
    equal "$(stat -c %a pool/n1-db)" 750
    holds pool/n1-db/file text
    is claim db .size_enforced false
    reports "not enforced"
    mkdir outside
    echo text >outside/file
    ln -s "$T/outside" mnt/db/link
    delete claim db
    equal "$(ls pool)" ""
    holds outside/file text
}

@test "a configured pool must exist" {
    { pool_class loop-block && claim db; } | config
    launch
    eventually reports "$T/pool"
    is claim db .phase pending
    [[ ! -e pool ]]
}

@test "a pool whose disk has gone is an error, not a place to create things" {
    mkdir pool
    mount -t tmpfs disk pool
    start_with_claim loop-block
    delete claim db
    umount pool
    claim other | apply_without_waiting
    eventually reports "$T/pool" mark
    is_empty pool
}

@test "with the state folder wiped, the same configuration mounts the same data" {
    mkdir pool folders
    config <<END
classes = ( { name = "c"; type = "loop-block"; params = { pool = "$T/pool"; }; },
  { name = "f"; type = "host-path"; params = { pool = "$T/folders"; }; } );
claims = ( { name = "db"; class = "c"; size = "32MiB"; $(at db) }, { name = "web"; class = "f"; $(at web) } );
END
    start
    echo text | tee mnt/db/file mnt/web/file
    reboot_machine
    rm -r state
    start
    holds mnt/db/file text
    holds mnt/web/file text
    has_event adopted n1-db
}

@test "a renamed claim waits at the orphan's path until it names the orphan's volume" {
    config <<<"claims = ( { name = \"old\"; size = \"32MiB\"; $(at db) } );"
    start
    echo text >mnt/db/file
    edit_config 's/"old";/"new";/'
    berthctl reload
    eventually reports 'volume = "n1-old"'
    is claim new .phase pending
    edit_config 's/"new";/"new"; volume = "n1-old";/'
    reload
    holds mnt/db/file text
    equal "$(berthctl get claims --json | jq -c 'map(.name)')" '["new"]'
}

@test "a retained volume is released, and is offered again only after release" {
    start_with_claim loop-block 'reclaim = "retain";'
    delete claim db
    is volume n1-db .phase released
    claim next 'volume = "n1-db";' | apply_without_waiting
    eventually reports "berthctl release n1-db"
    berthctl release n1-db
    settle
    holds mnt/next/file text
}

@test "a recycled image is empty for its next claim" {
    start_with_claim loop-block 'reclaim = "recycle";'
    volume=$(field claim db .volume)
    delete claim db
    is volume "$volume" .phase available
    cmp -n $((32 * MiB)) "pool/$volume.img" /dev/zero
    claim next | apply
    is claim next .volume "$volume"
    is_empty mnt/next
}

@test "recycling empties a folder, but neither a link's target nor a folder bound inside" {
    mkdir -p data/{deep/er,bound} outside shared
    echo text | tee outside/file shared/file data/.hidden data/deep/er/file
    ln -s "$T/outside" data/to-folder
    ln -s "$T/outside/file" data/to-file
    root=$(stat -c %i data)
    config <<<"volumes = ( $(folder data 'class = "c"; reclaim = "recycle";') );"
    start
    claim db | apply
    mount --bind shared data/bound
    berthctl delete claim db
    eventually is volume data .phase failed
    contains "$(field volume data .error)" bound
    holds shared/file text
    umount data/bound
    eventually is volume data .phase available
    claim next | apply
    is_empty mnt/next
    equal "$(stat -c %i data)" "$root"
    holds outside/file text
    holds shared/file text
}

@test "the recycle deadline is a driver's setting" {
    rm -f etc/conf.d/isolate.conf # this test has its own entry for the driver
    mkdir pool
    config <<END
drivers = ( { name = "host-path"; settings = { recycle_min_time = "2m"; recycle_time_per_gib = "1s"; }; } );
$(pool_class host-path 'reclaim = "recycle";')
END
    start
    claim db | apply
    volume=$(field claim db .volume)
    touch mnt/db/file
    delete claim db
    is_empty "pool/$volume"
    edit_config 's/"2m"/"soon"/'
    exits 2 berthctl reload
    says recycle_min_time
}

@test "a static host path is never deleted" {
    mkdir data
    echo text >data/file
    config <<<"volumes = ( $(folder data 'class = "c"; reclaim = "delete";') );"
    start
    claim db | apply
    berthctl delete claim db
    eventually is volume data .phase failed
    contains "$(field volume data .error)" "only what it provisioned"
    holds data/file text
}

@test "a system folder is never recycled" {
    cover /srv
    echo text >/srv/file
    config <<<'volumes = ( { name = "v"; type = "host-path"; class = "c"; reclaim = "recycle"; params = { path = "/srv"; }; } );'
    start
    apply <<<'claims = ( { name = "db"; class = "c"; } );'
    berthctl delete claim db
    eventually is volume v .phase failed
    holds /srv/file text
}

@test "protect refuses delete, until it is lifted" {
    start_with_claim loop-block
    claim db 'protect = true;' | apply
    exits 1 delete claim db
    says protected
    holds mnt/db/file text
    claim db | apply
    delete claim db
    equal "$(ls pool)" ""
}
