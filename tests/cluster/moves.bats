#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# One volume goes round three nodes, through the loss of the controller and of etcd.

source "$BATS_TEST_DIRNAME/cluster.bash"

# Looks at every mount table as often as it can. A move between two looks is told from an overlap
# by looking at the first holder again.
watch_for_two_holders() {
    local tables=() node seen

    for node in n1 n2 n3; do
        tables+=("/proc/${SPACE[$node]}/mountinfo")
    done
    while [[ ! -e enough ]]; do
        seen=$(grep -HF "/run/volumes/v " "${tables[@]}" "${tables[@]}" | uniq | cut -d / -f 3 | xargs)
        [[ ! $seen =~ ^([0-9]+)\ ([0-9]+)\ ([0-9]+) || ${BASH_REMATCH[1]} != "${BASH_REMATCH[3]}" ]] ||
            echo "$seen" >>overlaps
        echo >>looks
        sleep 0.01
    done
}

# pass ROUND NODE: the volume must bring every earlier round's line along.
pass() {
    local began=${EPOCHREALTIME/./}

    move w "$2" 'volume = "v";' >/dev/null
    echo $(((${EPOCHREALTIME/./} - began) / 1000)) >>took
    held_by w "$2"
    on "$2" sh -c "echo $1 >>mnt/w/rounds && cat mnt/w/rounds" | cmp - <(seq 0 "$1")
}

# The round's two nodes are left alone: a node that is away cannot let go.
make_controller() {
    [[ $(controller "$1") != "$1" ]] || return 0
    etcd_ctl del /berth/controller >/dev/null
    false
}

# bats test_tags=long
@test "three daemons pass a volume round 100 times, through lost controllers and restarts of etcd" {
    local round to idle

    LEASE=10s
    start_etcd
    start_nodes n1 n2 n3
    shared_image v | put n1
    pass 0 n1
    background watch_for_two_holders
    for round in $(seq 100); do
        to=n$((round % 3 + 1))
        idle=n$(((round + 1) % 3 + 1))
        case $((round % 20)) in
        5)
            eventually make_controller "$idle"
            kill_node "$idle"
            pass "$round" "$to"
            start_nodes "$idle"
            ;;
        10)
            eventually make_controller "$idle"
            kill -STOP "${PID[$idle]}"
            pass "$round" "$to"
            kill -CONT "${PID[$idle]}"
            ;;
        15)
            # The move is under way when etcd dies.
            placed w "$to" 'volume = "v";' | put "$to"
            stop_etcd
            start_etcd
            for node in n1 n2 n3; do
                eventually is_online "$node"
            done
            pass "$round" "$to"
            ;;
        *)
            pass "$round" "$to"
            ;;
        esac
    done
    touch enough
    [[ ! -e overlaps ]] || fail "it was mounted on two: $(cat overlaps)"
    (($(wc -l <looks) > 100))
    attachments_are n3 "v@n2:attached:true"
    echo "# moves: median $(sort -n took | sed -n 51p) ms, slowest $(sort -n took | tail -n 1) ms" >&3
    # Far below the lease: no move waited for a controller's to run out.
    (($(sort -n took | tail -n 1) < 5000 && $(sort -n took | sed -n 51p) < 1000))
    ctl n1 delete --cluster workload w --wait
    held_by w ""
    eventually is_bare
    e2fsck -fn v.img
}
