# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of encryption.bats. Its arguments are the library of tests/crash/trap.c, and a stride.

source "${BASH_SOURCE[0]%/*}/iscsi.sh"
source "${BASH_SOURCE[0]%/*}/../backends/luks.bash"

TRAP=$1
STRIDE=${2:-12}
export DM_DISABLE_UDEV=1

mappings() {
    count "$1" '/dev/mapper/berth-*'
}

# use_drivers [NAME]: loop-block and that one. berthd tries each at every start, which is slow here.
use_drivers() {
    local name

    mkdir drivers
    for name in loop-block "$@"; do
        cp "$(driver_file "$name")" drivers
    done
    DAEMON_OPTIONS=(--config "$T/etc/berth.conf" --state-dir "$T/state" --run-dir "$T/run"
        --driver-dir "$T/drivers")
}

# The harness knows of no mappings, and they would keep its loop devices.
forget_boot_and_mappings() {
    local point

    mounts | tac | while read -r point; do umount "$point"; done
    dmsetup ls | awk '/^berth-/ { print $1 }' | xargs -r dmsetup remove
    forget_boot
}

mark() {
    echo "$MARKER" >"$1"
    sync "$1"
}

# secure TYPE [KEYS]: the class "safe", which encrypts with a.key.
secure() {
    echo "{ name = \"safe\"; type = \"$1\"; size = \"32MiB\"; $(key a) ${2:-} }"
}

drop_claims() {
    config <<<""
    reload
    delete claim "$@" --with-snapshots
    mappings 0
}

# has_key_in FILE...
has_key_in() {
    LC_ALL=C grep -sqaF "$KEY_START" "$@"
}

an_image_keeps_its_secret() {
    local image table

    use_drivers
    make_key a b
    config <<END
classes = ( $(secure loop-block) );
claims = ( { name = "db"; class = "safe"; $(at db) } );
END
    BERTH_DEBUG=1 start
    image=$(field volume n1-db .params.file)
    mark mnt/db/file
    lacks_marker "$image"
    is claim db '[.encrypted, .actual_size]' "[true,$((32 * MiB))]"
    has_key_in a.key
    not has_key_in log state/journal*

    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"

    # Growth needs no key, and a wrong one shows only at the next unlock.
    mv a.key right.key
    edit_config 's/class = "safe";/& size = "64MiB";/'
    reload
    (($(capacity mnt/db) > 48 * MiB))
    berthctl stop db
    mappings 0
    cp b.key a.key
    exits 1 berthctl start db --timeout 3s
    eventually reports "the key in $T/a.key does not open it; nothing was formatted"
    berthctl rekey db --old right.key
    settle
    holds mnt/db/file "$MARKER"

    berthctl stop db
    cryptsetup open --key-file a.key "$image" by-hand
    equal "$(debugfs -R 'cat file' /dev/mapper/by-hand 2>/dev/null)" "$MARKER"
    cryptsetup close by-hand
    drop_claims db
}

# snapshots_work: of the claim "db", which is mounted and has the key a.key.
snapshots_work() {
    mark mnt/db/file
    berthctl snapshot db --name first
    is snapshot db@first .consistency frozen
    echo later >mnt/db/file
    berthctl create claim twin --from db@first --at "$T/mnt/twin"
    holds mnt/twin/file "$MARKER"
    is claim twin .encrypted true
    delete claim twin

    edit_config s/a.key/b.key/
    reload
    exits 0 berthctl rekey db --old a.key
    says db@first
    berthctl stop db
    exits 1 berthctl restore db@first
    berthctl restore db@first --old a.key
    berthctl start db
    holds mnt/db/file "$MARKER"
}

