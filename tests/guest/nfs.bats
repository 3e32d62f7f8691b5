#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The nfs driver against the kernel's server. One boot runs all of nfs-cases.sh.

load boot

setup_file() {
    boot nfs-cases.sh
}

@test "nfs: every version, by name, IPv4 and IPv6, has its data on the server and back" {
    passed versions
}

@test "nfs: errors name the cause" {
    passed errors
}

@test "nfs: version 3 without statd says so, and mounts once it runs" {
    passed no_statd
}

@test "nfs: a class provisions, recycles and deletes, also where root is squashed" {
    passed classes
}

@test "nfs: a declared export is recycled" {
    passed recycles_an_export
}

@test "nfs: a stale mount is replaced, and status names its workload" {
    passed stale
}

# bats test_tags=long
@test "nfs: the manual page's example works" {
    passed manual_example
}

# bats test_tags=long
@test "nfs: the driver passes the conformance test" {
    passed conformance
}

@test "nfs: a server that stops under 20 volumes stalls only those" {
    passed outage
}
