#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# import-fstab and adopt, for what needs a server or a module. One boot runs all of adopt-cases.sh.

load boot

setup_file() {
    boot adopt-cases.sh
}

@test "adopt: an fstab's NFS and SMB mounts keep their open files, and another export is refused" {
    passed shares
}

@test "adopt: a logical volume, by its label or as one; and fs auto mounts a filesystem new to Berth" {
    passed live_disks
}
