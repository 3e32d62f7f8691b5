# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the cases with an iSCSI target share.

source "${BASH_SOURCE[0]%/*}/cases.sh"
source "${BASH_SOURCE[0]%/*}/servers.sh"

GROUP=/sys/kernel/config/target/iscsi/$TARGET_IQN/tpgt_1
STORES=/sys/kernel/config/target/core/fileio_0

# The folder of node records that open-iscsi reads, and the one that other builds of it do.
if grep -qF /var/lib/iscsi/nodes "$(command -v iscsiadm)"; then
    NODES=/var/lib/iscsi/nodes UNREAD_NODES=/etc/iscsi/nodes
else
    NODES=/etc/iscsi/nodes UNREAD_NODES=/var/lib/iscsi/nodes
fi
export UNREAD_NODES

# count N PATTERN
count() {
    local found

    mapfile -t found < <(compgen -G "$2" || true)
    equal "${#found[@]} of $2" "$1 of $2"
}

sessions() {
    count "$1" '/sys/class/iscsi_session/*'
}

disks() {
    count "$1" '/sys/block/sd*'
}

all_gone() {
    sessions 0 && disks 0 && count 0 '/sys/block/dm-*' && count 0 "$NODES/*"
}

# lose_portal PORT: closing a portal leaves its connections, so those are cut too.
lose_portal() {
    rmdir "$GROUP/np/0.0.0.0:$1"
    ss -K dst "127.0.0.1:$1"
    eventually grep -qx 'FAILED\|FREE' /sys/class/iscsi_session/*/state
}

# on_server LUN FILE TEXT
on_server() {
    equal "$(debugfs -R "cat $2" "/run/luns/$1" 2>/dev/null)" "$3"
}

# start_multipath CONFIGURATION: until the case ends. udev slows all that runs meanwhile.
start_multipath() {
    modprobe -a dm_multipath dm_service_time scsi_dh_alua
    printf '%s\n' 'overrides {' 'fast_io_fail_tmo 1' '}' "$1" >/etc/multipath.conf
    background /lib/systemd/systemd-udevd
    eventually udevadm control --ping
    background multipathd -d -s
}

# admit NAME: an initiator that the target knows by name, and that needs no secret.
admit() {
    local rule=$GROUP/acls/iqn.2026-01.test:$1

    mkdir -p "$rule/lun_1"
    ln -s "$GROUP/lun/lun_1" "$rule/lun_1/lun"
}

# serve_named NAME...: a target with LUN 1 for those initiators. As the target's own tools do at
# start, it first loads the reservations that the kernel has saved.
serve_named() {
    local saved=/etc/target/pr/aptpl_00000001-aaaa name registration

    mkdir -p /etc/target/pr /run/luns # the first must be there before the modules load
    modprobe -a configfs target_core_file iscsi_target_mod
    mountpoint -q /sys/kernel/config || mount -t configfs config /sys/kernel/config
    truncate -s 32M /run/luns/1
    mkdir -p "$STORES/lun1" "$GROUP/lun/lun_1"
    echo "fd_dev_name=/run/luns/1,fd_dev_size=$((32 * MiB))" >"$STORES/lun1/control"
    echo 00000001-aaaa >"$STORES/lun1/wwn/vpd_unit_serial"
    echo 1 >"$STORES/lun1/enable"
    [[ ! -f $saved ]] || while read -r registration; do
        echo -n "$registration" >"$STORES/lun1/pr/res_aptpl_metadata"
    done < <(awk '/=/ { line = line $0 "," } /^PR_REG_END/ { print line; line = "" }' "$saved")
    ln -s "$STORES/lun1" "$GROUP/lun/lun_1/store"
    for name; do
        admit "$name"
    done
    echo 0 >"$GROUP/attrib/authentication"
    echo 1 >"$GROUP/enable"
    mkdir "$GROUP/np/0.0.0.0:3260"
}

# Leaves the kernel nothing of serve_named's target.
stop_named() {
    echo 0 >"$GROUP/enable"
    rm "$GROUP"/acls/*/lun_1/lun "$GROUP/lun/lun_1/store"
    rmdir "$GROUP"/np/* "$GROUP"/acls/*/lun_1 "$GROUP"/acls/* "$GROUP/lun/lun_1" "$GROUP" \
        "${GROUP%/*}" "$STORES/lun1"
}

# registered GRANT...: the keys that the target has, in order of size.
registered() {
    local found

    found=$(sed -n 's/.* Key: 0xbe27\([0-9a-f]*\).*/0x\1/p' "$STORES/lun1/pr/res_pr_registered_i_pts")
    equal "$(xargs -r printf '%d\n' <<<"$found" | sort -n | xargs)" "$*"
}
