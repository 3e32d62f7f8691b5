#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The smallest example.

source "$BATS_TEST_DIRNAME/sdk.bash"

setup_file() {
    build_examples tmpfs.so
}

holds_data() {
    use_example tmpfs "$1"
    start
    runs tmpfs "$1"
    equal "$(stat -f -c %T mnt/scratch) $(capacity mnt/scratch)" "tmpfs $((16 * MiB))"
    echo text >mnt/scratch/file
    crash
    start
    holds mnt/scratch/file text
    edit_config '/^volumes/d'
    reload
    nothing_left
}

@test "tmpfs holds data, in process" {
    holds_data false
}

@test "tmpfs holds data, isolated" {
    holds_data true
}

@test "tmpfs passes the conformance test" {
    use_example tmpfs false
    conforms tmpfs
}

@test "tmpfs is at most 50 lines of code" {
    (($(grep -cvE '^\s*(/\*.*)?$' "$EXAMPLES/tmpfs.c") <= 50))
}
