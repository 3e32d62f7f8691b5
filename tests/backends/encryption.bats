#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# LUKS headers: when one is written, and how its key is changed. Mappings belong to the whole
# machine, so here berth-crypt makes none; tests/guest/encryption.bats does the rest.

load ../system/harness
load luks

STOPS_THERE="this test maps nothing"

# Puts a script in berth-crypt's place. While $T/kill-at has a verb and a number, that verb is
# killed at that write, and berthd with it.
intercept() {
    local program=${BERTH_PREFIX:+$BERTH_PREFIX/libexec/berth}

    program=${program:-${PROGRAMS[0]%/*}}/berth-crypt
    cp "$program" berth-crypt
    cat >interceptor <<END
#!/bin/sh
[ "\$1" != unlock ] || { echo "$STOPS_THERE" >&2; exit 1; }
[ -s $T/kill-at ] && read -r verb write <$T/kill-at && [ "\$1" = "\$verb" ] || exec $T/berth-crypt "\$@"
: >$T/kill-at
strace -o /dev/null -e trace=write -e "inject=write:signal=KILL:when=\$write" $T/berth-crypt "\$@" && exit
kill -KILL \$PPID
END
    chmod +x interceptor
    mount --bind interceptor "$program"
    make_key a b
}

has_header() {
    eventually reports "$STOPS_THERE"
}

has_header_or_died() {
    has_exited "$DAEMON" || reports "$STOPS_THERE"
}

slots() {
    cryptsetup luksDump --disable-locks --dump-json-metadata "$1" | jq -r '[.keyslots[].kdf.type] | join(" ")'
}

# refused PART...: v.img stays as it is, to the byte.
refused() {
    local before

    before=$(cksum <v.img)
    launch
    eventually reports "nothing was formatted" "$@"
    stop
    equal "$(cksum <v.img)" "$before"
}

@test "a header is LUKS2, and takes the key file's exact bytes" {
    intercept
    printf 'a pass phrase\r\n' >text.key
    printf 'a pass phrase' >trimmed.key
    config <<<"volumes = ( $(image v "$(key a) $(at v)" 16MiB), $(image w "$(key text) $(at w)" 16MiB) );"
    launch
    eventually is volume v ".error | contains(\"$STOPS_THERE\")" true
    eventually is volume w ".error | contains(\"$STOPS_THERE\")" true
    is volume v '[.encrypted, .key_file]' "[true,\"$T/a.key\"]"
    cryptsetup isLuks --disable-locks --type luks2 v.img
    opens v.img a
    not opens v.img b
    opens w.img text
    not opens w.img trimmed
    equal "$(slots v.img) $(slots w.img)" "pbkdf2 argon2id"
    not grep -q libcryptsetup "/proc/$DAEMON/maps"
}

@test "a key file that is missing, empty, too large or no file formats nothing" {
    intercept
    truncate -s 16M v.img
    config <<<"volumes = ( $(given_image v "$(key c) $(at v)") );"
    refused "cannot read the key file $T/c.key: No such file"
    touch c.key
    refused "$T/c.key is empty"
    truncate -s 1T c.key
    refused "larger than the limit of 8 MiB"
    rm c.key
    mkfifo c.key
    refused "is not a regular file"
    rm c.key
    make_key c
    launch
    has_header
    opens v.img c
}

@test "encryption that is added to a volume with data formats nothing, in either mode" {
    intercept
    config <<<"volumes = ( $(image v "$(at v)" 16MiB) );"
    start
    echo rows >mnt/v/file
    config <<<"volumes = ( $(image v "$(key a) $(at v)" 16MiB) );"
    berthctl reload
    exits 1 berthctl snapshot v
    says "has a change of encryption pending"
    reboot_machine
    refused "holds ext4 in the clear"

    # Only the journal knows that this one is not blank.
    forget_boot
    rm -r v.img state
    remove_scratch "$T/mnt"
    config <<<"volumes = ( $(image v "mode = \"block\"; $(at v)" 16MiB) );"
    start
    echo rows | dd of=mnt/v bs=1M seek=8 conv=fsync status=none
    reboot_machine
    config <<<"volumes = ( $(image v "mode = \"block\"; $(key a) $(at v)" 16MiB) );"
    refused "holds a workload's data in the clear"
    launch
    exits 1 berthctl format v --yes --timeout 2s
    has_header
    opens v.img a
}

@test "a volume that loses its encryption or its header formats nothing" {
    intercept
    config <<<"volumes = ( $(image v "mode = \"block\"; $(key a) $(at v)" 16MiB) );"
    launch
    has_header
    reboot_machine
    config <<<"volumes = ( $(image v "$(at v)" 16MiB) );"
    refused "it is encrypted, but the volume has no encryption"
    config <<<"volumes = ( $(image v "mode = \"block\"; $(at v)" 16MiB) );"
    launch
    eventually reports "its device is encrypted, but the volume has no encryption"
    unmounted mnt/v
    reboot_machine

    dd if=/dev/zero of=v.img bs=1M count=2 conv=notrunc status=none
    config <<<"volumes = ( $(image v "mode = \"block\"; $(key a) $(at v)" 16MiB) );"
    refused "has had a LUKS header, but that is damaged or gone"
}

@test "a class that gains encryption leaves its volumes in the clear, and says so" {
    make_key a
    config <<END
classes = ( { name = "c"; type = "loop-block"; size = "16MiB"; } );
claims = ( { name = "db"; class = "c"; $(at db) } );
END
    start
    echo rows >mnt/db/file
    edit_config "s|size = |$(key a) &|"
    exits 0 reload
    says "stay in the clear until \`berthctl move\`"
    reports "its volume stays in the clear"
    is claim db .encrypted false
    holds mnt/db/file rows
    exits 1 berthctl rekey db --old a.key
    says "it is not encrypted"
}

@test "a claim that asks for encryption takes no volume in the clear" {
    config <<END
volumes = ( $(image v "" 16MiB) );
claims = ( { name = "db"; volume = "v"; $(key a) } );
END
    launch
    eventually reports "volume \"v\" is not encrypted with key_file \"$T/a.key\""
}

@test "check names what is wrong with encryption, selinux_context and idmap" {
    config <<END
volumes = ( $(folder a "$(key a)"), $(image b 'encryption = true;'), $(image c 'encryption = { };'),
    $(image d 'encryption = { keyfile = "/k"; };'), $(image e 'encryption = { key_file = "k"; };'),
    $(image f 'selinux_context = "u:r:t\",rw";'), $(folder g 'selinux_context = "u:r:t:s0";'),
    $(image h 'selinux_context = "u:r:t:s0"; mount_options = [ "context=u:r:t:s1" ];'),
    $(image raw 'mode = "block";') );
workloads = ( $(workload i 'volume = "b"; idmap = "0:100000";'),
    $(workload j 'volume = "b"; idmap = "0:100000:0";'),
    $(workload k 'volume = "b"; idmap = "0:4294967290:10";') );
END
    exits 2 berthctl check --config etc/berth.conf "${DRIVER_OPTIONS[@]}"
    says 'host-path gives no device, which encryption needs' 'encryption must be a group' \
        'encryption needs a key' 'did you mean "key_file"' 'key_file must be a path that starts with /' \
        'must be USER:ROLE:TYPE:LEVEL' 'host-path mounts none' 'has both selinux_context' \
        'idmap must be three numbers' 'idmap maps no id' 'idmap goes past the highest id'
}

@test "a kill at each write of the first header leaves a volume that its key opens" {
    intercept
    config <<<"volumes = ( $(image v "$(key a) $(at v)" 16MiB) );"
    for ((write = 1; ; write++)); do
        echo format "$write" >kill-at
        spawn
        eventually has_header_or_died
        has_exited "$DAEMON" || break
        eventually has_exited "$DAEMON"
        wait "$DAEMON" || true
        launch
        has_header
        opens v.img a
        reboot_machine
        rm -r v.img state
    done
    ((write > 6))
}

# bats test_tags=long
@test "rekey leaves one key, and a kill at each of its writes leaves one of the two" {
    intercept
    config <<<"volumes = ( $(image v "$(key a) $(at v)" 16MiB) );"
    launch
    has_header
    berthctl snapshot v --name first
    edit_config s/a.key/b.key/
    exits 0 berthctl reload
    says "berthctl rekey v --old $T/a.key"
    make_key c
    exits 1 berthctl rekey v --old c.key
    says "the key in $T/c.key does not open it" "its keys are as they were"
    exits 1 berthctl rekey v
    opens v.img a

    old=a new=b
    for ((write = 1; ; write++)); do
        echo rekey "$write" >kill-at
        ! berthctl rekey v --old "$old.key" --timeout 20s || break
        eventually has_exited "$DAEMON"
        wait "$DAEMON" || true
        opens v.img "$old" || opens v.img "$new"
        launch
        exits 0 berthctl rekey v --old "$old.key"
        says "v@first"
        opens v.img "$new"
        equal "$(slots v.img)" pbkdf2
        mv "$new.key" "$old.key"
        make_key "$new"
    done
    ((write > 8))
    opens v.img b
    not opens v.img a

    berthctl snapshot v --name second
    equal "$(berthctl rekey v --old a.key --json | jq -c .snapshots)" '["v@first"]'
}

@test "restore changes nothing unless the configured key, or --old, opens the snapshot" {
    intercept
    config <<<"volumes = ( $(image v "$(key a) $(at v)" 16MiB) );"
    launch
    has_header
    berthctl stop v
    berthctl snapshot v --name first
    edit_config s/a.key/b.key/
    berthctl reload
    berthctl rekey v --old a.key
    before=$(cksum <v.img)
    exits 1 berthctl restore v@first
    says "the key in $T/b.key does not open it" "--old FILE"
    equal "$(cksum <v.img)" "$before"
    equal "$(berthctl get snapshots --json | jq -c 'map([.name, .encrypted])')" '[["v@first",true]]'

    berthctl restore v@first --old a.key
    opens v.img b
    not opens v.img a
}
