#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Commands about snapshots and copies that are refused, and change nothing.

source "$BATS_TEST_DIRNAME/requests.bash"

@test "export and import without a descriptor are refused, and an import that times out is undone" {
    start
    apply <<<"claims = ( { name = \"db\"; size = \"16MiB\"; $(at db) } );"
    connect
    ask export '"name":"db"'
    replies .code invalid
    says "descriptor"

    mkfifo pipe
    exec {pipe}<>pipe
    exits 1 berthctl import db -f pipe --timeout 1s
    exec {pipe}>&-
    says "timed out, so the import is called off"
    settle
    mountpoint -q mnt/db
}

@test "a claim is not deleted while it is being exported" {
    start
    apply <<<"claims = ( { name = \"db\"; size = \"16MiB\"; $(at db) } );"
    head -c 4M /dev/urandom >mnt/db/rows
    berthctl stop db
    mkfifo pipe
    exec {pipe}<>pipe
    background sh -c 'exec berthctl export db >pipe'
    exporter=$!
    eventually is volume "$(field claim db .volume)" .step export
    exits 1 berthctl delete claim db
    says "it is in use by an export"
    end_process "$exporter"
    exec {pipe}>&-
    settle
    delete claim db
}

@test "create claim leaves no claim behind if its copy can never be made" {
    start
    berthctl create claim db --size 32MiB --at "$T/mnt/db"
    berthctl snapshot db --name one
    exits 1 berthctl create claim copy --from db@one --size 16MiB
    says 'it is smaller than "db@one"'
    exits 1 berthctl create claim copy --from "$T/absent" --size 16MiB
    says "there is no folder $T/absent"
    berthctl create claim copy --from db@one

    exits 2 berthctl delete snapshot db
    says "name a snapshot, as in db@NAME"
}

@test "a change of class that move will refuse is a warning at once" {
    mkdir pool
    config <<END
classes = ( { name = "folders"; type = "host-path"; params = { pool = "$T/pool"; }; } );
claims = ( { name = "raw"; size = "16MiB"; mode = "block"; } );
END
    start
    edit_config 's/mode = "block";/& class = "folders";/'
    exits 0 berthctl reload
    says "its move will be refused"
}
