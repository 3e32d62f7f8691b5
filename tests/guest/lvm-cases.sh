# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154  # the harness sets MiB
# The cases of backends-cases.sh for lvm. Until the last, no udev runs.

# admin COMMAND...: one of lvm's, as the admin would run it.
admin() {
    lvm "$1" --config 'activation{verify_udev_operations=1}' "${@:2}"
}

# make_group [MEBIBYTES]: the group "my-vg", on $DISK, which is full of an earlier owner's text.
make_group() {
    head -c "${1:-64}M" <(yes "an earlier owner's secret") >disk.img
    DISK=$(losetup --find --show "$T/disk.img")
    admin vgcreate --quiet my-vg "$DISK"
    trap 'drop_group; teardown' EXIT
}

drop_group() {
    [[ -z $DAEMON ]] || stop || true # teardown shows the log
    unmount_all
    dmsetup remove_all --noudevsync
    rm -rf /dev/my-vg /dev/mapper/my--vg-*
}

unmount_all() {
    mounts | tac | xargs -r umount
}

# lvm_class NAME PARAMS [KEYS]
lvm_class() {
    echo "{ name = \"$1\"; type = \"lvm\"; params = { vg = \"my-vg\"; $2 }; ${3:-} }"
}

logical_volumes() {
    lvs --noheadings --options lv_name my-vg | sort | xargs
}

# all_zeroes DEVICE MEBIBYTES [FIRST-MEBIBYTE]
all_zeroes() {
    equal "$(blockdev --getsize64 "$1")" $(($2 * MiB))
    cmp --ignore-initial "$((${3:-0} * MiB)):0" --bytes $((($2 - ${3:-0}) * MiB)) "$1" /dev/zero
}

# pool NAME JQ-FILTER VALUE
pool() {
    equal "$(berthctl get pools --json | jq -c --arg name "$1" ".[] | select(.name == \$name) | $2")" "$3"
}

lvm_thick() {
    make_group
    config <<<"classes = ( $(lvm_class raw "" 'reclaim = "recycle";'), $(lvm_class fs "") );"
    start
    apply <<<"claims = ( $(claim a raw 7MiB 'mode = "block";'), $(claim snapshot_tdata fs 8MiB) );"
    all_zeroes mnt/a 8
    echo kept >mnt/snapshot_tdata/file
    echo kept | dd of=mnt/a conv=fsync status=none
    apply <<<"claims = ( $(claim a raw 16MiB 'mode = "block";'), $(claim snapshot_tdata fs 16MiB) );"
    equal "$(head -c 4 mnt/a)" kept
    all_zeroes mnt/a 16 1
    (($(capacity mnt/snapshot_tdata) > 12 * MiB))
    holds mnt/snapshot_tdata/file kept
    pool my-vg '[.capacity, .used, .promised]' "[$((60 * MiB)),$((32 * MiB)),$((32 * MiB))]"
    exits 1 berthctl snapshot snapshot_tdata
    says "is not thin"
    berthctl export snapshot_tdata --live -o archive

    delete -f applied.conf
    equal "$(dmsetup ls)" "No devices found"
    apply <<<"claims = ( $(claim b raw 16MiB 'mode = "block";') );"
    all_zeroes mnt/b 16
    equal "$(logical_volumes)" "$(field claim b .volume)"
}

