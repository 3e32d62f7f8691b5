#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The example that is shaped like an array's driver.

source "$BATS_TEST_DIRNAME/sdk.bash"

setup_file() {
    build_examples array.so
}

use_array() {
    use_example array "$1"
    mkdir array
    (umask 077 && echo hush-right | tee array/password >array.secret)
}

lives_a_whole_life() {
    use_array "$1"
    start
    runs array "$1"
    [[ -f array/n1-db.img && -L array/n1-db@n1 ]]
    echo text >mnt/db/file

    # The orphaned claim is closed and detached, and declared again it has its data back.
    edit_config 's/^claims/#claims/'
    reload
    nothing_left
    equal "$(echo array/*)" "array/n1-db.img array/password"
    edit_config 's/^#claims/claims/'
    reload
    holds mnt/db/file text

    edit_config '/^claims/d'
    reload
    delete claim db
    nothing_left
    equal "$(echo array/*)" array/password
}

# In block mode, since not every kernel lets a test grow a mounted filesystem.
grows() {
    use_array "$1"
    edit_config 's/class = "san";/& mode = "block"; size = "10MiB";/'
    start
    equal "$(blockdev --getsize64 mnt/db)" $((12 * MiB))
    edit_config 's/10MiB/20MiB/'
    reload
    equal "$(blockdev --getsize64 mnt/db)" $((20 * MiB))
}

all_replies() {
    local format

    for format in "" --json; do
        berthctl status $format || true # it fails while something is wrong
        berthctl events $format
        berthctl get drivers $format
        berthctl get volumes $format
        berthctl describe claim db $format
    done 2>&1
}

keeps_its_secret() {
    use_array "$1"
    export BERTH_DEBUG=1
    echo hush-wrong >array.secret
    launch
    eventually reports 'refuses the password "[secret]"'
    all_replies >replies

    # The file is read anew, with no reload.
    echo hush-right >array.secret
    berthctl retry
    settle
    mounted mnt/db
    all_replies >>replies
    contains "$(cat log)" "is mapped to iqn."
    exits 1 grep -r --devices=skip hush- log replies state run
}

@test "array provisions, attaches, holds data and deletes, in process" {
    lives_a_whole_life false
}

@test "array provisions, attaches, holds data and deletes, isolated" {
    lives_a_whole_life true
}

@test "array grows a LUN that is in use, in process" {
    grows false
}

@test "array grows a LUN that is in use, isolated" {
    grows true
}

@test "array's secret is in no log, reply or state file, in process" {
    keeps_its_secret false
}

@test "array's secret is in no log, reply or state file, isolated" {
    keeps_its_secret true
}

@test "array passes the conformance test" {
    use_array false
    conforms array
    equal "$(echo array/*)" array/password
}
