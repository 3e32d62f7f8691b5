#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What the control protocol gives any program: reasons, owners, and waits that fail fast.

source "$BATS_TEST_DIRNAME/../system/requests.bash"

# gives REASON COMMAND MEMBERS
gives() {
    ask "${@:2}"
    replies '[.ok, .reason]' "[false,\"$1\"]"
}

claim() {
    echo "\"objects\":{\"claims\":[{\"name\":\"$1\",$2}]}"
}

@test "each error has its reason" {
    config <<<"claims = ( { name = \"filed\"; size = \"16MiB\"; } );"
    start
    apply <<<"claims = ( { name = \"db\"; size = \"16MiB\"; access = \"one-workload\"; } );
              workloads = ( $(workload w 'claim = "db";') );"
    connect
    gives invalid nonsense
    gives invalid apply "$(claim new '"size":"much"')"
    gives invalid apply "$(claim new '"labels":{"team":7}')"
    gives invalid apply "$(claim new '"size":"16MiB"'),\"owner\":\"config\""
    gives not-found get '"kind":"claim","name":"absent"'
    gives not-found apply "$(claim new '"class":"absent"')"
    gives not-found wait '"claims":["absent"]'
    gives exists apply "$(claim db '"size":"32MiB"'),\"create\":true"
    gives in-use delete '"kind":"claim","names":["db"]'
    gives in-use mount "\"name\":\"db\",\"at\":\"$T/mnt/second\""
    gives in-use format '"volume":"n1-db"'
    gives denied delete '"kind":"claim","names":["filed"]'
    gives denied apply "$(claim db '"size":"32MiB"'),\"owner\":\"csi\""
    gives out-of-range apply "$(claim db '"size":"8MiB","access":"one-workload"')"
    gives out-of-range apply "$(claim new '"size":"16MiB","fs":"xfs"')"
    gives unsupported apply "$(claim new '"access":"many-nodes"'),\"create\":true"
    gives timeout wait '"workloads":["w"],"gone":true,"wait_ms":1'
    exits 1 berthctl delete claim db --json
    contains "$output" '"in-use"'
}

@test "fail_fast ends a wait at the first failure, and takes back only a claim that it created" {
    mkdir small
    mount -t tmpfs -o size=8m small small
    config <<<"classes = ( { name = \"c\"; type = \"loop-block\"; params = { pool = \"$T/small\"; thick = true; }; } );"
    start
    connect
    large=$(claim db '"class":"c","size":"16MiB"')
    gives no-space apply "$large,\"create\":true,\"fail_fast\":true,\"wait_ms\":30000"
    replies '[.code, .taken_back]' '["failed","db"]'
    exits 1 berthctl get claim db
    gives no-space apply "$large,\"fail_fast\":true,\"wait_ms\":30000"
    replies .taken_back null
    is claim db .phase pending
    mount -o remount,size=32m small
    berthctl retry
    ask wait '"claims":["db"],"wait_ms":30000'
    replies .ok true
    is claim db .phase bound
}

@test "a mount's own options apply to it alone, outlast a restart, and remount it when changed" {
    config <<END
claims = ( { name = "db"; size = "16MiB"; labels = { team = "shop"; }; } );
workloads = ( $(workload a 'claim = "db"; mount_options = [ "noexec" ];'), $(workload b 'claim = "db";') );
END
    start
    contains "$(findmnt -no VFS-OPTIONS mnt/a)" noexec
    not grep noexec <(findmnt -no VFS-OPTIONS mnt/b)
    is claim db '[.fs, .labels]' '["ext4",{"team":"shop"}]'
    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    not has_event mounted a
    edit_config 's/"noexec"/"ro"/'
    reload
    refuses_writes mnt/a
    not grep noexec <(findmnt -no VFS-OPTIONS mnt/a)
    edit_config 's/"ro"/"commit=5"/; s/size = "16MiB";/size = "16MiB"; fs = "xfs";/'
    exits 2 berthctl reload
    says "an option of the whole filesystem" "its fs cannot change"
}
