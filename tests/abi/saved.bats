#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What a release stored opens, whole. Each folder of saved/ has a configuration, the journal and
# etcd keys that came of it and of a few commands, and the objects as berthctl then showed them.

source "$BATS_TEST_DIRNAME/../cluster/cluster.bash"

# restore FORMAT: as on the machine that it came from, after a reboot.
restore() {
    local key value

    SAVED=$BATS_TEST_DIRNAME/saved/$1
    mkdir -p srv/{etc,state,site/img,logs,pool,shared}
    mount --bind srv /srv
    install -m 600 "$SAVED/journal.db" /srv/state
    start_etcd
    while read -r key value; do
        etcd_ctl put "$key" "$value" >/dev/null
    done <"$SAVED/etcd.txt"
    sed "s|http://127.0.0.1:23790|$ENDPOINT|" "$SAVED/berth.conf" >/srv/etc/berth.conf
    DAEMON_OPTIONS=(--config /srv/etc/berth.conf --state-dir /srv/state --run-dir /srv/run
        "${DRIVER_OPTIONS[@]}")
    export BERTH_RUN_DIR=/srv/run
}

# Each object has the fields that it had, with the values that they had.
shows_saved_objects() {
    local object

    while read -r object; do
        berthctl get "$(jq -r .kind <<<"$object")" --json |
            jq -e --argjson saved "$object" \
                'any(. as $now | $saved | del(.kind) | to_entries | all(.value == $now[.key]))' >/dev/null ||
            fail "this is lost or changed: $object" || return
    done < <(grep -vF '"docker:web:c1"' "$SAVED/objects.json") # a holder ends with its boot
}

@test "a journal, a configuration and etcd keys of format 1 open whole" {
    restore 1
    mkdir files
    echo text >files/letter
    mkfs.ext4 -q -d files /srv/shared/site-queue.img 16M
    truncate -s 16M /srv/disk.img
    launch
    berthctl wait mail volume:logs
    shows_saved_objects
    equal "$(berthctl events --json | jq -rs 'flatten | map(select(.type | test("create|update|delete|orphan")).name) | join(" ")')" cluster
    is claim old .phase orphaned
    is volume n1-gone .phase released
    holds /srv/run/workloads/mail/m/letter text
    is attachment site-queue '[.node, .state, .in_use]' '["n1","attached",true]'

    # It remembers what the storage held, and so makes nothing anew.
    eventually reports "/srv/disk.img has had a filesystem" "/srv/pool/n1-db.img does not exist"
    is_empty /srv/pool

    # A volume that an older driver made gains snapshots with its driver.
    truncate -s 16M /srv/pool/n1-old.img
    berthctl snapshot old --name first
    is snapshot old@first .state ready
    berthctl drain
}