copies_and_moves() {
    use_drivers
    make_key a b
    config <<END
classes = ( $(secure loop-block), { name = "clear"; type = "loop-block"; } );
claims = ( { name = "db"; class = "safe"; $(at db) } );
END
    start
    snapshots_work

    apply <<<"workloads = ( $(workload look 'snapshot = "db@first";') );"
    holds mnt/look/file "$MARKER"
    delete workload look
    exits 1 berthctl create claim late --from db@first --timeout 100ms
    eventually reports "the key in $T/b.key does not open it" "--old FILE"
    delete claim late
    berthctl create claim late --from db@first --old a.key --at "$T/mnt/late"
    holds mnt/late/file "$MARKER"
    opens "$(field volume n1-late .params.file)" b
    not opens "$(field volume n1-late .params.file)" a

    exits 0 berthctl export db -o db.tar.zst
    says "its archive is in the clear"
    rm mnt/late/file
    berthctl import late -f db.tar.zst
    berthctl stop late
    exits 1 berthctl move late --class clear
    says "confirm that with --yes"
    berthctl move late --class clear --yes
    is claim late .encrypted false
    berthctl move late --class safe
    berthctl start late
    holds mnt/late/file "$MARKER"
    lacks_marker "$(field volume "$(field claim late .volume)" .params.file)"
    delete claim late
    drop_claims db
}

a_device_in_block_mode() {
    local size

    use_drivers
    make_key a
    config <<<"classes = ( $(secure loop-block 'reclaim = "recycle";') );"
    start
    apply <<END
claims = ( { name = "raw"; size = "8MiB"; mode = "block"; $(at raw) },
    { name = "filled"; class = "safe"; size = "10MiB"; mode = "block"; $(at filled) } );
END
    echo "$MARKER" | dd of=mnt/raw bs=1M seek=4 conv=fsync status=none
    berthctl export raw -o raw.tar.zst --live
    berthctl import filled -f raw.tar.zst
    cmp mnt/raw mnt/filled
    exits 1 berthctl import filled -f raw.tar.zst
    says "it is not empty"

    # The new volume is larger by its header.
    berthctl stop raw
    berthctl move raw --class safe
    berthctl start raw
    cmp mnt/raw mnt/filled
    lacks_marker "$(field volume "$(field claim raw .volume)" .params.file)"

    apply <<<"workloads = ( $(workload look 'claim = "filled"; read_only = true;') );"
    exits 1 dd if=/dev/zero of=mnt/look count=1 conv=fsync
    cmp mnt/raw mnt/look

    apply <<<"claims = ( { name = \"filled\"; class = \"safe\"; size = \"20MiB\"; mode = \"block\"; $(at filled) } );"
    size=$(blockdev --getsize64 mnt/filled mnt/look | uniq)
    equal "$size" $((18 * MiB))
    delete workload look

    start_holder "$(field volume "$(field claim filled .volume)" .unlocked_device)"
    berthctl delete claim filled
    eventually reports "is still in use, held by" sleep
    end_process "$!"
    berthctl retry
    settle
    apply <<<"claims = ( { name = \"next\"; class = \"safe\"; size = \"20MiB\"; mode = \"block\"; $(at next) } );"
    has_event recycled "$(field claim next .volume)"
    lacks_marker mnt/next
    delete claim raw next
    mappings 0
}

# start_holder DEVICE
start_holder() {
    background sh -c "exec sleep 600 <'$1'"
    eventually grep -qx sleep "/proc/$!/comm"
}

