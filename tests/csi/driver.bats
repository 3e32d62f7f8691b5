#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The csi driver in use, with plugins of different capabilities.

source "$BATS_TEST_DIRNAME/driver.bash"

changes() {
    grep -v -e Get -e List plugin/calls | uniq | xargs
}

@test "a claim is provisioned, attached, staged and published, and undone in reverse" {
    start_mock
    class 'parameters = [ "example.com/pool=fast" ];' 'mount_options = [ "noatime", "nodev" ];' | config
    BERTH_DEBUG=1 start
    claim db 'root_uid = 70; root_mode = "0750";' | apply
    echo text >mnt/db/file
    equal "$(stat -c '%u %a' mnt/db)" "70 750"
    contains "$(findmnt -no OPTIONS run/volumes/n1-db+scratch/staging)" noatime nodev
    equal "$(stored db .parameters)" '{"example.com/pool":"fast"}'
    is volume n1-db .params.context '{"example.com/name":"n1-db"}'
    is volume n1-db '[.health, .usage.capacity]' "[\"healthy\",$((16 * MiB))]"
    equal "$(berthctl get pools --json | jq -c 'map(select(.driver == "csi") | .available)')" "[$((64 << 30))]"

    reboot_machine
    start
    holds mnt/db/file text

    : >plugin/calls
    delete claim db
    equal "$(changes)" "NodeUnpublishVolume NodeUnstageVolume ControllerUnpublishVolume DeleteVolume"
    nothing_leaked
}

@test "a filesystem and a device grow in use, and mutable parameters change" {
    local before

    start_mock
    class "" 'fs = "xfs"; claim_params = { mutable_parameters = [ "iops" ]; };' | config
    start
    claim db 'size = "300MiB"; params = { mutable_parameters = { iops = 100; }; };' | apply
    claim raw 'mode = "block";' | apply
    equal "$(findmnt -no FSTYPE mnt/db)" xfs
    before=$(capacity mnt/db)
    occupy mnt/db
    claim db 'size = "400MiB"; params = { mutable_parameters = { iops = 900; }; };' | apply
    claim raw 'mode = "block"; size = "24MiB";' | apply
    (($(capacity mnt/db) > before + 90 * MiB))
    equal "$(blockdev --getsize64 mnt/raw)" $((24 * MiB))
    equal "$(stored db .mutable)" '{"iops":"900"}'
    behaved
}

@test "a device is not taken from a process that has it open, and a read-only one takes no writes" {
    local device holder

    serve
    claim raw 'mode = "block";' | apply
    echo text | dd of=mnt/raw conv=fsync status=none
    berthctl remount n1-raw
    berthctl snapshot raw --name one
    echo "workloads = ( $(workload look 'snapshot = "raw@one";') );" | apply
    equal "$(head -c 4 mnt/look)" text
    not dd if=/dev/zero of=mnt/look count=1 conv=fsync status=none
    echo "workloads = ( $(workload look 'claim = "raw"; read_only = true;') );" | apply
    equal "$(head -c 4 mnt/look)" text
    not dd if=/dev/zero of=mnt/look count=1 conv=fsync status=none
    delete workload look
    berthctl remount n1-raw

    device=$(loops)
    background sh -c "exec sleep 600 <$device"
    holder=$!
    eventually grep -qx sleep "/proc/$holder/comm"
    berthctl delete claim raw --with-snapshots
    eventually reports "n1-raw+scratch/device is still in use, held by" sleep
    end_process "$holder"
    berthctl retry
    settle
    nothing_leaked
}

@test "snapshots are cloned, restored, and outlive their source" {
    start_mock
    class 'snapshot_parameters = { keep = "long"; };' | config
    start
    claim db | apply
    echo first >mnt/db/file
    berthctl snapshot db --name one
    is snapshot db@one .consistency crash
    record=$(echo state/drivers/csi/records/berth-snapshot-*)
    cp "$record" "$record.A1B2C3" # as a write that was killed leaves it
    equal "$(jq -c '[.ready, .parameters]' plugin/snapshots/*.json)" '[true,{"keep":"long"}]'
    echo second >mnt/db/file
    claim old 'from = "db@one";' | apply
    claim new 'from = "db";' | apply
    holds mnt/old/file first
    holds mnt/new/file second

    berthctl stop db
    berthctl restore db@one
    berthctl start db
    holds mnt/db/file first

    delete claim db old new
    claim late 'from = "db@one";' | apply
    holds mnt/late/file first
    delete claim late
    berthctl get snapshots --json | jq -r '.[].name' | xargs berthctl delete --wait snapshot
    nothing_leaked
}

@test "with a plugin that only clones, a clone stands in for a snapshot" {
    serve CREATE_DELETE_SNAPSHOT LIST_VOLUMES
    claim db | apply
    echo first >mnt/db/file
    exits 1 berthctl snapshot db
    says "berthctl stop db"
    berthctl stop db
    berthctl snapshot db --name one
    claim copy 'from = "db@one";' | apply
    holds mnt/copy/file first
    delete claim db copy --with-snapshots
    nothing_leaked
}

