#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# berthctl import-fstab and adopt: a machine's own mounts become Berth's while they are in use.

source "$BATS_TEST_DIRNAME/fstab.bash"

import_fstab() {
    berthctl import-fstab "${DRIVER_OPTIONS[@]}" "$@"
}

# keep_open FILE: a process appends a line to the file whenever it reads one from the FIFO "orders".
keep_open() {
    mkfifo orders
    # shellcheck disable=SC2016  # the inner shell expands it
    background bash -c 'exec 4>>"$1" 5<>orders; while read -r line <&5; do echo "$line" >&4; done' - "$1"
    eventually test -e "/proc/$!/fd/5"
}

# The ids of the mounts in $T/mnt.
live_ids() {
    mount_table | grep -F " $T/mnt/" | cut -d ' ' -f 1,5 | sort
}

problems() {
    berthctl status --json | jq -r '.problems[].message'
}

# mount_disk NAME FS [MOUNT-OPTION...]
mount_disk() {
    make_disk "$1" "$2"
    mkdir -p "mnt/$1"
    mount "${@:3}" "$(readlink "$1")" "mnt/$1"
}

# A server as it is, with an fstab that has mounted a disk, another within it, a bind and a tmpfs.
set_up_server() {
    make_disk data ext4
    make_disk logs xfs -L "$LABEL"
    export LIBMOUNT_FSTAB=$T/fstab
    cat >fstab <<END
# <file system> <mount point> <type> <options> <dump> <pass>
/dev/nosuch   /                 ext4   errors=remount-ro  0 1
UUID=$(uuid_of data) $T/mnt/my\\040data ext4 defaults,noatime,X-mount.mkdir 0 2
LABEL=$LABEL  $T/mnt/my\\040data/logs/ xfs nofail,x-systemd.device-timeout=5,X-mount.mkdir 0 2
$T/mnt/my\\040data/logs $T/mnt/www none bind,ro,X-mount.mkdir 0 0
tmpfs         $T/mnt/cache      tmpfs  size=4M,nosuid,X-mount.mkdir
/swapfile     none              swap   sw 0 0
END
    for target in "my data" "my data/logs" www cache; do
        mount --target "$T/mnt/$target"
    done
    echo warm >mnt/cache/file
}

# Follows the steps that import-fstab prints.
take_over() {
    start
    import_fstab >etc/conf.d/fstab.conf
    berthctl check -f etc/conf.d/fstab.conf "${DRIVER_OPTIONS[@]}"
    berthctl reload
    sed -n 's/^# *\(berthctl adopt \)/\1/p' etc/conf.d/fstab.conf >steps
    sh -e steps
    settle
}

@test "an fstab's mounts are taken over while a file is open, and status tells of their lines" {
    set_up_server
    keep_open "mnt/my data/rows"
    occupy mnt/cache
    before=$(live_ids)
    take_over
    equal "$(cut -d ' ' -f 3 steps | xargs)" "my-data logs www cache"
    equal "$(live_ids)" "$before"
    echo row >orders
    eventually holds "mnt/my data/rows" row
    holds mnt/cache/file warm
    has_event adopted volume:www
    berthctl adopt www
    equal "$(live_ids)" "$before"

    equal "$(problems | grep -c 'also mounts')" 4
    reports "$T/fstab:3 also mounts $T/mnt/my data," "$T/fstab:6 also mounts $T/mnt/cache,"
    sed -i "$(sed -n 's/^#      line \([0-9]*\),.*/\1d/p' etc/conf.d/fstab.conf)" fstab
    equal "$(awk '!/^#/ { print $2 }' fstab | xargs)" "/ none"
    berthctl status --check
    crash
    start
    equal "$(live_ids)" "$before"
    not has_event drift volume:cache
}

@test "an adopted mount is shared, mended, mounted at boot and taken down like any other" {
    set_up_server
    take_over
    apply <<<"workloads = ( $(workload a 'volume = "cache";'), $(workload b 'volume = "my-data";') );"
    holds mnt/a/file warm
    holds mnt/b/name data
    delete workload a b

    umount mnt/cache mnt/www
    eventually holds mnt/cache/file warm
    eventually holds mnt/www/name logs
    refuses_writes mnt/www
    berthctl remount www
    holds mnt/www/name logs

    reboot_machine
    plug data
    plug logs
    start
    holds "mnt/my data/name" data
    holds mnt/www/name logs
    is_empty mnt/cache
    rm etc/conf.d/fstab.conf
    reload
    equal "$(mounts)" ""
}

@test "adopted mounts are taken down, which frees their disks" {
    set_up_server
    take_over
    occupy "mnt/my data"
    rm etc/conf.d/fstab.conf
    berthctl reload
    eventually reports "it is busy, held by"
    end_process $!
    berthctl retry
    settle
    equal "$(mounts)" ""
    fsck.ext4 -fn "$(readlink data)"
}

