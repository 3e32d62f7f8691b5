#!/bin/bash
# SPDX-License-Identifier: MIT
# usage: systemd-cases.sh FUNCTION
# The guest's side of deb.bats: prepare runs before systemd, cases once the boot is done, and the
# two down_before functions during the shutdown. The cases build on each other.

source "${BASH_SOURCE[0]%/*}/../system/harness.bash"
source "${BASH_SOURCE[0]%/*}/../guest/servers.sh"

grep -qw guest_init=systemd /proc/cmdline || exit 1 # never on a real machine
SELF=${BASH_SOURCE[0]}
VOLUMES=(/srv/db /srv/share /srv/disk /srv/listed)

# unit NAME: from standard input.
unit() {
    install -D -m 644 /dev/stdin "/etc/systemd/system/$1"
}

prepare() {
    # Under emulation dpkg takes long to read every package's list of files, and to index manuals.
    install -D /var/lib/dpkg/status /run/dpkg/status
    install -D /var/lib/dpkg/info/format /run/dpkg/info/format
    mkdir /run/dpkg/updates
    mount --bind /run/dpkg /var/lib/dpkg
    dpkg_quietly -i /out/berth{,-nfs,-iscsi}.deb
    mkdir -p /srv/source /etc/berth/secrets
    echo "$CHAP_SECRET" >/etc/berth/secrets/san
    echo "InitiatorName=iqn.2026-01.test:guest" >/etc/iscsi/initiatorname.iscsi
    cat >/etc/berth/conf.d/test.conf <<END
claims = ( { name = "db"; size = "32MiB"; at = "/srv/db"; }, { name = "listed"; size = "32MiB"; } );
volumes = (
  { name = "share"; type = "nfs"; params = { server = "127.0.0.1"; export = "/srv/nfs/v"; };
    mount_options = [ "vers=3", "nolock" ]; access = "many-nodes"; },
  { name = "disk"; type = "iscsi";
    params = { portals = [ "127.0.0.1" ]; iqn = "$TARGET_IQN"; lun = 1;
               chap_user = "$CHAP_USER"; chap_secret_file = "/etc/berth/secrets/san"; }; } );
workloads = ( { name = "my-shop"; mounts = ( { name = "a"; volume = "share"; at = "/srv/share"; },
                                             { name = "b"; volume = "disk"; at = "/srv/disk"; } ); } );
END
    printf '%s\n' 'listed /srv/listed berth _netdev 0 0' 'share /srv/listed-share berth _netdev 0 0' \
        >/etc/fstab
    prepare_units
}

