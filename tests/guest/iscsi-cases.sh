# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of iscsi.bats: the kernel's own target, on the loopback.

source "${BASH_SOURCE[0]%/*}/iscsi.sh"

MUTUAL_SECRET='made-up-secret #2 = "x'
export BERTH_DEBUG=1

# lun NAME NUMBER [KEYS [PARAMS]]: a volume at $T/mnt/NAME. PORTALS, IQN and SECRET override.
lun() {
    echo "{ name = \"$1\"; type = \"iscsi\"; at = \"$T/mnt/$1\"; ${3:-} params = {" \
        "portals = [ ${PORTALS:-\"127.0.0.1\"} ]; iqn = \"${IQN:-$TARGET_IQN}\"; lun = $2;" \
        "chap_user = \"$CHAP_USER\"; chap_secret_file = \"${SECRET:-/run/secret}\"; ${4:-} }; }"
}

volumes() {
    local IFS=,

    config <<<"volumes = ( $* );"
}

release_all() {
    volumes
    reload
    all_gone
}

# add_lun NUMBER: a blank one of 16 MiB, backed by /run/luns/NUMBER.
add_lun() {
    truncate -s 16M "/run/luns/$1"
    mkdir "$STORES/lun$1" "$GROUP/lun/lun_$1"
    echo "fd_dev_name=/run/luns/$1,fd_dev_size=$((16 * MiB))" >"$STORES/lun$1/control"
    echo "0000000$1-aaaa" >"$STORES/lun$1/wwn/vpd_unit_serial"
    echo 1 >"$STORES/lun$1/enable"
    ln -s "$STORES/lun$1" "$GROUP/lun/lun_$1/store"
}

# grow_lun NUMBER MEBIBYTES
grow_lun() {
    truncate -s "$2M" "/run/luns/$1"
    echo "fd_dev_size=$(($2 * MiB))" >"$STORES/lun$1/control"
}

admin() {
    iscsiadm -m node -T "$TARGET_IQN" -p 127.0.0.1:3260,1 "$@"
}

# keeps_secret SECRET: it is in nothing that Berth says or stores, nor in any argument list so far.
keeps_secret() {
    {
        berthctl status --json || true # it fails while a volume does
        berthctl get volumes --json
        berthctl events --json
        berthctl describe volume a
    } >replies
    grep -q "$TARGET_IQN" replies
    grep -q 'iscsiadm exited' log
    # Before grep adds its own. What the probe reads after a list's final NULL is no argument.
    awk '/ started: / { ended = 0 } !ended { ended = sub(/=\(fault\).*/, ""); print }' \
        /run/arguments >arguments
    grep -q -- --login arguments
    exits 1 grep -rlF -D skip "$1" replies log state arguments
}

# Has the kernel note the arguments of every program that starts from now on.
trace_arguments() {
    local tracing=/sys/kernel/tracing fields='' i

    for i in {0..15}; do
        fields+=" +0(+$((i * 8))(+104(%di))):ustring"
    done
    mount -t tracefs tracing "$tracing"
    echo "p:started __x64_sys_execve$fields" >"$tracing/kprobe_events"
    echo 1 >"$tracing/events/kprobes/started/enable"
    ln -s "$tracing/trace" /run/arguments
}

# ---- Cases

bad_params() {
    local plain

    plain=$(lun a 1)
    volumes "$plain" "$(PORTALS='"127.0.0.2"' IQN=${TARGET_IQN^^} lun b 1)"
    exits 2 berthd "${DAEMON_OPTIONS[@]}" --once
    says '"a"' '"b"' same
    volumes "$(PORTALS='"127.0.0.1:0"' lun a 1)" "$(lun b 2 '' 'min_paths = 2;')" \
        "$(IQN=../up lun c 3)" "$(lun d 4 '' 'mutual_chap_user = "t";')"
    exits 2 berthd "${DAEMON_OPTIONS[@]}" --once
    says 'is not HOST' 'min_paths must be' "not a target's name" 'needs mutual_chap_secret_file'
}

no_iscsid() {
    volumes "$(lun a 1)"
    launch
    eventually reports "iscsid is not running"
    release_all
}

data_and_growth() {
    volumes "$(lun a 1)"
    start
    disks 1
    echo text >mnt/a/file
    grow_lun 1 128
    volumes "$(lun a 1 'size = "128MiB";')"
    reload
    (($(capacity mnt/a) > 100 * MiB))
    release_all
    on_server 1 file text
    volumes "$(lun a 1 'read_only = true;')"
    reload
    holds mnt/a/file text
    refuses_writes mnt/a
    holds /sys/block/sda/ro 1
    release_all
}

