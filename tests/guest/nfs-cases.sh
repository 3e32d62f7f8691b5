# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of nfs.bats.

source "${BASH_SOURCE[0]%/*}/cases.sh"
source "${BASH_SOURCE[0]%/*}/servers.sh"

# share NAME SERVER EXPORT [KEYS]: a volume, mounted at $T/mnt/NAME.
share() {
    echo "{ name = \"$1\"; type = \"nfs\"; params = { server = \"$2\"; export = \"$3\"; };" \
        "$(at "$1") ${4:-} }"
}

options_of() {
    grep -F " $T/run/volumes/$1 " /proc/self/mountinfo
}

versions() {
    local name

    cat >all.conf <<END
volumes = ( $(share auto localhost /v), $(share six ::1 /v),
  $(share v3 127.0.0.1 /srv/nfs/v 'mount_options = [ "vers=3", "rsize=8192", "rsize=16384" ];'),
  $(share v40 127.0.0.1 /v 'mount_options = [ "vers=4.0" ];'),
  $(share v41 127.0.0.1 /v 'mount_options = [ "vers=4.1" ];'),
  $(share ro 127.0.0.1 /v 'read_only = true;') );
workloads = ( $(workload more 'volume = "auto"; sub_path = "sub";') );
END
    start
    berthctl apply -f all.conf --wait
    contains "$(options_of auto)" vers=4.2
    contains "$(options_of six)" "[::1]:/v"
    contains "$(options_of v3)" vers=3 rsize=16384
    contains "$(options_of v40)" vers=4.0
    contains "$(options_of v41)" vers=4.1
    equal "$(options_of auto | wc -l)" 1
    for name in auto six v3 v40 v41; do
        echo "$name" >"mnt/$name/$name"
        holds "/srv/nfs/v/$name" "$name"
    done
    touch mnt/more/beneath
    test -e /srv/nfs/v/sub/beneath
    refuses_writes mnt/ro
    berthctl delete -f all.conf --wait
    nothing_left
    apply <<<"volumes = ( $(share again 127.0.0.1 /v) );"
    holds mnt/again/v3 v3
    eventually is volume again '[.health, .usage.capacity > 0]' '["healthy",true]'
    delete -f applied.conf
}

errors() {
    config <<END
volumes = ( $(share host nowhere.invalid /v), $(share export 127.0.0.1 /absent),
  $(share port 127.0.0.1 /v 'mount_options = [ "vers=4.2", "port=9" ];'),
  $(share denied 127.0.0.1 /usr 'mount_options = [ "vers=3" ];') );
END
    launch
    eventually reports 'no such host "nowhere.invalid"' "/absent: no such export" \
        "connection was refused" "/usr: access denied"
    mkdir /srv/nfs/absent
    berthctl retry export
    berthctl wait volume:export --timeout 60s
    config </dev/null
    reload

    mv /sbin/mount.nfs /sbin/mount.nfs.away
    apply_without_waiting <<<"volumes = ( $(share tool 127.0.0.1 /v) );"
    eventually reports "nfs-common" "not installed"
    mv /sbin/mount.nfs.away /sbin/mount.nfs
    delete -f applied.conf
    exits 2 berthctl check "${DRIVER_OPTIONS[@]}" -f - <<<"volumes = ( $(share bad nas:/v /v) );"
    says "the path goes in export"
}

# mount.nfs looks for statd, and tries to start it. Both are made to fail.
no_statd() {
    kill "$(</run/rpc.statd.pid)"
    mount --bind /bin/false /sbin/start-statd
    config <<<"volumes = ( $(share v3 127.0.0.1 /srv/nfs/v 'mount_options = [ "vers=3" ];') );"
    launch
    eventually reports "version 3 needs rpc.statd" "add nolock"
    umount /sbin/start-statd
    rpc.statd --no-notify
    berthctl retry
    settle
    config </dev/null
    reload
}