prepare_units() {
    unit shop.service <<END
[Unit]
Requires=berth-workload@claim:db.service berth-workload@my-shop.service
After=berth-workload@claim:db.service berth-workload@my-shop.service
[Service]
ExecStartPre=sh -c 'mountpoint /srv/db && mountpoint /srv/share && mountpoint /srv/disk'
ExecStart=sh -c 'exec sleep infinity 4>>/srv/db/open 5>>/srv/share/open 6>>/srv/disk/open'
ExecStop=sh -c 'sleep 2; echo farewell >/srv/share/last; echo farewell >/srv/disk/last'
END
    # It stands for the network: the servers come with it, and are gone when it stops.
    unit servers.service <<END
[Unit]
Wants=network.target
Before=network.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=bash $SELF serve
ExecStop=-bash $SELF down_before_network
ExecStop=ip link set lo down
StandardOutput=append:/out/servers.log
END
    unit iscsid.service.d/test.conf <<END
[Service]
ExecStop=bash $SELF down_before_iscsid
StandardOutput=append:/out/iscsid.log
END
    unit guest-script.service.d/test.conf <<END
[Unit]
Wants=multi-user.target remote-fs.target shop.service servers.service iscsid.service
After=multi-user.target remote-fs.target shop.service
[Service]
# Its end must not power the guest off before the shutdown has run.
KillSignal=SIGKILL
END
    # What only costs time.
    rm /lib/systemd/system/{multi-user,timers}.target.wants/*
    find /lib/systemd/system-generators ! -type d ! -name systemd-fstab-generator -delete
}

serve() {
    start_nfs_server
    start_iscsi_target
    modprobe -a loop fuse crc32c_generic iscsi_tcp sd_mod
}

dpkg_quietly() {
    dpkg "$@" 2> >(sed -E '/files list file for package|not empty so not removed/d' >&2)
}

main_pid() {
    systemctl show --value -p MainPID "$1"
}

# All that must not change: mounts with their ids, and the processes that use or serve them.
snapshot() {
    grep -E ' /(srv|run/berth)/' /proc/self/mountinfo
    main_pid shop
    pgrep -x bindfs
}

# undisturbed_by COMMAND...: it replaces berthd, and nothing else.
undisturbed_by() {
    local before daemon folder files=() fd

    before=$(snapshot)
    daemon=$(main_pid berthd)
    for folder in "${VOLUMES[@]}" /srv/mirror; do
        exec {fd}>"$folder/held"
        files+=("$fd")
        echo -n before >&"$fd"
    done
    "$@"
    berthctl wait
    systemctl --quiet is-active berthd
    [[ $(main_pid berthd) != "$daemon" ]]
    equal "$(snapshot)" "$before"
    for fd in "${files[@]}"; do
        echo " and after" >&"$fd"
        exec {fd}>&-
    done
    for folder in "${VOLUMES[@]}" /srv/source; do
        holds "$folder/held" "before and after"
    done
}

services_find_their_volumes() {
    equal "$(systemctl show --value -p ActiveState shop berthd berth-shutdown | xargs)" \
        "active active active"
    equal "$(stat -f -c %T /srv/{db,share,disk}/open | xargs)" "ext2/ext3 nfs ext2/ext3"
    contains "$(systemctl show --value -p After berth-shutdown)" blk-availability.service
    not grep -i 'ordering cycle' <(journalctl -b _PID=1)
}

fstab_is_mounted() {
    equal "$(systemctl show --value -p ActiveState /srv/listed /srv/listed-share | xargs)" "active active"
    [[ -f /srv/listed-share/open ]]
    contains "$(findmnt -no SOURCE /srv/listed)" /dev/loop
}

unknown_workload_holds_back() {
    not systemd-run --property={Requires,After}=berth-workload@absent.service touch /run/started
    [[ ! -e /run/started ]]
    contains "$(journalctl -b -u berth-workload@absent.service)" 'workload "absent"'
}

unit_ends_with_its_workload() {
    local unit=berth-workload@volume:brief.service

    echo 'volumes = ( { name = "brief"; type = "host-path"; at = "/srv/brief";
                        params = { path = "/srv/source"; }; } );' | berthctl apply -f -
    systemctl start "$unit"
    systemctl --quiet is-active "$unit"
    berthctl delete volume brief --wait
    eventually not systemctl --quiet is-active "$unit"
    not systemd-run --property={Requires,After}="$unit" touch /run/started
    [[ ! -e /run/started ]]
}

vendor_driver_loads() {
    dpkg_quietly -i /out/vendor.deb
    is driver fuse .state ready
}

reloads() {
    local daemon

    daemon=$(main_pid berthd)
    echo 'volumes = 1;' >/etc/berth/conf.d/mirror.conf
    not systemctl reload berthd
    echo 'volumes = ( { name = "mirror"; type = "fuse"; at = "/srv/mirror";
                        params = { source = "/srv/source"; }; } );' >/etc/berth/conf.d/mirror.conf
    systemctl reload berthd
    berthctl wait volume:mirror
    equal "$(main_pid berthd)" "$daemon"
}

restart_disturbs_nothing() {
    undisturbed_by systemctl restart berthd berth-shutdown
}

stall_berthd() {
    local daemon

    unit berthd.service.d/watchdog.conf <<<$'[Service]\nWatchdogSec=5\nRestartSec=0\nLimitCORE=0'
    systemctl daemon-reload
    systemctl restart berthd
    daemon=$(main_pid berthd)
    kill -STOP "$daemon"
    eventually has_exited "$daemon"
    rm /etc/systemd/system/berthd.service.d/watchdog.conf
    berthctl wait
    contains "$(journalctl -b -u berthd)" "Watchdog timeout"
}

watchdog_restarts() {
    undisturbed_by stall_berthd
}

reinstall_disturbs_nothing() {
    undisturbed_by dpkg_quietly -i /out/berth{,-nfs,-iscsi}.deb
}

purge_and_install() {
    dpkg_quietly --purge vendor berth{-nfs,-iscsi,}
    not pgrep -x berthd
    [[ ! -e /usr/sbin/berthd && ! -e /etc/berth/berth.conf && -f /etc/berth/conf.d/test.conf ]]
    holds /srv/db/rows precious
    compgen -G '/var/lib/berth/pools/loop-block/*-db.img'
    dpkg_quietly -i /out/berth{,-nfs,-iscsi}.deb /out/vendor.deb
}

purge_keeps_data() {
    echo precious >/srv/db/rows
    undisturbed_by purge_and_install
    holds /srv/db/rows precious
    systemctl --quiet is-enabled berthd
}

down_before_iscsid() {
    is_empty /sys/class/iscsi_session
    not grep needs_recovery <(dumpe2fs -h /run/luns/1)
    equal "$(debugfs -R 'cat last' /run/luns/1)" farewell
    echo "passed: down_before_iscsid"
}

down_before_network() {
    not grep -E ' - nfs4? | /srv/disk ' /proc/self/mountinfo
    holds /srv/nfs/v/last farewell
    echo "passed: down_before_network"
}

cases() {
    local name

    set +e
    trap - ERR
    echo "booted at $(cut -d ' ' -f 1 /proc/uptime) s"
    for name in services_find_their_volumes fstab_is_mounted unknown_workload_holds_back \
        unit_ends_with_its_workload vendor_driver_loads reloads restart_disturbs_nothing \
        watchdog_restarts reinstall_disturbs_nothing purge_keeps_data; do
        (
            strictly
            "$name"
            echo "passed: $name"
        )
        echo "$name ended at $SECONDS s"
    done
    journalctl -b -o short-monotonic >/out/journal
    echo 0 >/out/status
    systemctl start poweroff.target --job-mode=replace-irreversibly --no-block
    sleep infinity
}

strictly() {
    set -eE
    trap 'echo "failed: line $LINENO: $BASH_COMMAND" >&2' ERR
}

strictly
"$1"
