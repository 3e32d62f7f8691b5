#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Mounts that show other owners than the disk has, and a context that the kernel cannot give.

load ../system/harness

owner() {
    stat -c %u:%g "$1"
}

@test "an idmap shifts owners both ways, outlasts a restart, and follows an edit" {
    config <<END
volumes = ( $(image v "$(at v)" 16MiB) );
workloads = ( $(workload w 'volume = "v"; idmap = "0:100000:65536";'),
    $(workload part 'volume = "v"; idmap = "0:300000:10"; sub_path = "sub"; read_only = true;') );
END
    start
    install -o 5 -g 7 /dev/null mnt/v/sub/file
    equal "$(owner mnt/w) $(owner mnt/w/sub/file) $(owner mnt/part/file)" \
        "100000:100000 100005:100007 300005:300007"
    (cd mnt/w && setpriv --reuid 100000 --regid 100000 --clear-groups touch made)
    equal "$(owner mnt/v/made)" 0:0
    refuses_writes mnt/part
    is workload w '.mounts[0].idmap' 0:100000:65536
    equal "$(pgrep -cP "$DAEMON" -x berthd -r Z)" 0

    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    edit_config s/100000/200000/
    reload
    equal "$(owner mnt/w/sub/file)" 200005:200007
    edit_config 's/idmap = "0:200000:65536";//'
    reload
    equal "$(owner mnt/w/sub/file)" 5:7
}

@test "a filesystem that has no idmap is not mounted without it" {
    mkdir d
    mount -t ramfs none d
    config <<<"volumes = ( $(folder d) ); workloads = ( $(workload w 'volume = "d"; idmap = "0:100000:65536";') );"
    launch
    eventually reports "this kernel has no idmap for the volume's filesystem"
    unmounted mnt/w
}

@test "without SELinux, a volume with a context is not mounted" {
    cover /sys/fs
    config <<<"volumes = ( $(image v "selinux_context = \"system_u:object_r:data_t:s0\"; $(at v)" 16MiB) );"
    launch
    eventually reports "SELinux is off or has no policy"
    unmounted mnt/v
    unmounted run/volumes/v
}