classes() {
    local kept

    mkdir /srv/nfs/pool /srv/nfs/squashed
    mount -t tmpfs -o mode=777 squashed /srv/nfs/squashed
    exportfs -o rw,root_squash,no_subtree_check,fsid=7 127.0.0.1:/srv/nfs/squashed
    config <<END
classes = (
  { name = "plain"; type = "nfs"; root_uid = 12; params = { server = "127.0.0.1"; export = "/pool"; }; },
  { name = "again"; type = "nfs"; reclaim = "recycle";
    params = { server = "127.0.0.1"; export = "/squashed"; }; } );
END
    start
    apply <<<"claims = ( { name = \"a\"; class = \"plain\"; $(at a) },
        { name = \"b\"; class = \"again\"; $(at b) } );"
    kept=/srv/nfs/squashed/$(field claim b .volume)
    echo one >mnt/a/file
    echo two >mnt/b/.hidden
    ln -s /srv/nfs/v mnt/b/link
    touch /srv/nfs/v/outside
    holds /srv/nfs/pool/n1-a/file one
    equal "$(stat -c '%u %a' /srv/nfs/pool/n1-a)" "12 755"
    equal "$(stat -c %U "$kept/.hidden")" nobody

    start_container mnt/a
    berthctl delete -f applied.conf
    eventually reports "held by a mount at $T/container"
    holds /srv/nfs/pool/n1-a/file one
    end_process "$!"
    berthctl retry
    settle
    is_empty /srv/nfs/pool
    is_empty "$kept"
    test -e /srv/nfs/v/outside
    nothing_left
}

stale() {
    mkdir /srv/nfs/brief
    config <<<"volumes = ( $(share brief 127.0.0.1 /brief) );"
    start
    occupy mnt/brief
    rmdir /srv/nfs/brief
    mkdir /srv/nfs/brief
    echo new >/srv/nfs/brief/file
    berthctl get volumes
    eventually holds mnt/brief/file new
    settle
    reports 'workload "volume:brief"' "restart"
    contains "$(<log)" "stale: 127.0.0.1 no longer knows"
    berthctl retry brief
    not reports "restart" 2>/dev/null
    config </dev/null
    reload
}

manual_example() {
    mkdir -p /srv/nfs/srv/{media,claims}
    example nfs | config
    start
    echo one >/srv/media/file
    echo two >/srv/uploads/file
    holds /srv/nfs/srv/media/file one
    holds /srv/nfs/srv/claims/n1-uploads/file two
    config </dev/null
    reload
}

conformance() {
    mkdir /srv/nfs/many
    cat >test.conf <<END
classes = ( { name = "c"; type = "nfs"; params = { server = "127.0.0.1"; export = "/many"; }; } );
END
    berthctl driver test "$(driver_file nfs)" -f test.conf
    is_empty /srv/nfs/many
}

recycles_an_export() {
    mkdir -p /srv/nfs/whole/.folder
    config <<END
volumes = ( { name = "v"; type = "nfs"; reclaim = "recycle";
              params = { server = "127.0.0.1"; export = "/whole"; }; } );
END
    start
    apply <<<"claims = ( { name = \"a\"; volume = \"v\"; $(at a) } );"
    test -d mnt/a/.folder
    delete claim a
    is_empty /srv/nfs/whole
}

# shares FIRST LAST
shares() {
    local number

    echo "volumes = ("
    for ((number = $1; number <= $2; number++)); do
        share "s$number" 127.0.0.1 /v && echo ,
    done
    echo ");"
}

all_are() {
    equal "$(berthctl get volumes --json | jq -r '[.[] | select(.type == "nfs").health] | unique[]')" "$1"
}

outage() {
    local table

    mkdir site
    echo kept >/srv/nfs/v/kept
    shares 1 10 >leaving.conf
    shares 11 20 >staying.conf
    start
    berthctl apply -f leaving.conf --wait >/dev/null
    berthctl apply -f staying.conf --wait >/dev/null
    occupy mnt/s1
    mkfifo go
    background bash -c 'exec >mnt/s2/dirty && read -r <go && echo unwritten && : >written && sleep 600'
    eventually test -e /srv/nfs/v/dirty
    pause_nfs_server
    echo >go
    eventually test -e written
    eventually all_are unreachable
    berthctl status --timeout 20s >/dev/null
    berthctl apply -f - --wait --timeout 20s <<<"volumes = ( $(folder site "$(at site)") );"

    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    berthctl delete -f leaving.conf --wait --timeout 150s >/dev/null
    equal "$(mounts | grep -c '/s[0-9]*$')" 20

    # One that is declared while the server is down.
    apply_without_waiting <<<"volumes = ( $(share late 127.0.0.1 /v) );"
    eventually reports "cannot mount 127.0.0.1:/v"
    resume_nfs_server
    berthctl wait volume:late
    holds mnt/s20/kept kept
    holds mnt/late/kept kept
    eventually all_are healthy
    berthctl delete -f staying.conf --wait >/dev/null
    delete -f applied.conf
    eventually not pgrep -P "$DAEMON"
}

echo "127.0.0.1 localhost nas.example" >/etc/hosts
sed -i "s/^hosts:.*/hosts: files/" /etc/nsswitch.conf
start_nfs_server
exportfs -o rw,no_root_squash,no_subtree_check,fsid=0 "[::1]:/srv/nfs"
modprobe loop
run_cases versions errors no_statd classes recycles_an_export stale manual_example conformance outage