a_disk_that_cryptsetup_made() {
    local disk

    use_drivers block
    make_key a b
    truncate -s 40M disk.img
    disk=$(losetup --find --show "$T/disk.img")
    cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000 --key-file a.key "$disk"
    cryptsetup open --key-file a.key "$disk" by-hand
    mkdir files
    mark files/file
    mkfs.ext4 -q -d files /dev/mapper/by-hand
    cryptsetup close by-hand
    config <<<"volumes = ( { name = \"d\"; type = \"block\"; params = { device = \"$disk\"; }; read_only = true; $(key a) $(at d) } );"
    start
    holds mnt/d/file "$MARKER"
    refuses_writes mnt/d
    edit_config 's/read_only = true;//'
    berthctl reload
    berthctl remount d --wait

    apply_without_waiting <<<"volumes = ( { name = \"twice\"; type = \"block\"; mode = \"block\";
        params = { device = \"$(field volume d .unlocked_device)\"; }; $(at twice) } );"
    eventually reports '"volume:twice"' "is in use"
    unmounted mnt/twice
    delete volume twice

    # Its key is lost, so only a format brings it back into use.
    berthctl stop d
    edit_config s/a.key/b.key/
    reload
    berthctl format d --yes
    berthctl start d
    is_empty mnt/d
    opens "$disk" b
    not opens "$disk" a
    berthctl stop d
    mappings 0
}

thin_volumes() {
    use_drivers lvm
    make_key a b
    truncate -s 256M pv.img
    vgcreate -q t "$(losetup --find --show "$T/pv.img")"
    lvcreate -q --thinpool pool -L 160M t
    config <<END
classes = ( $(secure lvm 'params = { vg = "t"; thin_pool = "pool"; };') );
claims = ( { name = "db"; class = "safe"; $(at db) } );
END
    start
    snapshots_work
    edit_config 's/class = "safe";/& size = "64MiB";/'
    reload
    (($(capacity mnt/db) > 48 * MiB))
    dd if=/dev/zero of=mnt/db/large bs=1M count=2 conv=fsync status=none
    rm mnt/db/large
    sync -f mnt/db
    equal "$(berthctl trim db --json | jq '.freed > 0')" true
    berthctl stop db
    berthctl fsck db
    lacks_marker pv.img
    drop_claims db
    vgremove -qfy t
}

# The target and the initiator stay from one case to the next.
start_iscsi() {
    if [[ ! -d $GROUP ]]; then
        start_iscsi_target
        start_iscsi_initiator n1
    fi
    echo "$CHAP_SECRET" >secret
}

# lun NAME NUMBER [KEYS]: a volume with the key a.key.
lun() {
    echo "{ name = \"$1\"; type = \"iscsi\"; $(key a) $(at "$1") ${3:-} params = { portals = [ \"127.0.0.1\" ];
        iqn = \"$TARGET_IQN\"; lun = $2; chap_user = \"$CHAP_USER\"; chap_secret_file = \"$T/secret\"; }; }"
}

a_lun() {
    use_drivers iscsi
    start_iscsi
    make_key a
    config <<<"volumes = ( $(lun v 1) );"
    start
    mark mnt/v/file
    truncate -s 96M /run/luns/1
    echo "fd_dev_size=$((96 * MiB))" >"$STORES/lun1/control"
    edit_config 's/type = "iscsi";/& size = "96MiB";/'
    reload
    (($(capacity mnt/v) > 72 * MiB))
    berthctl remount v --wait
    holds mnt/v/file "$MARKER"
    berthctl stop v
    all_gone
    lacks_marker /run/luns/1
    opens /run/luns/1 a
}

# marks_in_secret NAME STORAGE: the device at mnt/NAME takes the marker, and its storage hides that.
marks_in_secret() {
    echo "$MARKER" | dd of="mnt/$1" conv=fsync status=none
    berthctl remount "$1"
    has_marker "$1"
    lacks_marker "$2"
}

has_marker() {
    equal "$(head -c "${#MARKER}" "mnt/$1")" "$MARKER"
}

logical_volumes_in_block_mode() {
    use_drivers lvm
    make_key a
    truncate -s 96M pv.img
    vgcreate -q t "$(losetup --find --show "$T/pv.img")"
    lvcreate -q --thinpool pool -L 48M t
    config <<END
classes = ( $(secure lvm 'params = { vg = "t"; };'),
    { name = "thin"; type = "lvm"; $(key a) params = { vg = "t"; thin_pool = "pool"; }; } );
END
    start
    apply <<<"claims = ( { name = \"db\"; class = \"safe\"; size = \"4MiB\"; mode = \"block\"; $(at db) } );"
    marks_in_secret db pv.img
    berthctl resize db 8MiB --wait
    equal "$(blockdev --getsize64 mnt/db)" $((6 * MiB))

    berthctl stop db
    berthctl move db --class thin
    berthctl snapshot db --name first
    berthctl start db
    has_marker db
    echo later | dd of=mnt/db conv=fsync status=none
    berthctl create claim twin --from db@first --at "$T/mnt/twin"
    has_marker twin
    berthctl stop db
    berthctl restore db@first
    berthctl start db
    has_marker db
    lacks_marker pv.img
    delete claim db twin --with-snapshots
    mappings 0
    vgremove -qfy t
}

disks_in_block_mode() {
    local disk

    use_drivers block iscsi
    start_iscsi
    make_key a
    truncate -s 8M disk.img
    disk=$(losetup --find --show "$T/disk.img")
    config <<END
volumes = ( $(lun l 2 'mode = "block";'),
    { name = "d"; type = "block"; mode = "block"; params = { device = "$disk"; }; $(key a) $(at d) } );
END
    start
    marks_in_secret l /run/luns/2
    marks_in_secret d disk.img
    truncate -s 16M disk.img
    losetup --set-capacity "$disk"
    edit_config 's/type = "block";/& size = "16MiB";/'
    reload
    equal "$(blockdev --getsize64 mnt/d)" $((14 * MiB))
    has_marker d
    berthctl stop l d
    all_gone
}

# spoil IMAGE KIBIBYTE: changes a byte of a header, which still has its signature then.
spoil() {
    printf x | dd of="$1" bs=1K seek="$2" conv=notrunc,fsync status=none
}

a_damaged_header() {
    local before

    use_drivers
    make_key a
    config <<<"volumes = ( $(image v "$(key a) $(at v)" 16MiB) );"
    start
    mark mnt/v/file
    berthctl stop v
    spoil v.img 12
    berthctl start v
    holds mnt/v/file "$MARKER"

    berthctl stop v
    cryptsetup luksHeaderBackup v.img --header-backup-file header
    spoil v.img 12
    spoil v.img 28
    before=$(cksum <v.img)
    exits 1 berthctl start v --timeout 1s
    eventually reports "LUKS header" "damaged" luksHeaderRestore
    berthctl stop v
    equal "$(cksum <v.img)" "$before"
    cryptsetup luksHeaderRestore -q v.img --header-backup-file header
    berthctl start v
    holds mnt/v/file "$MARKER"
    berthctl stop v
}

# berth-crypt crashes at its first write, when it has read the key, and berthd with the volume up.
crashes_leave_no_key() {
    local program=${BERTH_PREFIX:+$BERTH_PREFIX/libexec/berth}

    use_drivers
    make_key a
    mkdir cores
    echo "$T/cores/%e" >/proc/sys/kernel/core_pattern
    ulimit -c unlimited
    truncate -s 16M disk.img
    not strace -o calls -e trace=openat,write -e inject=write:signal=ABRT:when=1 \
        "${program:-${PROGRAMS[0]%/*}}/berth-crypt" format "$(losetup --find --show "$T/disk.img")" - "$T/a.key"
    contains "$(<calls)" "$T/a.key" "killed by SIGABRT"
    is_empty cores

    config <<<"volumes = ( $(image v "$(key a) $(at v)" 16MiB) );"
    ASAN_OPTIONS=$ASAN_OPTIONS:handle_abort=0 start
    signal ABRT "$DAEMON"
    wait "$DAEMON" || true
    DAEMON=
    echo core >/proc/sys/kernel/core_pattern
    grep -qaF "$T/a.key" cores/berthd
    not has_key_in cores/berthd
    start
    berthctl stop v
}

has_died_or_settled() {
    has_exited "$DAEMON" || berthctl wait --timeout 1s
}

# berthd dies at one point in $STRIDE of a first format, and every other time the machine too.
kills_during_the_first_format() {
    local point

    use_drivers
    make_key a
    config <<<""
    for ((point = 1 + RANDOM % STRIDE; ; point += STRIDE)); do
        LD_PRELOAD=$TRAP BERTH_TRAP=$T/trap ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 start
        echo "$point" >"$T/trap"
        config <<<"volumes = ( $(image v "$(key a) $(at v)" 16MiB) );"
        berthctl reload || true
        eventually has_died_or_settled
        [[ ! -s $T/trap ]] || break
        wait "$DAEMON" || true
        ((point % 2 == 0)) || forget_boot_and_mappings
        start
        mark mnt/v/file
        opens v.img a
        config <<<""
        reload
        stop
        mappings 0
        rm -r v.img state
    done
    : >"$T/trap"
    echo "died at: $(xargs <trap.sprung)"
    berthctl stop v
}

# A mapping whose maker was killed before it had a table.
a_mapping_without_a_table() {
    local name

    use_drivers
    make_key a
    config <<<"volumes = ( $(image v "$(key a) $(at v)" 16MiB) );"
    start
    name=$(dmsetup ls | awk '/^berth-v-/ { print $1 }')
    berthctl stop v
    dmsetup create --notable "$name"
    berthctl start v
    mounted mnt/v
    berthctl stop v
    mappings 0
}

# A policy that allows everything, and knows two types.
load_policy() {
    local initial=(kernel sid{2..27}) # the kernel knows its initial contexts by their order

    cat >policy.conf <<END
class process
$(printf 'sid %s\n' "${initial[@]}")
class process { transition dyntransition }
sensitivity s0;
dominance { s0 }
category c0; category c1; category c2;
level s0:c0.c2;
mlsconstrain process { transition } ( l1 eq l2 );
type any_t; type data_t;
allow any_t self:process *;
role any_r; role any_r types any_t;
user system_u roles any_r level s0 range s0 - s0:c0.c2;
$(printf 'sid %s system_u:any_r:any_t:s0\n' "${initial[@]}")
fs_use_xattr ext4 system_u:object_r:any_t:s0;
END
    checkpolicy -M -U allow -o policy policy.conf
    mount -t selinuxfs selinuxfs /sys/fs/selinux
    dd if=policy of=/sys/fs/selinux/load bs=1M status=none
}

label() {
    getfattr --only-values -n security.selinux "$1" | tr -d '\0'
}

contexts_and_idmaps() {
    local shared=system_u:object_r:data_t:s0 own=system_u:object_r:data_t:s0:c0,c2

    use_drivers host-path
    config <<END
classes = ( { name = "c"; type = "loop-block"; size = "16MiB"; selinux_context = "$shared"; },
    { name = "dirs"; type = "host-path"; params = { pool = "$T/pool"; }; } );
claims = ( { name = "a"; class = "c"; $(at a) }, { name = "b"; class = "c"; selinux_context = "$own"; } );
workloads = ( $(workload b 'claim = "b"; idmap = "0:100000:65536";') );
END
    launch
    eventually reports "SELinux is off or has no policy"
    unmounted mnt/a
    load_policy
    berthctl retry
    settle
    touch mnt/a/file
    equal "$(label mnt/a/file) $(label mnt/b) $(stat -c %u mnt/b)" "$shared $own 100000"
    berthctl snapshot a --name first
    apply <<<"workloads = ( $(workload look 'snapshot = "a@first";') );"
    equal "$(label mnt/look/file)" "$shared"

    mkdir pool
    apply_without_waiting <<END
claims = ( { name = "x"; class = "c"; selinux_context = "system_u:object_r:no_such_t:s0"; $(at x) },
    { name = "y"; class = "dirs"; selinux_context = "$own"; $(at y) } );
END
    eventually reports "SELinux's policy has no such context" "a folder in another filesystem"
    unmounted mnt/x
    unmounted mnt/y
}

modprobe -a loop ext4 crc32c_generic dm_crypt dm_thin_pool xts ecb aes_generic algif_skcipher
run_cases thin_volumes a_disk_that_cryptsetup_made a_lun a_mapping_without_a_table \
    logical_volumes_in_block_mode disks_in_block_mode a_damaged_header crashes_leave_no_key \
    a_device_in_block_mode kills_during_the_first_format an_image_keeps_its_secret copies_and_moves
# A policy cannot be unloaded, so this comes last.
run_cases contexts_and_idmaps
