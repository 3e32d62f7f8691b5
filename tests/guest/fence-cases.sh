# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of fence.bats. The nodes a and b are two initiators, each with a state folder.

source "${BASH_SOURCE[0]%/*}/iscsi.sh"

CALL=${BERTH_BUILD:-$TOP/build/strict}/tests/guest/call
declare -A DEVICE IFACE=([a]=a [b]=default) PORTALS=([a]='"127.0.0.1"' [b]='"127.0.0.1"')

# call NODE GRANT CALL...: after an open, the node's device is in DEVICE.
call() {
    local volume facts device

    printf -v volume '{ "name": "v", "type": "iscsi", "params": %s }' \
        "{ \"portals\": [ ${PORTALS[$1]} ], \"iqn\": \"$TARGET_IQN\", \"lun\": 1, \"iface\": \"${IFACE[$1]}\" }"
    facts="{ \"berth.grant\": $2"
    [[ -z ${DEVICE[$1]:-} || $3 == close ]] || facts+=", \"berth.device\": \"${DEVICE[$1]}\""
    [[ -d $T/$1 ]] || mkdir "$T/$1"
    device=$("$CALL" "$(driver_file iscsi)" "$T/$1" "$volume" "$facts }" "${@:3}") || return
    DEVICE[$1]=${device:-${DEVICE[$1]:-}}
    [[ ${!#} != close ]] || DEVICE[$1]=
}

# writes DEVICE TEXT
writes() {
    dd of="$1" bs=4k conv=sync oflag=direct status=none <<<"$2"
    equal "$(head -n 1 /run/luns/1)" "$2"
}

is_shut_out() {
    exits 1 dd of="$1" bs=4k conv=sync oflag=direct status=none <<<late
    says "Invalid exchange"
}

# persist DEVICE OPTION...
persist() {
    sg_turs "$1" >/dev/null 2>&1 || true # takes a unit attention, at which sg_persist gives up
    sg_persist --no-inquiry --out "${@:2}" "$1"
}

admin() {
    iscsiadm -m node -T "$TARGET_IQN" -p 127.0.0.1:3263,1 "$@"
}

# Closes both nodes, and gives the next case a target without reservations.
finish() {
    call a 1 close
    call b 1 close
    all_gone
    stop_named
    rm -f /etc/target/pr/* /run/luns/1
    serve_named a b
}

# ---- Cases

later_grant_wins() {
    call a 5 open fence fence
    writes "${DEVICE[a]}" first
    call b 7 open fence fence
    registered 7
    is_shut_out "${DEVICE[a]}"
    writes "${DEVICE[b]}" second

    exits 1 call a 5 open fence
    says "fence: denied: a later holder has LUN 1: its grant is 7"
    exits 1 call a 8 fence
    says denied "was shut out of LUN 1 while it had it open"
    registered 7
    is_shut_out "${DEVICE[a]}"

    call b 9 fence # a new grant for a holder that has lost nothing
    registered 9
    writes "${DEVICE[b]}" third
    call b 9 close
    is_shut_out "${DEVICE[a]}"
    call b 9 open fence
    registered 9
    writes "${DEVICE[b]}" fourth

    call a 10 close open fence
    registered 10
    writes "${DEVICE[a]}" fifth
    is_shut_out "${DEVICE[b]}"
    finish
}

races() {
    local grant

    call b 2 open fence
    call a 1 open
    # As if a had looked before b came, and registered after.
    persist "${DEVICE[a]}" --register-ignore --param-sark=0xbe27000000000001 --param-aptpl
    exits 1 call a 1 fence
    registered 2
    is_shut_out "${DEVICE[a]}"

    for grant in 3 5 7; do
        call a "$grant" close open
        call b $((grant + 1)) close open
        call a "$grant" fence 2>refusal &
        call b $((grant + 1)) fence
        wait $! || contains "$(<refusal)" "a later holder"
        registered $((grant + 1))
        is_shut_out "${DEVICE[a]}"
        writes "${DEVICE[b]}" "$grant"
    done
    finish
}

refusals() {
    call a 5 open
    call b 5 open
    persist "${DEVICE[b]}" --register --param-sark=0x77
    persist "${DEVICE[b]}" --reserve --param-rk=0x77 --prout-type=5
    exits 1 call a 5 fence
    says denied "something other than Berth" 0x77
    registered
    writes "${DEVICE[b]}" theirs
    persist "${DEVICE[b]}" --clear --param-rk=0x77

    echo 0 >"$STORES/lun1/attrib/emulate_pr"
    exits 1 call a 5 fence
    says "unsupported" "the target has no persistent reservations"
    exits 1 call a $((1 << 48)) fence
    says "does not fit"

    rm "$GROUP/acls/iqn.2026-01.test:a/lun_1/lun"
    exits 1 call a 5 fence
    says uncertain "sense 5/25/00"
    finish
}

# The commands are the manual page's.
leaving_the_cluster() {
    local volume

    volume="{ name = \"v\"; type = \"iscsi\"; $(at v)
        params = { portals = [ \"127.0.0.1\" ]; iqn = \"$TARGET_IQN\"; lun = 1; };"
    call a 5 open fence close
    config <<<"volumes = ( $volume } );"
    launch
    eventually reports "a Berth cluster has reserved LUN 1" "berth-iscsi(7)"
    config <<<"volumes = ( $volume mode = \"block\"; read_only = true; } );"
    reload
    sed -n '/^sg_/s|/dev/sdX|/dev/sda|p' "$TOP/drivers/iscsi/berth-iscsi.7.scd" | bash -e
    config <<<"volumes = ( $volume } );"
    reload
    berthctl remount v
    settle
    dd of=mnt/v/file conv=fsync status=none <<<text
    config </dev/null
    reload
    on_server 1 file text
    finish
}

are_connected() {
    not grep -v LOGGED_IN /sys/class/iscsi_session/*/state &&
        not grep -v running /sys/block/sd*/device/state
}

target_restart() {
    call a 5 open fence
    call b 7 open fence
    stop_named
    serve_named a b
    registered 7
    eventually are_connected
    is_shut_out "${DEVICE[a]}"
    writes "${DEVICE[b]}" after
    call b 7 open fence
    exits 1 call a 5 fence
    says "a later holder"
    finish
}

two_paths() {
    PORTALS[b]='"127.0.0.1", "127.0.0.1:3261", "127.0.0.1:3262"'
    mkdir "$GROUP/np/0.0.0.0:3261"
    call a 5 open fence
    start_multipath $'blacklist {\ndevnode "^sda$"\n}' # as if a were another machine
    call b 7 open
    equal "${DEVICE[b]}" /dev/dm-0
    holds /sys/block/dm-0/queue/write_cache "write through"
    echo 1 >"$STORES/lun1/attrib/emulate_write_cache" # as if only a registered path were told
    call b 7 fence
    holds /sys/block/dm-0/queue/write_cache "write back"
    registered 7 7
    is_shut_out "${DEVICE[a]}"
    writes /dev/sdb one
    writes /dev/sdc two

    # The path that has the reservation goes and comes back, and a third portal comes up.
    lose_portal 3260
    writes /dev/dm-0 three
    mkdir "$GROUP"/np/0.0.0.0:{3260,3262}
    eventually are_connected
    writes /dev/sdb four
    call b 7 open fence
    disks 3
    registered 7 7

    call a 8 close open fence
    registered 8
    is_shut_out /dev/sdb
    is_shut_out /dev/sdc
    is_shut_out /dev/dm-0

    # A path that is lost between open and fence is left out.
    call b 9 close open
    disks 4
    lose_portal 3262
    call b 9 fence
    disks 3
    registered 9 9
    writes /dev/dm-0 five

    # An admin logs in at a portal that the volume does not name.
    mkdir "$GROUP/np/0.0.0.0:3263"
    admin -o new
    admin --login
    eventually count 3 '/sys/block/dm-0/slaves/*'
    exits 0 call b 9 health
    says "the multipath map has gained /dev/sdd"
    cp -r b b.kept
    rm -r b/drivers # as if it had not fenced yet
    exits 1 call b 9 fence
    says "also has /dev/sdd"
    cp -r b.kept/drivers b
    admin --logout
    admin -o delete
    finish
}

modprobe -a loop ext4 crc32c_generic
serve_named a b
start_iscsi_initiator b
mkdir -p /etc/iscsi/ifaces
printf 'iface.%s\n' 'iscsi_ifacename = a' 'transport_name = tcp' \
    'initiatorname = iqn.2026-01.test:a' >/etc/iscsi/ifaces/a
run_cases later_grant_wins races refusals leaving_the_cluster target_restart two_paths
