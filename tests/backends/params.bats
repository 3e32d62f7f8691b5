#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What lvm, smb and quota refuse before they touch any storage. The guest has their real work.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

# check STATUS TYPE PARAMS [KEYS]
check() {
    exits "$1" berthctl check "${DRIVER_OPTIONS[@]}" -f - \
        <<<"volumes = ( { name = \"v\"; type = \"$2\"; params = { $3 }; ${4:-} } );"
}

@test "lvm takes names, and no paths or options" {
    local name

    check 0 lvm 'vg = "data-1"; lv = "a+b_c.d";'
    for name in /dev/data --yes "a b" @tag .. ""; do
        check 2 lvm "vg = \"$name\"; lv = \"a\";"
        says "vg must be a name"
    done
}

@test "smb takes no text that mount.cifs would read as an option, and no password among those" {
    local nas='server = "nas"; share = "my files$";' option

    check 0 smb "$nas"' path = "\\a\\b c/"; user = "ann@example.org";' 'mount_options = [ "user_xattr" ];'
    check 2 smb 'server = "//nas/files"; share = "files";'
    says "the share goes in share"
    check 2 smb 'server = "nas"; share = "files/a";'
    says "a folder in path"
    check 2 smb "$nas"' path = "a,uid=0";'
    says "path cannot have a comma"
    check 2 smb "$nas"' path = "a\\..\\..";'
    says '".."'
    check 2 smb "$nas"' user = "OFFICE\\ann";'
    says "the domain goes in domain"
    check 2 smb "$nas"' password_file = "/etc/nas";'
    says "password_file needs a user"
    for option in password=hunter2 PASS=hunter2 username=ann%hunter2 credentials=/etc/nas; do
        check 2 smb "$nas" "mount_options = [ \"$option\" ];"
        says "mount_options cannot have" password_file
        not grep hunter2 <<<"$output"
    done
}

@test "a pool that cannot enforce a quota is refused, with how to enable it, and gets no folder" {
    mkdir memory
    cover memory
    mount_reflink_pool
    config <<END
classes = ( { name = "xfs"; type = "host-path"; params = { pool = "$T/pool"; quota = true; }; },
            { name = "tmpfs"; type = "host-path"; params = { pool = "$T/memory"; quota = true; }; } );
claims = ( { name = "a"; class = "xfs"; size = "8MiB"; }, { name = "b"; class = "tmpfs"; size = "8MiB"; } );
END
    launch
    eventually reports "$T/pool does not enforce project quotas; unmount that XFS" \
        "$T/memory does not enforce project quotas; use a folder on XFS or ext4"
    equal "$(find pool memory -mindepth 1 ! -name .berth-pool)" ""
}

@test "without quota, a folder's size is still not enforced, and changing it is no growth" {
    mkdir pool
    config <<<"classes = ( { name = \"c\"; type = \"host-path\"; params = { pool = \"$T/pool\"; }; } );"
    start
    apply <<<"claims = ( { name = \"a\"; class = \"c\"; size = \"1MiB\"; $(at a) } );"
    apply <<<"claims = ( { name = \"a\"; class = \"c\"; size = \"2MiB\"; $(at a) } );"
    head -c 3M /dev/zero >mnt/a/file
    reports "not enforced by host-path"
    not has_event expanded n1-a
    eventually is volume n1-a ".usage.used / $MiB | floor" 3
}