two_luns() {
    local session

    volumes "$(lun a 1)" "$(lun b 2)"
    start
    sessions 1
    disks 2
    session=$(echo /sys/class/iscsi_session/*)
    crash
    volumes "$(lun b 2)"
    start
    disks 1
    stop
    start
    equal "$(echo /sys/class/iscsi_session/*)" "$session"
    dd of=mnt/b/file conv=fsync status=none <<<text
    release_all
    on_server 2 file text
}

block_mode_and_another_disk() {
    add_lun 3
    add_lun 4
    volumes "$(PORTALS='"[::1]:3262"' lun a 3 'mode = "block";')"
    start
    [[ -b mnt/a ]]
    echo text >mnt/a
    release_all
    equal "$(head -c 4 /run/luns/3)" text
    volumes "$(lun a 3 'mode = "block"; read_only = true;')"
    reload
    equal "$(head -c 4 mnt/a)" text
    exits 1 dd of=mnt/a conv=fsync status=none <<<more
    says "not permitted"
    release_all
    rm "$GROUP"/lun/lun_{3,4}/store
    ln -s "$STORES/lun4" "$GROUP/lun/lun_3/store"
    volumes "$(lun a 3)"
    berthctl reload
    eventually reports "LUN 3 is another disk" "berthctl forget a"
    release_all
    cmp -n $((16 * MiB)) /run/luns/4 /dev/zero
}

named_errors() {
    # The absent target's login runs until this time is up.
    cp /etc/iscsi/iscsid.conf .
    echo 'node.conn[0].timeo.login_timeout = 4' >>iscsid.conf
    mount --bind iscsid.conf /etc/iscsi/iscsid.conf
    volumes "$(PORTALS='"127.0.0.1:3269"' lun a 1)" "$(lun b 9)" \
        "$(IQN=iqn.2026-01.test:absent lun c 1)" "$(PORTALS='"nowhere.invalid"' lun d 2)"
    launch
    eventually reports "unreachable: Connection refused" "no such LUN" "no such target" "no such host"
    release_all
    umount --lazy /etc/iscsi/iscsid.conf
}

lost_target() {
    mkdir "$GROUP/np/0.0.0.0:3263"
    iscsiadm -m iface -I storage -o new
    volumes "$(PORTALS='"127.0.0.1:3263"' lun a 1 'mode = "block";' 'iface = "storage";')"
    start
    holds /sys/class/iscsi_session/*/ifacename storage
    lose_portal 3263
    eventually is volume a .health unreachable
    release_all
    iscsiadm -m iface -I storage -o delete
}

secrets() {
    local mutual="mutual_chap_user = \"target\"; mutual_chap_secret_file = \"$T/mutual\";"

    trace_arguments
    printf target >"$GROUP/auth/userid_mutual"
    printf %s "$MUTUAL_SECRET" >"$GROUP/auth/password_mutual"
    (umask 077 && echo made-up-secret-3 >secret && echo made-up-secret-4 >mutual)
    volumes "$(SECRET=$T/secret PORTALS='"localhost"' lun a 1 '' "$mutual")"
    launch
    eventually reports "wrong CHAP user or secret"
    eventually all_gone
    echo "$CHAP_SECRET" >secret
    berthctl retry
    eventually reports "wrong mutual CHAP user or secret"
    echo "$MUTUAL_SECRET" >mutual
    berthctl retry
    settle
    holds /sys/class/iscsi_session/*/username_in target
    equal "$(stat -c %a "$NODES"/*/*/default)" 600
    keeps_secret made-up-secret
    echo 0 >/sys/kernel/tracing/events/kprobes/started/enable
    release_all
    printf NULL >"$GROUP/auth/userid_mutual"
    printf NULL >"$GROUP/auth/password_mutual"
}

others_are_left_alone() {
    local record=$NODES/$TARGET_IQN/127.0.0.1,3260,1/default

    admin -o new
    cp "$record" before
    volumes "$(lun a 1)"
    start
    volumes
    reload
    sessions 0
    cmp before "$record"
    printf 'node.session.%s\n' 'auth.authmethod = CHAP' "auth.username = $CHAP_USER" \
        "auth.password = $CHAP_SECRET" 'scan = manual' >>"$record"
    admin --login
    volumes "$(lun a 1)"
    reload
    mounted mnt/a
    volumes
    reload
    sessions 1
    disks 0
    admin --logout
    admin -o delete
}

