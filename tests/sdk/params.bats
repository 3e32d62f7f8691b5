#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Maps, a claim's own params, and changes to a live volume, on the example that is like an array.

source "$BATS_TEST_DIRNAME/sdk.bash"

setup_file() {
    build_examples array.so
}

# use_array [ISOLATE]: the example's class, without its claim.
use_array() {
    use_example array "${1:-false}"
    edit_config '/^claims/d'
    mkdir array
    (umask 077 && echo sesame | tee array/password >array.secret)
}

# claim PARAMS [KEYS]
claim() {
    echo "claims = ( { name = \"db\"; class = \"san\"; params = { $1 }; ${2-$(at db)} } );"
}

# tuned LUN TEXT: what the array has, on one line.
tuned() {
    equal "$(xargs <"array/.$1.tuning")" "$2"
}

modifications() {
    berthctl events --json | jq -s 'flatten | map(select(.type == "modified")) | length'
}

# refused STATUS PART...: applying standard input fails with all these.
refused() {
    cat >bad.conf
    exits "$1" berthctl apply -f bad.conf
    says "${@:2}"
}

changes_live() {
    local table

    use_array "$1"
    start
    claim 'iops = 3000; tier = "flash"; labels = { team = 7; };' | apply
    tuned n1-db "3000 example.com/site=cellar team=7"
    is claim db .params.iops 3000
    is volume n1-db '.params | [.tier, .labels.team]' '["flash","7"]'
    equal "$(modifications)" 0
    table=$(mount_table)
    occupy mnt/db

    claim 'iops = "5000"; tier = "FLASH";' | apply
    tuned n1-db "5000 example.com/site=cellar"

    # The claim's value wins over the class's, and each falls back on the next.
    edit_config 's|labels = \[ "example.com/site=cellar" \];|iops = 2000;|'
    reload
    tuned n1-db 5000
    claim 'tier = "flash";' | apply
    tuned n1-db 2000
    edit_config 's|iops = 2000;||'
    reload
    tuned n1-db 1000
    equal "$(mount_table)" "$table"
    equal "$(modifications)" 4
    berthctl status --check
}

@test "a claim's and a class's params change a volume in use, and go back to the default" {
    changes_live false
}

@test "so they do when the driver is isolated" {
    changes_live true
}

@test "a change that fails is in status, is retried, and outlasts a crash" {
    use_array
    start
    claim 'iops = 3000;' | apply
    claim 'iops = 60000;' | apply_without_waiting
    eventually reports n1-db "cannot change its params: the array gives a LUN at most 50000 IOPS"
    waits_in_vain 'volume "n1-db" is not modified'
    mounted mnt/db

    # Taking it back is enough, as the driver said that it had changed nothing.
    claim 'iops = 3000;' | apply
    equal "$(modifications)" 0

    mv array/password away
    claim 'iops = 4000;' | apply_without_waiting
    eventually reports "does not answer"
    crash
    mv away array/password
    start
    tuned n1-db "4000 example.com/site=cellar"
}

@test "a change that may be half done is made again, even if it is taken back" {
    use_array
    start
    claim 'iops = 3000;' "" | apply
    ln -sf /dev/full array/.n1-db.tuning
    claim 'iops = 4000;' "" | apply_without_waiting
    eventually reports "cannot tune LUN n1-db"
    claim 'iops = 3000;' "" | apply_without_waiting
    crash
    rm array/.n1-db.tuning
    start
    tuned n1-db "3000 example.com/site=cellar"
}

@test "a declared volume is modified once it is mounted, and only if it names such a param" {
    use_array
    truncate -s 32M array/old.img
    start
    echo "volumes = ( { name = \"old\"; type = \"array\"; params = { lun = \"old\"; }; $(at old) } );" >old.conf
    apply <old.conf
    [[ ! -e array/.old.tuning ]]
    sed 's/lun =/iops = 700; &/' old.conf | apply
    tuned old 700
    apply <old.conf
    tuned old 1000
}

@test "a claim gets only what its class allows" {
    use_array
    start
    claim 'iops = 99;' | refused 2 "iops is 99, but its class allows at least 100"
    claim 'iops = 90001;' | refused 2 "at most 90000"
    claim 'iops = "many";' | refused 2 "iops must be a whole number"
    claim 'iosp = 200;' | refused 2 'iosp is not among the claim_params of class "san"; did you mean "iops"?'
    claim 'labels = { owner = "me"; };' | refused 2 'labels has "owner", but its class allows only team'
    echo 'claims = ( { name = "db"; params = { pool = "/"; }; } );' |
        refused 2 'pool is not among the claim_params of class "default"'
    equal "$(echo array/*)" array/password

    claim 'iops = 5000;' | apply
    claim 'iops = 5000; tier = "disk";' | apply
    claim 'iops = 5000; tier = "flash";' | refused 1 "tier counts only when its volume is made"
    edit_config 's/max = 90000/max = 4000/'
    exits 2 berthctl reload
    says 'class "san": it no longer suits claim "db": params: iops is 5000'
}

@test "a class's claim_params are checked against its driver" {
    local case

    use_array
    for case in 'iosp = true;|unknown key "iosp" in claim_params; did you mean "iops"?' \
        'iops = { min = 9; max = 1; };|has a min above its max' \
        'iops = { most = 9; };|use min and max' \
        'iops = [ ];|allows no value' \
        'tier = [ "tape" ];|has an item that cannot be "tape"' \
        'tier = { max = 1; };|must be true or a list'; do
        edit_config "s/claim_params = .*/claim_params = { ${case%%|*} }; }/"
        exits 2 berthctl check "${DAEMON_OPTIONS[@]:0:2}" "${DAEMON_OPTIONS[@]: -4}"
        says "${case#*|}"
    done
}

@test "a map is a group or a list, and a bad one says why" {
    local case

    use_array
    start
    map() { echo "classes = ( { name = \"c\"; type = \"array\"; params = { labels = $1; }; } );"; }
    map '[ "b.example/z=x=y", "a=" ]' | apply
    is class c .params.labels '{"a":"","b.example/z":"x=y"}'
    map '{ size = 3; thin = true; }' | apply
    is class c .params.labels '{"size":"3","thin":"true"}'
    for case in '"a=b"|must be a group like' '[ "a" ]|must be like "key=value"' \
        '[ "=b" ]|has an entry with no key' '[ "a=1", "a=2" ]|has the key "a" twice' \
        '[ "a = b" ]|with a space beside its key' '{ a = 1.10; }|must be a string in double quotes' \
        "[ $(seq -f '"k%g=v"' -s , 257) ]|has more than 256 entries"; do
        map "${case%%|*}" | refused 2 "${case#*|}"
    done
}
