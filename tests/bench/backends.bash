# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154  # run sets here, prefix and floor
# The parts of `run` that time a claim on each back end against the same commands typed by hand.
# All but btrfs need more of a kernel than a container has, so `guest` runs them under QEMU.

# claim_against NAME CLASS-KEYS SCRIPT UNDO-SCRIPT: the script makes 1 GiB appear at run/one.
claim_against() {
    start "classes = ( { name = \"c\"; $2 } );"
    echo "claims = ( { name = \"db\"; class = \"c\"; size = \"1GiB\"; at = \"$T/run/db\"; } );" >claim.conf
    # The first round of each side loads its programs, and is left out.
    for round in $(seq 0 $((ROUNDS * ${CLAIMS_PER_ROUND:-4}))); do
        ((round != 1)) || rm "times/$1" "times/$1-by-hand"
        timed "$1" berthctl apply -f claim.conf --wait
        berthctl delete -f claim.conf --wait >/dev/null
        timed "$1-by-hand" sh -ec "$3"
        sh -ec "umount run/one; $4" >/dev/null
    done
    stop
    if [[ -z ${RATIOS_ONLY:-} ]]; then
        row "a claim on $1" "$1" "by hand" "$1-by-hand" 1.5
    else
        # An emulator's speed drifts, so each claim is compared with the script that ran next to it.
        paste "times/$1" "times/$1-by-hand" | awk '{ print 100 * $1 / $2 }' >"times/$1-ratio"
        bound "a claim on $1" "$(median "$1-ratio")" "% of the time by hand" 150
    fi
}

# mount_disk NAME OPTIONS MKFS...: a new filesystem at run/NAME.
mount_disk() {
    truncate -s 4G "$1.img"
    "${@:3}" "$1.img" >/dev/null
    mkdir "run/$1"
    mount -o "loop,$2" "$1.img" "run/$1"
}

# In the guest the image is in memory, which the next part needs.
drop_disk() {
    umount "run/$1"
    rm "$1.img"
}

# Berth answers only once the volume is on the disk, so the scripts sync too.
part_btrfs() {
    mount_disk btrfs defaults mkfs.btrfs -q
    btrfs quota enable run/btrfs
    claim_against btrfs "type = \"btrfs\"; params = { pool = \"$T/run/btrfs\"; };" \
        'btrfs subvolume create run/btrfs/own; btrfs qgroup limit 1G run/btrfs/own
         sync run/btrfs; mount --bind run/btrfs/own run/one' \
        'btrfs subvolume delete --commit-after run/btrfs/own'
    drop_disk btrfs
}

part_quota() {
    mount_disk xfs prjquota mkfs.xfs -q
    claim_against quota "type = \"host-path\"; params = { pool = \"$T/run/xfs\"; quota = true; };" \
        'mkdir run/xfs/own; xfs_quota -x -c "project -s -p run/xfs/own 7" run/xfs
         xfs_quota -x -c "limit -p bhard=1g 7" run/xfs
         sync run/xfs; mount --bind run/xfs/own run/one' \
        'rmdir run/xfs/own'
    drop_disk xfs
}

# The disk is an image on XFS, which zeroes a range at once for both sides, as an SSD does.
part_lvm() {
    local lvm='lvm() { command lvm "$@" --yes --quiet --config "activation{verify_udev_operations=1}"; }'
    local use='mkfs.ext4 -q /dev/bench/own; mount /dev/bench/own run/one' pv
    local zero='blkdiscard --force --zeroout /dev/bench/own 2>&1'

    mount_disk disk defaults mkfs.xfs -q
    truncate -s 3500M run/disk/pv
    pv=$(losetup --find --show "$T/run/disk/pv")
    sh -ec "$lvm; lvm vgcreate bench $pv
            lvm lvcreate --thinpool pool --size 2G bench" >/dev/null
    # These are the commands that Berth runs. The next script does without its guard against a crash.
    claim_against lvm-thick 'type = "lvm"; params = { vg = "bench"; };' \
        "$lvm; lvm lvcreate --name own --size 1G --zero n --wipesignatures n --addtag unzeroed bench 2>&1
         $zero; lvm lvchange --deltag unzeroed bench/own
         ${use/-q/-q -m0 -E nodiscard,assume_storage_prezeroed=1}" \
        "$lvm; lvm lvremove bench/own"
    claim_against lvm-thick-untagged 'type = "lvm"; params = { vg = "bench"; };' \
        "$lvm; lvm lvcreate --name own --size 1G bench; $zero; $use" \
        "$lvm; lvm lvremove bench/own"
    claim_against lvm-thin 'type = "lvm"; params = { vg = "bench"; thin_pool = "pool"; };' \
        "$lvm; lvm lvcreate --name own --virtualsize 1G --thinpool pool bench; $use" \
        "$lvm; lvm lvremove bench/own"
    sh -ec "$lvm; lvm vgremove --force bench" >/dev/null
    losetup --detach "$pv"
    drop_disk disk
}

part_smb() {
    local login

    source "$here/../guest/servers.sh"
    start_smb_server >/dev/null
    mount -o remount,size=2G /srv/smb
    login="PASSWD='$SMB_PASSWORD' mount.cifs -o username=$SMB_USER"
    claim_against smb "type = \"smb\"; params = { server = \"127.0.0.1\"; share = \"office\";
                       user = \"$SMB_USER\"; password_file = \"/run/smb/password\"; };" \
        "$login //127.0.0.1/office run/one; mkdir run/one/own; umount run/one
         $login //127.0.0.1/office/own run/one" \
        'rmdir /srv/smb/own'
    stop_smb_server
}

# By hand, cryptsetup gets the cheap key derivation and the small header that Berth chooses.
# shellcheck disable=SC2016  # the script expands it
part_encrypted() {
    mount_disk images defaults mkfs.xfs -q
    head -c 256 /dev/urandom >key
    claim_against encrypted "type = \"loop-block\"; params = { pool = \"$T/run/images\"; };
                             encryption = { key_file = \"$T/key\"; };" \
        'truncate -s 1G run/images/own; losetup --find --show run/images/own >loop; read -r loop <loop
         cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000 --offset 4096 "$loop" key
         cryptsetup open --key-file key "$loop" own
         mkfs.ext4 -q /dev/mapper/own; mount /dev/mapper/own run/one' \
        'cryptsetup close own; xargs losetup --detach <loop; rm run/images/own'
    drop_disk images
}

part_guest() {
    {
        echo 'modprobe -a loop ext4 xfs crc32c_generic dm_mod dm_thin_pool dm_crypt xts ecb algif_skcipher'
        echo 'export BERTH_SCRATCH=/run MANY=0 RATIOS_ONLY=1 CLAIMS_PER_ROUND=1'
        printf 'ROUNDS=%q %q %q %q lvm quota smb encrypted\n' "$ROUNDS" "$here/run" "$prefix" "$floor"
    } >guest-script
    GUEST_SECONDS=900 "$here/../guest/run" guest-script
}