@test "a plugin that can do little is asked for no more, and Berth says what it lacks" {
    serve PUBLISH_UNPUBLISH_VOLUME STAGE_UNSTAGE_VOLUME LIST_VOLUMES GET_CAPACITY GET_VOLUME CLONE_VOLUME \
        CREATE_DELETE_SNAPSHOT EXPAND_VOLUME MODIFY_VOLUME GET_VOLUME_STATS VOLUME_CONDITION \
        VOLUME_ACCESSIBILITY_CONSTRAINTS
    claim db | apply
    equal "$(changes)" "CreateVolume NodePublishVolume"
    echo text >mnt/db/file
    is volume n1-db '[.health, .usage.capacity]' "[\"healthy\",$(capacity mnt/db)]"
    exits 1 berthctl snapshot db
    says "has neither snapshots nor clones"

    claim db 'size = "32MiB";' | apply_without_waiting
    eventually reports "cannot grow volumes"
    claim db 'size = "16MiB"; params = { mutable_parameters = { iops = 1; }; };' | apply_without_waiting
    eventually reports "cannot modify volumes"
    claim db 'size = "16MiB";' | apply

    berthctl export db --live | tar --zstd -t | grep -q file
    berthctl stop db
    claim copy 'from = "db";' | apply
    holds mnt/copy/file text
    delete claim db copy
    nothing_leaked
}

@test "a plugin that grows only offline does so once the volume is stopped" {
    serve ONLINE
    claim raw 'mode = "block";' | apply
    claim raw 'mode = "block"; size = "24MiB";' | apply_without_waiting
    eventually reports "grows only a volume that is down"
    berthctl stop raw
    berthctl retry
    settle
    berthctl start raw
    equal "$(blockdev --getsize64 mnt/raw)" $((24 * MiB))
    behaved
}

@test "a reinstalled machine adopts its volumes, and a node's plugin alone serves a declared one" {
    local id

    serve
    claim db | apply
    claim other | apply
    claim third | apply
    echo text >mnt/db/file
    id=$(field volume n1-db .params.volume_id)
    berthctl stop db other third
    stop
    rm -r state
    start
    mkdir seed
    touch seed/stranger
    claim db "size = \"20MiB\"; from = \"$T/seed\";" | apply
    claim third | apply
    has_event adopted n1-db
    has_event adopted n1-third
    equal "$(echo mnt/db/*)" "mnt/db/file mnt/db/lost+found"

    berthctl stop db third
    stop
    rm -r state
    end_process "$MOCK"
    start_mock CONTROLLER_SERVICE PUBLISH_UNPUBLISH_VOLUME
    start
    apply <<END
volumes = ( { name = "old"; type = "csi"; read_only = true; $(at old)
              params = { socket = "unix://$T/plugin/csi.sock"; volume_id = "$id"; secrets_file = "$T/csi.secrets";
                         context = [ "example.com/name=n1-db" ]; }; } );
END
    holds mnt/old/file text
    refuses_writes mnt/old
    delete volume old
    [[ -f plugin/volumes/$id ]]
    behaved
}

@test "secrets are read as people save them, and a bad file says why without quoting it" {
    local case

    serve
    printf '\xef\xbb\xbf# for the cellar\r\n\r\nuser=somebody\r\npassword=%s' "$PASSWORD" >csi.secrets
    claim db | apply
    printf '{ "password": "%s", "key": "a\\nb" }\n' "$PASSWORD" >csi.secrets
    berthctl snapshot db
    for case in "$PASSWORD|its line 1 is not like KEY=VALUE" "password = $PASSWORD|has a space before its =" \
        "a=$PASSWORD\\na=b|its line 2 repeats a key" "{ \"password\": $PASSWORD }|its line 1 is not valid JSON"; do
        printf '%b\n' "${case%%|*}" >csi.secrets
        exits 1 berthctl snapshot db --name bad
        says "secrets_file $T/csi.secrets" "${case#*|}"
        eventually not berthctl get snapshots db@bad
    done
    printf 'password=%s-stale\nolder=%s\n' "$PASSWORD" "$PASSWORD" >csi.secrets
    exits 1 berthctl snapshot db --name bad
    says UNAUTHENTICATED "'password': '[secret]'"
    behaved
}

@test "params that cannot work are refused" {
    local case

    for case in 'socket = "csi.sock"; volume_id = "a";|socket must be a unix socket' \
        'socket = "tcp://localhost:1"; volume_id = "a";|socket must be a unix socket' \
        "socket = \"/$(printf %0108d 0)\"; volume_id = \"a\";|longer than the 107 bytes" \
        'socket = "/s"; volume_id = "";|volume_id must not be empty' 'socket = "/s";|needs volume_id'; do
        echo "volumes = ( { name = \"v\"; type = \"csi\"; params = { ${case%%|*} }; } );" | config
        exits 2 berthctl check --config etc/berth.conf "${DRIVER_OPTIONS[@]}"
        says "${case#*|}"
    done
}

@test "the volumes that a plugin has made do not count against what it has free" {
    start_mock
    class | config
    start
    berthctl create claim first --class san --size 1GiB
    exits 0 berthctl plan -f <(claim second 'size = "64GiB";')
    not grep promised <<<"$output"
    exits 0 berthctl plan -f <(claim second 'size = "65GiB";')
    says "66GiB is promised, but it has only 65GiB"
    delete claim first
    nothing_leaked
}
