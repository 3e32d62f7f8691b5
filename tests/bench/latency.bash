# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The part of `run` that measures single commands, on a small node and on a large one.

# time_commands OTHERS: each query follows a change of the mounts, which leaves berthd most to check.
time_commands() {
    local query

    for _ in $(seq 10); do
        for query in "get volume v1" "describe volume v1" status; do
            timed "one-$1" berthctl apply -f one.conf --wait
            # shellcheck disable=SC2086  # it is several words
            timed "${query%% *}-$1" berthctl $query
            timed "delete-one-$1" berthctl delete workload w0 --wait
            berthctl delete volume v0 --wait >/dev/null
            timed "bind-$1" mount --bind "$T/src/0" "$T/run/one"
            umount run/one
        done
        timed "check-$1" berthctl status --check
    done
}

# The two sizes take turns, so that a change in the machine's speed affects both.
part_one() {
    local count

    objects 0 0 >one.conf
    for _ in $(seq "$ROUNDS"); do
        for count in 10 "$MANY"; do
            start "$(objects 1 "$count")"
            time_commands "$count"
            mounts_are "$count"
            : >berth.conf
            berthctl reload --wait >/dev/null
            stop
        done
    done
    row "apply, 1" one-10 "mount --bind" bind-10 2.5
    row "apply, 1 among $MANY" "one-$MANY" "among 10" one-10 1.5
    row "delete, 1 among $MANY" "delete-one-$MANY" "among 10" delete-one-10 1.5
    row "get volume, among $MANY" "get-$MANY" "among 10" get-10 1.5
    row "describe, among $MANY" "describe-$MANY" "among 10" describe-10 1.5
    row "status, $MANY" "status-$MANY" "with 10" status-10 1.5
    row "status --check, $MANY" "check-$MANY" "with 10" check-10
}
