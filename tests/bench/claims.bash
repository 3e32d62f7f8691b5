# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The part of `run` that measures new claims of the default class.

part_claim() {
    start
    echo "claims = ( { name = \"db\"; size = \"1GiB\"; at = \"$T/run/db\"; } );" >claim.conf
    for _ in $(seq $((ROUNDS * 4))); do
        timed claim berthctl apply -f claim.conf --wait
        berthctl delete -f claim.conf --wait >/dev/null
        timed script sh -ec 'truncate -s 1G own.img; mkfs.ext4 -q own.img; mount -o loop own.img run/one'
        umount run/one
        rm own.img
    done
    row "a 1 GiB ext4 claim" claim "truncate, mkfs, mount" script 1
    stop
}