# After a group's first thick volume, the driver makes the next without listing the group.
lvm_unlisted() {
    local block='mode = "block";'

    # shellcheck disable=SC2016  # the script expands them
    printf '#!/bin/sh\necho "$1" >>%s/runs\nexec /sbin/lvm "$@"\n' "$T" >bin/lvm
    chmod +x bin/lvm
    make_group
    config <<<"classes = ( $(lvm_class c "") );"
    start
    apply <<<"claims = ( $(claim first c 8MiB) );"
    : >runs
    apply <<<"claims = ( $(claim second c 4MiB "$block") );"
    equal "$(xargs <runs)" "lvcreate lvchange"
    all_zeroes mnt/second 4

    # One name is the admin's, and another is that of a volume whose zeroing was cut short.
    admin lvcreate --quiet --yes --name n1-theirs --size 4M my-vg
    admin lvcreate --quiet --yes --name n1-cut --size 4M --zero n --addtag berth.volume \
        --addtag berth.unzeroed my-vg
    apply <<<"claims = ( $(claim cut c 4MiB "$block") );"
    all_zeroes mnt/cut 4
    apply_without_waiting <<<"claims = ( $(claim theirs c 4MiB "$block") );"
    eventually reports "my-vg/n1-theirs lacks the tag berth.volume"
    grep -q "earlier owner" /dev/my-vg/n1-theirs
    delete claim first second cut
    berthctl delete claim theirs
    admin lvremove --quiet --yes my-vg/n1-theirs
    berthctl retry
    settle

    # The group is replaced by one of the same name, from a machine where a claim had been moved.
    admin vgremove --quiet my-vg
    admin vgcreate --quiet my-vg "$DISK"
    admin lvcreate --quiet --yes --name elsewhere --size 4M --addtag berth.volume \
        --addtag berth.alias=n1-moved my-vg
    echo kept | dd of=/dev/my-vg/elsewhere conv=fsync status=none
    apply <<<"claims = ( $(claim moved c 4MiB "$block") );"
    equal "$(head -c 4 mnt/moved) $(logical_volumes)" "kept elsewhere"
    exits 0 berthctl plan -f - <<<"claims = ( $(claim large c 1GiB) );"
    says "but it has only 60MiB"
}

lvm_thin() {
    make_group
    admin lvcreate --quiet --thinpool thin-pool --size 40M my-vg
    config <<END
classes = ( $(lvm_class thin 'thin_pool = "thin-pool";') );
claims = ( $(claim db thin 16MiB) );
END
    start
    echo old >mnt/db/file
    berthctl snapshot db --name one
    is snapshot db@one '[.consistency, .size]' "[\"frozen\",$((16 * MiB))]"
    echo new >mnt/db/file
    edit_config s/16MiB/32MiB/
    reload
    (($(capacity mnt/db) > 24 * MiB))

    # The group is inactive after the reboot, and its nodes in /dev are gone.
    crash
    unmount_all
    admin vgchange --quiet --activate n my-vg
    remove_scratch run
    cat /proc/sys/kernel/random/uuid >boot-id
    mount --bind boot-id /proc/sys/kernel/random/boot_id
    start
    holds mnt/db/file new
    pool my-vg/thin-pool '[.capacity, .used > 0, .promised, .metadata_used > 0]' \
        "[$((40 * MiB)),true,$((32 * MiB)),true]"

    berthctl create claim copy --from db@one --at "$T/mnt/copy"
    holds mnt/copy/file old
    berthctl stop db
    berthctl restore db@one
    berthctl start db
    settle
    holds mnt/db/file old
    (($(capacity mnt/db) > 24 * MiB))
    config <<<"classes = ( $(lvm_class thin 'thin_pool = "thin-pool";') );"
    reload
    delete claim db copy --with-snapshots
    equal "$(logical_volumes)" thin-pool
}

lvm_full_pool() {
    local block='mode = "block";'

    make_group
    admin lvcreate --quiet --thinpool small --size 8M --errorwhenfull y --zero n my-vg
    config <<END
classes = ( $(lvm_class thin 'thin_pool = "small";' 'reclaim = "recycle";') );
END
    start
    apply_without_waiting <<<"claims = ( $(claim a thin 16MiB "$block") );"
    eventually reports "my-vg/small does not zero new chunks"
    admin lvchange --quiet --zero y my-vg/small
    berthctl retry
    settle
    not dd if=/dev/urandom of=mnt/a bs=1M count=16 oflag=direct status=none
    eventually reports "the thin pool my-vg/small is full"
    pool my-vg/small .available 0

    delete claim a
    apply <<<"claims = ( $(claim b thin 16MiB "$block") );"
    all_zeroes mnt/b 16
    pool my-vg/small .used 0
}

