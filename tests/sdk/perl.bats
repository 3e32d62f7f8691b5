#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The example in Perl, which shares no code with Berth and speaks the driver protocol by itself.

source "$BATS_TEST_DIRNAME/programs.bash"

@test "the example in Perl passes the test, mounts a claim, and deletes only with its disk there" {
    add_driver_folder
    install -m 755 "$BERTH_PREFIX/share/doc/berth/examples/shelf.driver" drivers
    sed -e "s|/srv/|$T/|g" -e "s|/pool|/pöol|" "$BERTH_PREFIX/share/doc/berth/examples/shelf.conf" | config
    mkdir disk pöol
    mount --bind disk pöol
    # Each kill starts Perl anew, so those sweeps are made only with BERTH_SWEEP.
    [[ -n ${BERTH_SWEEP:-} ]] || sample=(--skip "kill,kill-storage")
    exits 0 berthctl driver test drivers/shelf.driver -f etc/berth.conf "${sample[@]}"
    says " 0 failed" "ok    root-owner " "ok    delete "
    start
    echo text >mnt/notes/file
    holds disk/*/file text
    is claim notes '.usage.used < 100000' true # and not what the whole disk has

    umount pöol
    edit_config /claims/d
    berthctl reload
    berthctl delete claim notes
    eventually logged "delete failed: the pool $T/pöol has lost its mark"
    holds disk/*/file text
    mount --bind disk pöol
    eventually logged "deleted, with its data"
    equal "$(ls -A disk)" .berth-pool
}
