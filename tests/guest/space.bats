#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Pools, growth, trim and repair where they need Debian's kernel. One boot runs all of space-cases.sh.

load boot

setup_file() {
    boot space-cases.sh
}

@test "a mounted ext4 grows by itself" {
    passed ext4_grows_by_itself
}

@test "an encrypted volume is trimmed, and repaired through its encryption" {
    passed encrypted_volume_is_trimmed_and_repaired
}

@test "an LVM thin pool over 90% is a problem until it is trimmed" {
    passed thin_pool_fills_and_is_trimmed
}

@test "an export is a pool, and its dead server holds up no answer" {
    passed export_is_a_pool
}