# Each device in a thin pool takes a block of its metadata, so empty ones fill that.
lvm_full_metadata() {
    local id=100

    make_group
    admin vgchange --quiet --physicalextentsize 1M my-vg
    admin lvcreate --quiet --thinpool small --size 16M --poolmetadatasize 2M my-vg
    config <<END
classes = ( $(lvm_class thin 'thin_pool = "small";') );
claims = ( $(claim a thin 8MiB 'mode = "block";') );
END
    start
    pool my-vg/small .metadata_capacity $((2 * MiB))
    berthctl status --check
    while dmsetup message my--vg-small-tpool 0 "create_thin $((id++))"; do :; done
    eventually reports 'pool "my-vg/small": its metadata is' \
        "the metadata of the thin pool my-vg/small is full"
    apply_without_waiting <<<"claims = ( $(claim b thin 8MiB) );"
    eventually is claim b '.error | contains("--poolmetadatasize")' true
}

lvm_spares_others() {
    local before

    make_group
    admin lvcreate --quiet --yes --name n1-db --size 8M my-vg
    mkfs.ext4 -q /dev/my-vg/n1-db
    mkdir theirs
    mount /dev/my-vg/n1-db theirs
    echo theirs >theirs/file
    before=$(vgs --noheadings --options vg_seqno my-vg)
    config <<END
classes = ( $(lvm_class c ""), { name = "absent"; type = "lvm"; params = { vg = "absent"; }; } );
volumes = ( { name = "given"; type = "lvm"; read_only = true; $(at given)
              params = { vg = "my-vg"; lv = "n1-db"; }; } );
claims = ( $(claim db c 8MiB), $(claim large c 1GiB), $(claim lost absent 8MiB) );
END
    launch
    eventually reports "my-vg/n1-db lacks the tag berth.volume" "my-vg/n1-db is in use elsewhere" \
        "insufficient free space" 'there is no volume group "absent"'
    umount theirs
    berthctl retry given
    berthctl wait volume:given
    holds mnt/given/file theirs
    equal "$(blockdev --getro /dev/my-vg/n1-db)" 1
    config <<<"classes = ( $(lvm_class c "") );"
    reload
    equal "$(blockdev --getro /dev/my-vg/n1-db)" 0

    # A workload has the group's disk.
    admin vgchange --quiet --activate n my-vg
    apply <<<"volumes = ( { name = \"disk\"; type = \"block\"; mode = \"block\"; $(at disk)
                            params = { device = \"$DISK\"; }; } );"
    apply_without_waiting <<END
volumes = ( { name = "part"; type = "lvm"; params = { vg = "my-vg"; lv = "n1-db"; }; $(at part) } );
claims = ( $(claim more c 8MiB) );
END
    eventually reports "overlaps $DISK, which is volume \"disk\"" "is on $DISK, which a workload has"
    unmounted mnt/part
    equal "$(vgs --noheadings --options vg_seqno my-vg)" "$before"
}

lvm_conformance() {
    make_group 160
    admin lvcreate --quiet --thinpool pool --size 64M my-vg
    echo "classes = ( $(lvm_class thin 'thin_pool = "pool";' 'size = "8MiB";') );" >test.conf
    [[ -z ${BERTH_THOROUGH:-} ]] ||
        sed -i "s|);\$|, $(lvm_class thick "" 'size = "8MiB";') );|" test.conf
    conforms lvm provision-twice,alias
    equal "$(logical_volumes)" pool
}

lvm_with_udev() {
    /lib/systemd/systemd-udevd --daemon --resolve-names=never
    eventually udevadm control --ping
    make_group
    lvcreate --quiet --thinpool pool --size 32M my-vg
    config <<<"classes = ( $(lvm_class thin 'thin_pool = "pool";') );"
    start
    apply <<<"claims = ( $(claim db thin 8MiB) );"
    equal "$(realpath /dev/mapper/my--vg-n1--db)" "$(field volume n1-db .device)"
    delete claim db
    equal "$(logical_volumes)" pool
    [[ ! -L /dev/my-vg/n1-db ]]
    udevadm control --exit
    rm -f /run/udev/control # with the socket left, lvm would wait for udev
}
