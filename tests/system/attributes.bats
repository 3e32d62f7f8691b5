#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Files with capabilities, set-id bits and attributes, as Berth's walks meet them.

source "$BATS_TEST_DIRNAME/harness.bash"

# The claim "db" in $DATA, on a filesystem that goes with the test.
start_with_claim() {
    mkfs.ext4 -q pool.img 16M
    mkdir pool
    mount -o loop pool.img pool
    config <<<"classes = ( { name = \"dirs\"; type = \"host-path\"; params = { pool = \"$T/pool\"; }; } );"
    start
    apply <<<'claims = ( { name = "db"; class = "dirs"; } );'
    DATA=$T/pool/n1-db
}

@test "fs_group keeps capabilities and setuid, and setgid where the group stays" {
    start_with_claim
    for name in other same; do
        install -m 755 /dev/null "$DATA/$name"
        [[ $name == other ]] || chgrp 999 "$DATA/$name"
        chmod 6755 "$DATA/$name"
        setcap cap_net_raw=ep "$DATA/$name"
    done
    apply <<<"workloads = ( $(workload w 'claim = "db";' 'fs_group = 999;') );"
    equal "$(stat -c %g:%a mnt/w/{other,same} | xargs)" "999:4775 999:6775"
    equal "$(getcap mnt/w/{other,same} | grep -c cap_net_raw)" 2
}

@test "an immutable file that blocks fs_group is named" {
    start_with_claim
    touch "$DATA/file"
    chattr +i "$DATA/file"
    apply_without_waiting <<<"workloads = ( $(workload w 'claim = "db";' 'fs_group = 999;') );"
    eventually reports "/file is immutable"
}

@test "the immutable file or append-only folder that blocks a delete is named" {
    start_with_claim
    mkdir "$DATA/logs"
    touch "$DATA/logs/file"
    chattr +i "$DATA/logs/file"
    chattr +a "$DATA/logs"
    berthctl delete claim db
    eventually reports "$DATA/logs/file is immutable" "chattr -i '$DATA/logs/file'"
    chattr -i "$DATA/logs/file"
    berthctl retry
    eventually reports "$DATA/logs is append-only" "chattr -a '$DATA/logs'"
    chattr -a "$DATA/logs"
    berthctl retry
    settle
    [[ ! -e $DATA ]]
}