@test "a mount of another source is refused with the cause, and left as it is" {
    mount_disk one ext4
    mount_disk two ext4
    make_disk free ext4
    mkdir -p mnt/{memory,bind,part,free} site other mnt/one/inner
    mount -t tmpfs other mnt/memory
    mount --bind other mnt/bind
    mount --bind mnt/one/inner mnt/part
    mount -t tmpfs tmpfs mnt/free
    before=$(live_ids)
    config <<END
volumes = ( $(disk one "$T/two"), $(disk free "$T/free"), $(disk part "$T/one"), $(folder site "$(at bind)"),
  { name = "memory"; type = "mount"; params = { source = "tmpfs"; fstype = "tmpfs"; }; $(at memory) } );
END
    launch
    eventually reports "berthctl adopt"
    exits 1 berthctl adopt one
    says "$T/mnt/one, a mount of $(readlink one) (ext4), is not adopted" "$(readlink two) is in use elsewhere"
    exits 1 berthctl adopt free
    says "a mount of tmpfs (tmpfs)" "the volume has another source, $(readlink free) (ext4)"
    exits 1 berthctl adopt part
    says "a mount of /inner of $(readlink one) (ext4)" "another source, $(readlink one) (ext4)"
    exits 1 berthctl adopt site
    says "another source, $T/site"
    exits 1 berthctl adopt memory
    says "a mount of other (tmpfs)" "another source, tmpfs (tmpfs)"
    config </dev/null
    reload
    equal "$(live_ids)" "$before"
    equal "$(mounts | grep -c /run/)" 0
}

@test "a volume that was declared wrongly is adopted once that is corrected" {
    mount_disk one ext4 -o ro
    config <<<"volumes = ( $(disk one "$T/one" 'fs = "xfs"; mount_options = [ "noexec" ];') );"
    launch
    exits 1 berthctl adopt one
    says "it is read-only; give the volume read_only = true"
    edit_config 's/fs = /read_only = true; &/'
    berthctl reload
    exits 1 berthctl adopt one
    says 'holds ext4, but fs is "xfs"'
    eventually equal "$(blockdev --getro "$(readlink one)")" 0
    mount -o remount,rw mnt/one
    exits 1 berthctl adopt one
    says "it is writable, but the volume is read-only"
    edit_config 's/read_only = true; fs = "xfs";//'
    berthctl reload
    berthctl adopt one
    settle
    contains "$(findmnt -no OPTIONS,PROPAGATION mnt/one)" rw, noexec private
}

@test "adopt says what it lacks: a name, an at, a mount, or the mount above" {
    mkdir -p site inner mnt/site
    mount --bind site mnt/site
    config <<END
volumes = ( $(folder site "$(at site)"), $(folder inner "$(at site/inner)"), $(folder idle),
  $(folder gone "$(at gone)") );
END
    launch
    exits 1 berthctl adopt sight
    says 'there is no volume "sight"'
    exits 1 berthctl adopt idle
    says "it has no \`at\`"
    exits 1 berthctl adopt gone
    says "nothing is mounted at $T/mnt/gone"
    exits 1 berthctl adopt inner
    says "it lies beneath $T/mnt/site" "adopt that first"
    berthctl adopt site
    eventually mounted mnt/site/inner
}

@test "a claim adopts, and so do an ext3 that is mounted as ext4, an image and btrfs's subvolumes" {
    mount_disk old ext3 -t ext4
    mount_disk pool btrfs
    btrfs -q subvolume create mnt/pool/home
    make_disk image ext4
    losetup -d "$(readlink image)"
    cat >fstab <<END
UUID=$(uuid_of pool) $T/mnt/pool btrfs defaults
UUID=$(uuid_of pool) $T/mnt/home btrfs subvol=home,X-mount.mkdir
$T/image.img $T/mnt/image ext4 loop,X-mount.mkdir
END
    export LIBMOUNT_FSTAB=$T/fstab
    mount --target "$T/mnt/home"
    mount --target "$T/mnt/image"
    before=$(live_ids)
    take_over
    apply_without_waiting <<END
volumes = ( { name = "disk"; type = "block"; fs = "auto"; params = { device = "$T/old"; }; } );
claims = ( { name = "old"; volume = "disk"; $(at old) } );
END
    berthctl adopt old
    equal "$(live_ids)" "$before"
    equal "$(berthctl get volumes --json | jq -r 'map(.health) | unique | join(" ")')" healthy
}

@test "a tmpfs is not adopted while a workload has a separate one" {
    mkdir -p mnt/memory
    mount -t tmpfs tmpfs mnt/memory
    echo live >mnt/memory/file
    config <<END
volumes = ( { name = "memory"; type = "mount"; params = { source = "tmpfs"; fstype = "tmpfs"; }; $(at memory) } );
END
    launch
    apply <<<"workloads = ( $(workload early 'volume = "memory";') );"
    echo separate >mnt/early/file
    exits 1 berthctl adopt memory
    says "workloads use a separate mount of that source"
    holds mnt/early/file separate
    delete workload early
    berthctl adopt memory
    holds run/volumes/memory/file live
}

