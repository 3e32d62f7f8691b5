# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The part of `run` that measures single commands, on a small node and on a large one.

# one_at_a_time SERIES [BASELINE-SERIES]
one_at_a_time() {
    objects 0 0 >one.conf
    for _ in $(seq $((ROUNDS * 20))); do
        timed "$1" berthctl apply -f one.conf --wait
        berthctl delete -f one.conf --wait >/dev/null
        [[ -n ${2:-} ]] || continue
        timed "$2" mount --bind "$T/src/0" "$T/run/one"
        umount run/one
    done
}

part_one() {
    start
    one_at_a_time one bind
    row "apply, 1" one "mount --bind" bind 4
    objects 1 "$MANY" >many.conf
    berthctl apply -f many.conf --wait >/dev/null
    one_at_a_time among
    row "apply, 1 among $MANY" among "apply, 1" one 1.5
    berthctl delete -f many.conf --wait >/dev/null
    stop
}
