# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# usage: cluster-cases.sh old|new
# The two guests of cluster.bats. The new node also has the target and etcd. They take turns
# through files in /shared, as does the host, which freezes the old node.

source "${BASH_SOURCE[0]%/*}/iscsi.sh"

NODE=$1
SERVER=192.0.2.1
declare -A ADDRESS=([new]=$SERVER [old]=192.0.2.2)

tell() {
    echo "${2:-}" >"/shared/$1.part"
    mv "/shared/$1.part" "/shared/$1"
}

hear() {
    PATIENCE=300 eventually test -e "/shared/$1" -o -e /shared/ended
    test -e "/shared/$1"
}

join() {
    cat >etc/berth.conf <<END
node = { name = "$NODE"; };
cluster = { endpoints = [ "http://$SERVER:2379" ]; };
END
    start
}

# place NODE
place() {
    cat >db.conf <<END
volumes = ( { name = "disk"; type = "iscsi";
              params = { portals = [ "$SERVER" ]; iqn = "$TARGET_IQN"; lun = 1; }; } );
workloads = ( { name = "db"; node = "$1";
                mounts = ( { name = "data"; volume = "disk"; at = "/srv/db"; } ); } );
END
    berthctl apply --cluster -f db.conf
}

# Counts in "acknowledged" the rows that the disk has taken, and ends at the first that it has not.
write_rows() {
    local row

    exec 4>>/srv/db/rows
    for ((row = 1; ; row++)); do
        { echo "$row" >&4 && sync /srv/db/rows; } || break
        echo "$row" >acknowledged
        sleep 0.2
    done
}

old() {
    local writer table

    hear serving
    join
    place old
    eventually mountpoint /srv/db
    background write_rows
    writer=$!
    eventually grep -q '^[5-9]\|..' acknowledged
    tell writing

    hear thawed
    eventually has_exited "$writer"
    contains "$(dmesg)" "reservation conflict"
    eventually not mountpoint /srv/db
    eventually all_gone
    tell failed "$(<acknowledged)"
    echo "passed: old_writes_fail"

    hear checked
    place old
    eventually holds /srv/db/successor text
    table=$(grep /srv/db /proc/self/mountinfo)
    crash
    start
    equal "$(grep /srv/db /proc/self/mountinfo)" "$table"
    dd of=/srv/db/again conv=fsync status=none <<<text
    echo "passed: moves_back"
    tell returned
}

new() {
    local began rows

    background etcd --data-dir /run/etcd --listen-client-urls "http://$SERVER:2379" \
        --advertise-client-urls "http://$SERVER:2379" 2>etcd.log
    serve_named old new
    eventually grep -q "ready to serve client" etcd.log
    tell serving
    # The old node is the first to join, so the controller is frozen with it.
    hear writing
    join
    tell joined

    hear frozen
    began=$SECONDS
    place new
    eventually mountpoint /srv/db
    dd of=/srv/db/successor conv=fsync status=none <<<text
    echo "the new node wrote after $((SECONDS - began)) s"
    ((SECONDS - began >= 30)) || echo "passed: takes_over"
    rows=$(</srv/db/rows)
    tell moved

    hear failed
    berthctl delete --cluster workload db
    eventually all_gone
    e2fsck -fn /run/luns/1
    on_server 1 successor text
    on_server 1 rows "$rows"
    contains "$rows" "$(seq "$(</shared/failed)")"
    echo "passed: checks_clean"
    tell checked
    hear returned
}

modprobe -a virtio_net loop ext4 crc32c_generic
mkdir /shared
mount -t 9p -o trans=virtio,version=9p2000.L shared /shared
ip address add "${ADDRESS[$NODE]}/24" dev eth0
ip link set eth0 up
start_iscsi_initiator "$NODE"
BERTH_CASES='' run_cases "$NODE"
tell ended
