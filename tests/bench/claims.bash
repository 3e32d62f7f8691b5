# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The part of `run` that measures new claims of the default class.

# shellcheck disable=SC2016  # the inner shell expands it
CLAIMS_BY_HAND='for n; do
    truncate -s 1G "own$n.img"; mkfs.ext4 -q "own$n.img"; mount -o loop "own$n.img" "run/own/$n"
done'

# time_claims COUNT: that many at once, and then in a loop by hand.
time_claims() {
    local numbers

    mapfile -t numbers < <(seq "$1")
    {
        echo "claims = ("
        seq "$1" | sed "s|.*|{ name = \"c&\"; size = \"1GiB\"; at = \"$T/run/claims/&\"; },|"
        echo ");"
    } >claims.conf
    sync --file-system .
    timed "claims-$1" berthctl apply -f claims.conf --wait 2>>log # It may warn of the pool's size.
    berthctl delete -f claims.conf --wait >/dev/null
    sync --file-system .
    timed "by-hand-$1" sh -ec "$CLAIMS_BY_HAND" - "${numbers[@]}"
    umount "${numbers[@]/#/run/own/}"
    rm own*.img
}

part_claim() {
    start
    seq -f run/own/%.0f 100 | xargs mkdir -p
    for _ in $(seq $((ROUNDS * 8))); do
        time_claims 1
    done
    row "a 1 GiB ext4 claim" claims-1 "truncate, mkfs, mount" by-hand-1 1.3
    for _ in $(seq "$ROUNDS"); do
        time_claims 100
    done
    row "100 such claims" claims-100 "the same in a loop" by-hand-100 1
    stop
}
