# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154  # run sets floor
# The part of `run` that measures berth-csi.

# adds CALL SERIES BASELINE-SERIES
adds() {
    row "$1" "$2" "berthctl, for the same" "$3"
    bound "$1" "$(awk "BEGIN { print ($(median "$2") - $(median "$3")) / 1000 }")" "ms more" 3
}

# idle_plugin PID
idle_plugin() {
    # shellcheck disable=SC2034  # `switches` reads it
    local daemon=$1 before

    sleep 1
    before=$(switches)
    sleep 10
    bound "berth-csi, idle" $(($(switches) - before)) "wake-ups in 10 s" 0
    bound "berth-csi, idle" "$(awk '/^VmRSS/ { print $2 / 1024 }' "/proc/$1/status")" "MiB resident" 8
}

part_csi() {
    local call=("${floor%/*}/csi-call" "$T/run/csi.sock") plugin

    start
    # It ends with this script, however that ends.
    setpriv --pdeathsig TERM berth-csi --endpoint "unix://$T/run/csi.sock" 2>>log &
    plugin=$!
    timeout 10 sh -c 'until test -S run/csi.sock; do sleep 0.01; done'
    echo "workloads = ( { name = \"w\"; mounts = ( { name = \"m\"; claim = \"db\"; at = \"$T/run/db\"; } ); } );" >mount.conf
    for _ in $(seq $((ROUNDS * 20))); do
        timed own-create berthctl create claim db --size 1GiB
        berthctl delete claim db --wait >/dev/null
        timed csi-create "${call[@]}" create db
        "${call[@]}" delete db
    done
    "${call[@]}" create db
    for _ in $(seq $((ROUNDS * 20))); do
        timed own-publish berthctl apply -f mount.conf --wait
        berthctl delete -f mount.conf --wait >/dev/null
        timed csi-publish "${call[@]}" publish db "$T/run/db"
        "${call[@]}" unpublish db "$T/run/db"
    done
    "${call[@]}" delete db
    adds CreateVolume csi-create own-create
    adds NodePublishVolume csi-publish own-publish
    idle_plugin "$plugin"
    kill "$plugin"
    wait "$plugin"
    stop
}
