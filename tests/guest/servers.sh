# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Real servers for a guest script: `. /out/servers.sh`.
# Debian packages: nfs-common nfs-kernel-server open-iscsi cifs-utils samba

TARGET_IQN=iqn.2026-01.test:target1
CHAP_USER=tester
CHAP_SECRET=made-up-secret-1
SMB_USER=backup
SMB_PASSWORD=',made up,,pass%word=1'

# Exports /srv/nfs to loopback. Its folder v is 127.0.0.1:/v in version 4, 127.0.0.1:/srv/nfs/v in 3.
start_nfs_server() {
    modprobe -a nfsd nfsv3 nfsv4
    mkdir -p /srv/nfs /var/lib/nfs /run/rpc_pipefs
    mount -t tmpfs export /srv/nfs # an overlay cannot be exported
    mount -t tmpfs state /var/lib/nfs
    mkdir -p /srv/nfs/v /var/lib/nfs/{v4recovery,nfsdcld,sm,sm.bak}
    touch /var/lib/nfs/{etab,rmtab}
    mount -t nfsd nfsd /proc/fs/nfsd
    mount -t rpc_pipefs pipes /run/rpc_pipefs
    rpcbind
    rpc.statd --no-notify
    exportfs -o rw,no_root_squash,no_subtree_check,fsid=0 127.0.0.1:/srv/nfs
    rpc.mountd
    resume_nfs_server
}

resume_nfs_server() {
    nfsdcld -F 2>/dev/null &
    nfsdcld_pid=$!
    sleep 1
    rpc.nfsd --grace-time 10 --lease-time 10 2
    exportfs -f
}

pause_nfs_server() {
    rpc.nfsd 0
    kill -KILL "$nfsdcld_pid" # it spins once nfsd is gone
    wait "$nfsdcld_pid" 2>/dev/null || true
}

# The kernel's target, with CHAP and two blank LUNs of 64 MiB, 1 and 2, backed by /run/luns/N.
start_iscsi_target() {
    local config=/sys/kernel/config/target lun store setting
    local portal=$config/iscsi/$TARGET_IQN/tpgt_1
    mkdir -p /etc/target/pr /run/luns # reservations need the first, before the modules load
    modprobe -a configfs target_core_file iscsi_target_mod
    mountpoint -q /sys/kernel/config || mount -t configfs config /sys/kernel/config
    mkdir -p "$config/iscsi" "$portal"
    for lun in 1 2; do
        store=$config/core/fileio_0/lun$lun
        truncate -s 64M "/run/luns/$lun"
        mkdir -p "$store" "$portal/lun/lun_$lun"
        echo "fd_dev_name=/run/luns/$lun,fd_dev_size=$((64 << 20))" >"$store/control"
        echo "0000000$lun-aaaa" >"$store/wwn/vpd_unit_serial"
        echo 1 >"$store/enable"
        ln -s "$store" "$portal/lun/lun_$lun/store"
    done
    mkdir "$portal/np/0.0.0.0:3260"
    printf %s "$CHAP_USER" >"$portal/auth/userid"
    printf %s "$CHAP_SECRET" >"$portal/auth/password"
    for setting in generate_node_acls=1 cache_dynamic_acls=1 demo_mode_write_protect=0 authentication=1; do
        echo "${setting#*=}" >"$portal/attrib/${setting%=*}"
    done
    echo 1 >"$portal/enable"
}

# usage: start_iscsi_initiator NAME
start_iscsi_initiator() {
    modprobe -a crc32c_generic iscsi_tcp sd_mod
    echo "InitiatorName=iqn.2026-01.test:$1" >/etc/iscsi/initiatorname.iscsi
    iscsid -f >/run/iscsid.log 2>&1 &
    until grep -q ISCSIADM_ABSTRACT /proc/net/unix; do sleep 0.1; done
}

# Serves /srv/smb on loopback: as "office" to SMB_USER, whose password is also in the file
# /run/smb/password, and as "open" to guests.
start_smb_server() {
    modprobe -a cifs nls_utf8 cmac gcm ccm ctr sha512_generic
    mkdir -p /srv/smb /run/smb
    mount -t tmpfs -o mode=777 share /srv/smb
    echo "$SMB_PASSWORD" >/run/smb/password
    {
        printf '%s\n' '[global]' 'interfaces = 127.0.0.1 ::1' 'bind interfaces only = yes' \
            'smb ports = 445' 'load printers = no' 'disable spoolss = yes' 'map to guest = bad user' \
            'netbios name = nas' 'log file = /run/smb/log'
        printf '%s = /run/smb\n' {lock,state,cache,pid}\ directory 'private dir' 'ncalrpc dir'
        printf '%s\n' '[office]' 'path = /srv/smb' 'read only = no' "admin users = $SMB_USER" \
            '[open]' 'path = /srv/smb' 'guest ok = yes'
    } >/run/smb/smb.conf
    printf '%s\n' "$SMB_PASSWORD" "$SMB_PASSWORD" | smbpasswd -c /run/smb/smb.conf -s -a "$SMB_USER"
    resume_smb_server
}

resume_smb_server() {
    smbd --daemon --configfile /run/smb/smb.conf
    until grep -q ':01BD 00000000:0000 0A' /proc/net/tcp; do sleep 0.1; done
}

# As in a crash. smbd leads a process group, with a process for each connection.
stop_smb_server() {
    kill -KILL -- "-$(</run/smb/smbd.pid)"
    rm /run/smb/smbd.pid
}
