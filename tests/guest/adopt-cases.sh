# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of adopt.bats.

source "${BASH_SOURCE[0]%/*}/cases.sh"
source "${BASH_SOURCE[0]%/*}/servers.sh"

live_ids() {
    mount_table | grep -F " $T/mnt/" | cut -d ' ' -f 1,5 | sort
}

# only_drivers NAME...: under emulation, loading each of the others would take seconds.
only_drivers() {
    local name

    mkdir drivers
    for name; do
        ln -s "$(driver_file "$name")" drivers
    done
    DRIVER_OPTIONS=(--driver-dir "$T/drivers")
    DAEMON_OPTIONS=(--config "$T/etc/berth.conf" --state-dir "$T/state" --run-dir "$T/run" "${DRIVER_OPTIONS[@]}")
}

shares() {
    local before name

    only_drivers nfs smb
    mkdir -p mnt/{three,four,office,wrong} /srv/nfs/other
    cat >fstab <<END
127.0.0.1:/srv/nfs/v/ $T/mnt/three  nfs  vers=3,bg,_netdev
127.0.0.1:/v          $T/mnt/four   nfs4 defaults,nofail
//127.0.0.1/office    $T/mnt/office cifs username=$SMB_USER,password=stale,_netdev
127.0.0.1:/v          $T/mnt/wrong  nfs  defaults
END
    mount --fstab fstab "$T/mnt/three"
    mount --fstab fstab "$T/mnt/four"
    PASSWD=$SMB_PASSWORD mount.cifs //127.0.0.1/office mnt/office -o "username=$SMB_USER"
    mount -t nfs 127.0.0.1:/other mnt/wrong
    before=$(live_ids)
    berthctl import-fstab fstab "${DRIVER_OPTIONS[@]}" | sed 's|/etc/berth/secrets/office|/run/smb/password|' |
        config
    launch
    eventually reports "$T/mnt/office already has a mount" "$T/mnt/wrong already has a mount"
    exec 4>>mnt/three/rows 5>>mnt/four/more 6>>mnt/office/rows
    for name in three four office; do
        berthctl adopt "$name"
    done
    exits 1 berthctl adopt wrong
    says "a mount of 127.0.0.1:/other (nfs4)" "another source, 127.0.0.1:/v (nfs4)"
    echo three >&4
    echo four >&5
    echo office >&6
    exec 4>&- 5>&- 6>&-
    equal "$(cat /srv/nfs/v/{rows,more} /srv/smb/rows | xargs)" "three four office"
    equal "$(live_ids)" "$before"
    umount mnt/wrong
    berthctl retry
    settle
    eventually is volume four .health healthy
    berthctl drain
    equal "$(mounts)" ""
}

live_disks() {
    local before name

    only_drivers lvm block
    truncate -s 32M disk.img
    lvm vgcreate --quiet vg "$(losetup --find --show disk.img)"
    for name in one two; do
        lvm lvcreate --quiet --config 'activation{verify_udev_operations=1}' --size 8M --name "$name" vg
        mkdir -p "mnt/$name"
    done
    mkfs.minix /dev/vg/one >/dev/null
    mkfs.ext4 -q -L adopted /dev/vg/two
    mount /dev/vg/one mnt/one
    mount /dev/vg/two mnt/two
    before=$(live_ids)
    config <<END
volumes = ( { name = "one"; type = "lvm"; fs = "auto"; params = { vg = "vg"; lv = "one"; }; $(at one) },
  { name = "two"; type = "block"; params = { device = "LABEL=adopted"; }; $(at two) } );
END
    launch
    berthctl adopt one
    berthctl adopt two
    equal "$(live_ids)" "$before"
    echo text >mnt/one/file
    berthctl remount one
    holds mnt/one/file text
    eventually is volume one .health healthy
    config </dev/null
    reload
    equal "$(mounts)" ""
    dmsetup remove --noudevsync vg-one vg-two
}

start_nfs_server
start_smb_server
modprobe -a loop dm_mod minix
run_cases shares live_disks