write_fstab() {
    cat >fstab <<'END'
UUID=0a1b  /  btrfs  subvol=@  0 0
UUID="0A1B"  /home  btrfs  subvol=@home  0 0
UUID=1111-2222  /boot/efi  vfat  umask=0077  0 1
/dev/sdb2 none swap sw
proc /proc proc defaults
tmpfs /tmp tmpfs defaults
/dev/sr0 /media/cdrom udf,iso9660 user,noauto
LABEL="my\040disk" /srv/a\040"b"\134c auto users,exec,nofail,x-systemd.makefs 0 2
nas:/export/media /srv/media nfs4 ro,soft,bg,_netdev,hard,noauto,x-systemd.automount
[2001:db8::1]:/ /mnt/media nfs defaults
//nas/share/sub /srv/share cifs username=ann,password=hunter2,vers=3.0
//nas/two /srv/two cifs user=OFFICE/ann%hunter2
//nas/three /srv/three cifs password=a,,hunter2
//nas/four /srv/four cifs credentials=/root/four
mon:/ /srv/ceph ceph name=admin,secret=hunter2
curlftpfs#ann:hunter2@ftp /srv/ftp fuse defaults
//nas/five /srv/five cifs password=my hunter2 0 0
/dev/sdc1 /data ext4 defaults
/data/swapfile none swap sw
/dev/sdd1 /srv/shared ext4 rshared
/srv/x /srv/tab\011bed none bind
/srv /srv/all none rbind
db /srv/db berth _netdev
/dev/sde1 /var/lib ext4 defaults
END
    printf '/dev/sdf1 /srv/caf\xe9 ext4 defaults\n' >>fstab
    printf 'tmpfs /srv/twice tmpfs\n%.0s' 1 2 >>fstab
}

@test "import-fstab translates each kind of line, and says why it leaves one out" {
    write_fstab
    output=$(import_fstab fstab)
    berthctl check -f - "${DRIVER_OPTIONS[@]}" <<<"$output"
    not grep hunter2 <<<"$output"
    says 'name = "home"; type = "mount"' '"subvol=@home"' \
        'type = "block"; fs = "auto"; at = "/srv/a \"b\"\\c";' '[ "nosuid", "nodev" ]' 'device = "LABEL=\"my disk\""' \
        "Dropped, as only other programs read them: x-systemd.makefs." \
        $'at = "/srv/media"; read_only = true;\n    mount_options = [ "vers=4" ];' "stop its .automount unit" \
        'name = "mnt-media"' 'server = "[2001:db8::1]"; export = "/";' \
        'share = "share"; path = "sub"; user = "ann"; password_file = "/etc/berth/secrets/share";' \
        'share = "two"; user = "ann"; domain = "OFFICE"; password_file' '"credentials=/root/four"' \
        "line 1, /: it is the root filesystem" "line 3, /boot/efi: it belongs to the system" "line 4: it is swap" \
        "line 7, /media/cdrom: it has noauto" "line 13, /srv/three: its options cannot be told apart" \
        "line 15, /srv/ceph: its options have a password" "line 16, /srv/ftp: its source may have a password" \
        "line 17: it is malformed" "line 18, /data: line 19 stays, and needs it" \
        'line 20, /srv/shared: as a volume it would be refused: mount_options cannot have "rshared"' \
        "line 21, /srv/tab" "line 22, /srv/all: it has rbind" "line 23, /srv/db: Berth mounts it already" \
        "line 25, /srv/caf" "line 26, /srv/twice: line 27 mounts on the same path" \
        "line 27, /srv/twice: line 26 stays" "Requires=berth-workload@volume:home.service"
    equal "$(import_fstab fstab --json | jq -c '[.volumes[].line]')" "[2,8,9,10,11,12,14]"
    equal "$(import_fstab fstab --json | jq '.left_out | length')" 20
}

@test "import-fstab reads a file however it was saved, and refuses what is none" {
    write_fstab
    expected=$(import_fstab - <fstab)
    equal "$({ printf '\xef\xbb\xbf' && LC_ALL=C sed -e 's/$/\r/' -e 's/ \+/\t/g' fstab | head -c -2; } | import_fstab -)" "$expected"
    import_fstab /dev/null | berthctl check -f -
    exits 2 import_fstab none
    says "none: cannot read it"
    printf '\xff\xfe/\0d\0' >wide
    exits 2 import_fstab wide
    says UTF-16
    head -c 2M /dev/zero | tr '\0' x >large
    exits 2 import_fstab large
    says "larger than the limit"
}

@test "import-fstab leaves out a mount point that is a link, and ls shows a mount that waits as failed" {
    mkdir -p mnt/real mnt/memory
    ln -s real mnt/link
    printf 'tmpfs %s tmpfs defaults 0 0\n' "$T/mnt/link" "$T/mnt/memory" >table
    import_fstab table | config
    grep "mnt/link: its mount point leads through a symbolic link" etc/berth.conf
    mount -t tmpfs tmpfs mnt/memory
    launch
    eventually sh -c 'berthctl ls | grep -q "^memory .* failed"'
    umount mnt/memory
}
