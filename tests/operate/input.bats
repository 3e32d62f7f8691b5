#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What scripts write: objects as JSON, and users and groups by name.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

write_json() {
    mkdir site
    cat >site.json <<END
{
  "volumes": [
    { "name": "site", "type": "host-path", "read_only": true,
      "params": { "path": "$T/site" },
      "at": "$T/mnt/a \"b\", {c}: \\\\" }
  ],
  "claims": [ { "name": "db", "size": 16777216 } ]
}
END
}

# rejects TEXT PART...: both check and the daemon say so of the file bad.json.
rejects() {
    printf '%b' "$1" >bad.json
    exits 2 berthctl check -f bad.json "${DRIVER_OPTIONS[@]}" && says "${@:2}" &&
        exits 2 berthctl apply -f bad.json && says "${@:2}"
}

# Gives the test user and group files of its own, and no other source of names.
own_accounts() {
    local file

    echo 'postgres:x:4001:4002::/:/bin/sh' >passwd
    printf 'dba:x:4002:\nweb team:x:4003:%s\n' "$(seq -s, -f 'member%g' 2000)" >group
    printf 'passwd: files\ngroup: files\n' >nsswitch.conf
    for file in passwd group nsswitch.conf; do
        [[ ! -e /etc/$file ]] || mount --bind "$file" "/etc/$file"
    done
}

name_accounts() {
    own_accounts
    config <<END
claims = ( { name = "db"; size = "16MiB"; $(at db)
             root_uid = "postgres"; root_gid = "dba"; } );
END
}

@test "check, plan, apply and delete take JSON, however it was saved" {
    write_json
    start
    exits 0 berthctl check -f site.json "${DRIVER_OPTIONS[@]}"
    says "ok, 2 objects"
    exits 0 berthctl plan -f site.json
    says "create  volume  site" "create  claim   db"
    berthctl apply -f site.json --wait
    refuses_writes "mnt/a \"b\", {c}: \\"
    is claim db .size $((16 * MiB))
    { printf '\xef\xbb\xbf\r\n' && sed -e 's/$/\r/' -e 's/^  /\t/' site.json; } >windows.json
    equal "$(berthctl apply -f windows.json)" "No changes."
    equal "$(jq -jc . site.json | berthctl apply -f -)" "No changes."
    delete -f site.json
    nothing_left
}

@test "each error in JSON has its file and line" {
    start
    rejects '{ "claims": [\n { "name": "a" },\n] }' 'bad.json:3: this is not valid JSON' 'no comma after the last'
    rejects '{\n// none\n}' 'bad.json:2: ' 'JSON has no comments'
    rejects "{\n'claims': [] }" 'bad.json:2: ' 'double quotes'
    rejects '{ "claims": [],\n  "claims": [] }' 'bad.json:2: ' 'duplicate'
    rejects '{ "claims": [\n' 'bad.json:2: ' 'end of file'
    rejects '[ { "name": "a" } ]' 'bad.json:1: JSON must be one object'
    rejects '{\n"claims": "\xff" }' 'bad.json:2: the byte \xff'
    rejects '{\n\n"claim": [] }' 'bad.json:3: unknown key "claim"; did you mean "claims"?'
    rejects '{ "claims": [ { "name": "\\"]}",\n"protect": true },\n{ "name": "b",\n"siez": "1G",\n"at": null } ] }' \
        'bad.json:1: claim: name must be' 'bad.json:4: claim "b": unknown key "siez"' 'bad.json:5: claim "b": at must be'
    rejects '{ "volumes": [ { "name": "v", "type": "host-path", "params": {\n"path": "/srv",\n"kind": "hole" } } ] }' \
        'bad.json:3: volume "v": kind cannot be "hole"'
    rejects '{ "claims": [ { "name": "a", "at": "/srv/a" },\n{ "name": "b",\n"at": "/srv/a" } ] }' \
        'bad.json:3: claim "b": /srv/a is already the path of claim "a" (bad.json:1)'
    rejects "{ \"claims\":\n$(printf '[%.0s' {1..20})$(printf ']%.0s' {1..20}) }" 'bad.json:2: groups and lists are nested'
    rejects "{ $(seq -s, -f '"k%g":1' 300) }" 'bad.json:1: a group has more than 256 keys'
    equal "$(berthctl get claims --json)" "[]"
}

@test "users and groups have names, and one that does not exist has its line" {
    name_accounts
    start
    equal "$(stat -c %u:%g mnt/db)" 4001:4002
    apply <<END
classes = ( { name = "c"; type = "loop-block"; size = "16MiB"; gid = "dba"; } );
claims = ( { name = "files"; class = "c"; } );
workloads = ( $(workload web 'claim = "files";' 'fs_group = "web team"; groups = [ 7, "web team" ];') );
END
    equal "$(stat -c %g mnt/web)" 4003
    is workload web '.groups | unique' "[7,4002,4003]"
    sed -e 's/"dba"/4002/' -e 's/"web team"/4003/g' applied.conf >numbers.conf
    equal "$(berthctl apply -f numbers.conf)" "No changes."
    rejects 'claims = ( { name = "a";\nroot_uid = "dba";\nroot_gid = "postgres"; } );' \
        'bad.json:2: claim "a": root_uid: there is no user "dba"' \
        'bad.json:3: claim "a": root_gid: there is no group "postgres"'
    rejects '{ "workloads": [ { "name": "w",\n"groups": [ "dba", "nosuch" ] } ] }' \
        'bad.json:2: workload "w": groups: there is no group "nosuch"'
    rejects 'claims = ( { name = "a"; root_uid = "4001"; } );' 'without quotes'
}

@test "a boot at which the names are unknown, or the name service hangs, uses their last numbers" {
    name_accounts
    start
    : >passwd
    reboot_machine
    start
    mounted mnt/db
    equal "$(berthctl status --json | jq -c .problems)" "[]"
    contains "$(cat log)" 'berth.conf:2: claim "db": root_uid: there is no user "postgres"; its last known number, 4001, is used'

    reboot_machine
    mkfifo silent
    mount --bind silent /etc/group
    start
    mounted mnt/db
    contains "$(cat log)" 'cannot look up the group "dba": the name service does not answer; its last known number, 4002'
    exits 2 berthctl apply -f - <<<'claims = ( { name = "a"; root_gid = "web team"; } );'
    says 'standard input:1: claim "a": root_gid: cannot look up the group "web team"'
    umount --lazy /etc/group
}

@test "a plan remembers no name" {
    own_accounts
    start
    berthctl plan -f - <<<'claims = ( { name = "a"; root_uid = "postgres"; } );'
    [[ ! -e state/accounts.json ]]
}
