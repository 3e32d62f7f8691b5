# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154  # the harness sets MiB
# The guest's side of space.bats.

source "${BASH_SOURCE[0]%/*}/cases.sh"
source "${BASH_SOURCE[0]%/*}/servers.sh"
source "${BASH_SOURCE[0]%/*}/../backends/luks.bash"

export DM_DISABLE_UDEV=1

ext4_grows_by_itself() {
    config <<<"claims = ( { name = \"db\"; size = \"32MiB\"; $(at db) grow = { up_to = \"48MiB\"; }; } );"
    start
    fallocate -l $(($(stat -f -c '%a * %S' mnt/db) * 9 / 10)) mnt/db/rows
    eventually is claim db .actual_size $((48 * MiB))
    fallocate -l 10MiB mnt/db/more
}

encrypted_volume_is_trimmed_and_repaired() {
    make_key db
    config <<<"claims = ( { name = \"db\"; size = \"64MiB\"; $(at db) $(key db) } );"
    start
    echo precious >mnt/db/rows
    dd if=/dev/zero of=mnt/db/old bs=1M count=8 conv=fsync status=none
    rm mnt/db/old
    (($(berthctl trim --json | jq .freed) >= 8 * MiB))
    berthctl stop db
    cryptsetup open --key-file db.key state/pools/loop-block/n1-db.img damage
    debugfs -w -R 'sif rows links_count 7' /dev/mapper/damage
    cryptsetup close damage
    exits 1 berthctl fsck db
    says "is damaged"
    exits 0 berthctl fsck db --repair
    says repaired "kept as db@before-repair-"
    berthctl start db
    holds mnt/db/rows precious
    berthctl stop db # The harness knows of no mappings, and one would keep its loop device.
}

thin_pool_fills_and_is_trimmed() {
    local disk lvm=(--config 'activation{verify_udev_operations=1}')

    truncate -s 64MiB disk.img
    disk=$(losetup --find --show disk.img)
    vgcreate "${lvm[@]}" --quiet vg "$disk"
    lvcreate "${lvm[@]}" --quiet --thinpool thin --size 32M --poolmetadataspare n vg
    config <<<'classes = ( { name = "c"; type = "lvm"; params = { vg = "vg"; thin_pool = "thin"; }; } );'
    start
    exits 0 berthctl create claim db --class c --size 64MiB --at "$T/mnt/db"
    dd if=/dev/zero of=mnt/db/old bs=64k count=$(($(field pool c .available) / 65536 - 32)) conv=fsync status=none
    eventually reports 'pool "vg/thin": it is 9'
    rm mnt/db/old
    (($(berthctl trim --json | jq .freed) >= 16 * MiB))
    eventually berthctl status --check
    delete claim db
    vgremove "${lvm[@]}" --quiet --force vg
}

export_is_a_pool() {
    start_nfs_server
    config <<END
classes = ( { name = "c"; type = "nfs"; params = { server = "127.0.0.1"; export = "/v"; }; } );
claims = ( { name = "db"; class = "c"; size = "1GiB"; } );
END
    start
    # NFS counts in larger blocks than its server does.
    eventually is pool c "[.name, (.capacity / $MiB | floor), .promised]" \
        "[\"127.0.0.1:/v\",$(($(capacity /srv/nfs) / MiB)),$((1024 * MiB))]"
    pause_nfs_server
    eventually is pool c '[.name, .capacity, .error != null]' '["127.0.0.1:/v",null,true]'
    berthctl status --check
    resume_nfs_server
}

modprobe -a loop ext4 crc32c_generic dm_crypt dm_thin_pool xts ecb aes_generic algif_skcipher
run_cases ext4_grows_by_itself encrypted_volume_is_trimmed_and_repaired \
    thin_pool_fills_and_is_trimmed export_is_a_pool
