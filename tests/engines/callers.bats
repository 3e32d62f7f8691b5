#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Who may remove an engine's volume, and what an engine hears while berthd or a server is not ready.

source "$BATS_TEST_DIRNAME/plugin.bash"
source "$BATS_TEST_DIRNAME/../system/remote.bash"

# as PROGRAM COMMAND...: the calls come from a copy of curl that has that name.
as() {
    [[ -e $T/clients/$1 ]] || install -D "$(command -v curl)" "$T/clients/$1"
    CLIENT=$T/clients/$1 "${@:2}"
}

# hangs_up_on METHOD BODY
hangs_up_on() {
    exits 52 post "$@"
}

@test "only the engine that made a volume removes it, also after a restart" {
    prepare
    start
    as dockerd accepts Create "$(small db)"
    as podman accepts Create "$(small logs)"
    as podman accepts Create "$(named db)"
    crash
    start
    as podman refuses Remove "$(named db)" "made by docker" "berthctl delete claim db"
    as dockerd refuses Remove "$(named logs)" "made by podman"
    refuses Remove "$(named db)" "so curl cannot"
    is claim db .engine docker
    as podman accepts Mount "$(named db x)"
    as podman accepts Unmount "$(named db x)"
    as dockerd-ce accepts Remove "$(named db)"
    as podman accepts Create "$(small db)"
    as dockerd refuses Remove "$(named db)" "made by podman"
    as podman accepts Remove "$(named db)"
    as podman accepts Remove "$(named logs)"
    settle
    claims_are
    not grep engine: <(sqlite3 -readonly state/journal.db .dump)
}

@test "a claim with no record of its engine is usable by all, and safe from Podman's prune" {
    prepare
    start
    as dockerd accepts Create "$(small db)"
    stop
    sqlite3 state/journal.db "DELETE FROM records WHERE key = 'engine:db'"
    start
    is claim db .engine null
    as podman accepts Mount "$(named db x)"
    as podman accepts Unmount "$(named db x)"
    as podman refuses Remove "$(named db)" "no record" "berthctl delete claim db"
    as dockerd accepts Remove "$(named db)"
    claims_are
}

@test "an admin deletes an engine's claim by its name, but not by a file that has that name" {
    prepare
    start
    accepts Create "$(small db)"
    exits 1 delete -f - <<<'claims = ( { name = "db"; } );'
    claims_are db
    delete claim db
    claims_are
    equal "$(find state -name '*.img')" ""
}

@test "Remove right after an umount finds the volume free" {
    prepare
    start
    accepts Create "$(small db)"
    "${PROGRAMS[0]%/*}/mount.berth" db "$T/mnt/db"
    kill -STOP "$DAEMON" # so that it hears of both at once
    umount mnt/db
    background accepts Remove "$(named db)" --trace-ascii % --stderr trace
    eventually grep -q "Send data" trace
    kill -CONT "$DAEMON"
    wait $!
    claims_are
}

@test "Mount waits for a server that is late" {
    prepare
    with_remote_volume
    start
    touch server/down
    mount_in_background far x
    eventually has_event failed far
    rm server/down
    wait $!
    holds "$(jq -r .Mountpoint answer-x)/rows" precious
}

@test "while berthd stops it answers Get, and hangs up on a change so that it is sent again" {
    prepare
    with_puppet false
    start
    touch hang # the step keeps berthd stopping for 2 s
    mount_in_background slow x
    eventually is volume slow .step stage
    kill -TERM "$DAEMON"
    eventually grep -q "berthd is stopping" log
    # On a busy machine berthd may be gone already, which is no answer either.
    [[ $(post Get "$(named site)" 2>&1) == *@(200|000) ]]
    [[ $(post Create "$(small db)" 2>&1) == *000 ]]
    not wait $!
    stop
}

@test "Docker is not told that an orphaned or a lost volume does not exist" {
    prepare 'claims = ( { name = "db"; class = "small"; } );'
    start
    rm etc/conf.d/more.conf
    reload
    as dockerd accepts Get "$(named db)"
    as dockerd refuses Mount "$(named db x)" orphaned
    as dockerd refuses Get "$(named other)" "no such volume"
    stop
    damage_journal
    launch
    as dockerd hangs_up_on Get "$(named other)"
    as dockerd accepts Get "$(named site)"
}