stale_records_are_ignored() {
    local stale=$UNREAD_NODES/$TARGET_IQN/127.0.0.1,3260,1/default

    install -D /dev/stdin "$stale" <<<"node.name = $TARGET_IQN"
    volumes "$(lun a 1 'mode = "block";')"
    start
    sessions 1
    release_all
    holds "$stale" "node.name = $TARGET_IQN"
    rm -r "$UNREAD_NODES"
}

# This iscsiadm behaves as 2.1.10 does, and never returns from a login that succeeds.
unanswered_login() {
    cat >bin/iscsiadm <<END
#!/bin/sh
[ "\$1" != --version ] || exec echo iscsiadm version 2.1.10
$(command -v iscsiadm) "\$@" || exit
case "\$*" in *--login) exec sleep 600 ;; esac
END
    chmod +x bin/iscsiadm
    volumes "$(lun a 1 'mode = "block";')"
    start
    sessions 1
    not grep "did not finish in time" log
    release_all
}

# An admin mounts a second LUN through Berth's session.
others_mounts_are_safe() {
    add_lun 6
    mkfs.ext4 -q /run/luns/6
    volumes "$(lun a 1 'mode = "block";')"
    start
    echo '- - 6' | tee /sys/class/iscsi_host/*/device/scsi_host/*/scan
    mkdir theirs
    eventually mount /dev/sdb theirs
    volumes "$(lun b 6)"
    berthctl reload
    eventually reports "in use elsewhere"
    eventually disks 1
    sessions 1
    dd of=theirs/file conv=fsync status=none <<<text
    umount theirs
    berthctl retry
    settle
    holds mnt/b/file text
    release_all
}

conformance() {
    add_lun 5
    echo "volumes = ( $(lun a 5) );" >test.conf
    exits 0 env -u BERTH_DEBUG berthctl driver test "$(driver_file iscsi)" -f test.conf
    says "ok    fence"
    all_gone
    contains "$(<"$STORES/lun5/pr/res_holder")" "No SPC-3 Reservation holder"
}

manual_example() {
    echo "127.0.0.1 san.example" >>/etc/hosts
    install -D -m 600 /run/secret /etc/berth/secrets/san
    example iscsi | sed "s/iqn.2026-01.example:t1/$TARGET_IQN/; s/web1/$CHAP_USER/" | config
    start
    holds /srv/san0/file text
    echo 1 >/sys/block/sda/device/delete
    eventually is volume san0 .health missing
    release_all
}

two_paths() {
    local PORTALS='"127.0.0.1", "127.0.0.1:3261"'

    start_multipath ''
    volumes "$(lun a 2 '' 'min_paths = 2;')"
    launch
    eventually reports "1 of 2 paths work, and min_paths is 2" "127.0.0.1:3261: unreachable"
    mkdir "$GROUP/np/0.0.0.0:3261"
    berthctl retry
    settle
    count 2 '/sys/block/dm-0/slaves/*'
    equal "$(stat -c %Hd:%Ld mnt/a)" "$(</sys/block/dm-0/dev)"
    grow_lun 2 128
    volumes "$(lun a 2 'size = "128MiB";' 'min_paths = 2;')"
    reload
    (($(capacity mnt/a) > 100 * MiB))
    lose_portal 3260
    dd of=mnt/a/after bs=4k count=64 if=/dev/zero oflag=sync status=none
    dd of=mnt/a/after conv=fsync status=none <<<more
    eventually is volume a .health degraded
    release_all
    on_server 2 after more
    volumes "$(lun a 2)"
    reload
    count 1 '/sys/block/dm-0/slaves/*'
    holds mnt/a/after more
    release_all
}

sed -i "s/^hosts:.*/hosts: files/" /etc/nsswitch.conf
modprobe -a loop ext4 crc32c_generic
(umask 077 && echo "$CHAP_SECRET" >/run/secret)
start_iscsi_target
mkdir "$GROUP/np/[::1]:3262"
run_cases bad_params no_iscsid # before iscsid starts
start_iscsi_initiator berth
run_cases data_and_growth manual_example two_luns block_mode_and_another_disk named_errors \
    lost_target secrets others_are_left_alone stale_records_are_ignored unanswered_login \
    others_mounts_are_safe conformance two_paths
