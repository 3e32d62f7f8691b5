# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154  # the harness sets MiB
# The cases of backends-cases.sh for host-path's quota.

# quota_pool FS [OPTIONS]: $T/pool, and a configuration with the class "c" for it.
quota_pool() {
    truncate -s 320M pool.img
    case $1 in
    xfs) mkfs.xfs -q pool.img ;;
    ext4) mkfs.ext4 -q -O project,quota pool.img ;;
    esac
    mkdir pool
    mount -o "loop,${2:-prjquota}" pool.img pool
    config <<END
classes = ( { name = "c"; type = "host-path"; size = "8MiB"; root_uid = 12;
              params = { pool = "$T/pool"; quota = true; }; } );
END
}

project_of() {
    lsattr -dp "$1" | awk '{ print $1 }'
}

quota_on_xfs() {
    local first

    quota_pool xfs
    start
    apply <<<"claims = ( $(claim db c 8MiB) );"
    first=$(project_of pool/n1-db)
    fill mnt/db/first 4
    exits 1 fill mnt/db/second 8
    rm mnt/db/second
    apply <<<"claims = ( $(claim db c 32MiB) );"
    fill mnt/db/second 12
    eventually is volume n1-db "[.usage.capacity, (.usage.used / $MiB | floor)]" "[$((32 * MiB)),16]"
    # A walk would miss a file of the project that is outside the folder.
    fill pool/stray 2
    chattr -p "$first" pool/stray
    eventually is volume n1-db ".usage.used / $MiB | floor" 18
    rm pool/stray

    berthctl stop db
    berthctl snapshot db --name one
    berthctl restore db@one
    berthctl start db
    berthctl create claim copy --from db@one --at "$T/mnt/copy"
    (($(project_of pool/n1-copy/first) != $(project_of pool/n1-db/first)))
    not fill mnt/db/third 20
    not fill mnt/copy/third 20
    delete claim db copy --with-snapshots
    equal "$(xfs_quota -x -c 'report -pN' pool | awk '$4 != 0')" ""

    # The admin takes the ids that Berth would try first: by a file, a limit and a name.
    mkdir pool/theirs
    chattr -p "$first" pool/theirs
    xfs_quota -x -c "limit -p ihard=5 $((first + 1))" pool
    echo "theirs:$((first + 2))" >/etc/projid
    apply <<<"claims = ( $(claim db c 8MiB) );"
    rm /etc/projid
    equal "$(project_of pool/n1-db)" $((first + 3))
    apply_without_waiting <<<"volumes = ( { name = \"v\"; type = \"host-path\"; size = \"8MiB\"; $(at v)
                                            params = { path = \"$T/pool/theirs\"; quota = true; }; } );"
    eventually reports "is in project $first, which is not this volume's"
    equal "$(project_of pool/theirs)" "$first"
}

quota_on_ext4() {
    quota_pool ext4 noatime
    mkdir -p pool/n1-db/old
    fill pool/n1-db/old/file 4
    chown -R 12 pool/n1-db
    start
    apply_without_waiting <<<"claims = ( $(claim db c 8MiB) );"
    eventually reports "does not enforce project quotas" "tune2fs -O project,quota"
    stop
    umount pool
    mount -o loop,prjquota pool.img pool
    start

    # The folder was adopted, and what it held counts.
    eventually is volume n1-db ".usage.used / $MiB | floor" 4
    exits 1 setpriv --reuid 12 dd if=/dev/zero of=mnt/db/new bs=1M count=6 status=none
    says "Disk quota exceeded"
    fill mnt/db/by-root 12 # the manual says that root is exempt
    chattr -p 0 pool/n1-db
    eventually reports "its size is no longer enforced"
    berthctl remount db
    eventually is volume n1-db '.usage | [.capacity, .available]' "[$((8 * MiB)),0]"
}

quota_conformance() {
    quota_pool xfs
    cp etc/berth.conf test.conf
    conforms host-path expand,roll-back,delete
    equal "$(ls -A pool)" .berth-pool
}
