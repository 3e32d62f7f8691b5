#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# mount -t berth, through the real mount(8) and umount(8).

source "$BATS_TEST_DIRNAME/engines.bash"

# Puts mount.berth in this namespace's /sbin, and declares the claim "db" and the volume "site".
prepare() {
    local sbin

    sbin=$(realpath /sbin)
    mkdir helper site a b
    ln -s "${PROGRAMS[0]%/*}/mount.berth" helper
    PATH=$T/helper:$PATH
    mount -t overlay -o "lowerdir=$T/helper:$sbin" helper "$sbin"
    echo hello >site/index
    unset INVOCATION_ID
    A=mount${T//\//:}:a
    config <<END
claims = ( { name = "db"; size = "32MiB"; } );
volumes = ( $(folder site) ${1:+, $1} );
END
}

@test "mount gives a claim's filesystem, and umount lets it go with its data" {
    prepare
    start
    exits 0 mount -t berth db a
    equal "$output" ""
    mounted a
    (($(capacity a) < 32 * MiB))
    echo row >a/rows
    holders_are "$A=1"
    umount a
    eventually is_bare
    holders_are
    not has_event drift "$A"
    [[ -d a ]]

    exits 0 mount -v -t berth -o ro,sub_path=. db new/deep
    says "db mounted on $T/new/deep"
    holds new/deep/rows row
    refuses_writes new/deep
    umount new/deep
    eventually is_bare
    eventually test ! -e new
}

@test "fstab: mount -a twice is harmless, and the usual options are taken" {
    prepare
    start
    mkdir site/img "with space"
    cat >fstab <<END
db    $T/a              berth  defaults                                       0 0
site  $T/b              berth  ro,_netdev,nofail,x-systemd.mount-timeout=5s   0 0
site  $T/with\\040space berth  auto,nouser,comment=x,X-a=b,sub_path=img,timeout=1m,run_dir=$T/run 0 0
site  $T/never          berth  noauto                                         0 0
gone  $T/gone           berth  nofail                                         0 0
END
    exits 0 mount -a -T fstab
    says 'there is no volume or claim "gone"'
    table=$(mount_table)
    exits 0 mount -a -T fstab
    equal "$(mount_table)" "$table"
    mounted a
    mounted b
    unmounted never
    refuses_writes b
    touch "with space/logo"
    [[ -e site/img/logo ]]
    umount a b "with space"
    eventually is_bare
    holders_are
}

@test "an fstab entry that would fail a boot under systemd is warned of" {
    prepare
    start
    cover /run
    mkdir -p /run/systemd/system
    export LIBMOUNT_FSTAB=$T/fstab
    printf 'site %s berth %s 0 0\n' "$T/a" defaults "$T/b" _netdev >fstab
    exits 0 mount "$T/a"
    says "add _netdev"
    exits 0 mount "$T/b"
    equal "$output" ""
}

@test "umount followed at once by mount works, with the same volume or another" {
    prepare "$(image solo 'access = "one-workload";' 16MiB)"
    start
    for name in db db site site db solo solo db site db db db; do
        mount -t berth "$name" a
        mounted a
        if [[ $name == site ]]; then holds a/index hello; else [[ ! -e a/index ]]; fi
        umount a
    done
    mount -t berth solo a
    exits 32 mount -t berth solo b
    says one-workload "$A"
    umount a
    mount -t berth solo b
    umount b
    eventually is_bare
    holders_are
}

@test "what is mounted cannot be deleted, but can be as soon as umount returns" {
    prepare
    start
    apply <<<'claims = ( { name = "tmp"; size = "16MiB"; } );'
    mount -t berth tmp a
    exits 1 berthctl delete claim tmp
    says "$A"
    umount a
    delete claim tmp

    mount -t berth site a
    config </dev/null
    exits 2 berthctl reload
    says "$A"
    umount a
    reload
    is_bare
}

@test "bad names, options and paths are errors that mount nothing" {
    prepare
    start
    exits 32 mount -t berth stie a
    says "mount.berth: $T/a: there is no volume or claim \"stie\"; did you mean \"site\"?"
    exits 1 mount -t berth -o raedonly site a
    says 'unknown option "raedonly"'
    exits 1 mount -t berth -o noexec site a
    says noexec mount_options
    exits 1 mount -t berth -o timeout=soon site a
    says timeout soon
    exits 1 mount -t berth -o sub_path site a
    says "needs a value"
    exits 1 mount -t berth -o sub_path=../etc site a
    says sub_path
    exits 1 mount -t berth "$T/etc/conf.d" a
    says "is a path, not the name"
    exits 1 mount -t berth site $'bad\xff'
    says UTF-8
    exits 1 mount.berth site
    says usage
    exits 1 mount.berth site a -N /proc/self/ns/mnt
    exits 32 mount -t berth n1-db a
    says 'reached only through claim = "db"'
    exits 32 mount -t berth site "$T/state/x"
    says "not for mounts"
    exits 0 mount -f -t berth site a
    exits 32 mount -f -t berth stie a
    is_bare
    holders_are
    exits 0 mount -s -n -t berth -o raedonly site a
    exits 1 mount -t berth -o remount,ro site a
    says "remount is not supported"
}

@test "a path that has a mount is refused, and that mount left alone" {
    prepare "$(folder etc "at = \"$T/c\";")"
    start
    mount -t berth site a
    mount -t tmpfs foreign b
    table=$(mount_table)
    exits 32 mount -t berth db a
    says '"site" is mounted there already'
    exits 32 mount -t berth -o ro site a
    says read-write
    exits 32 mount -t berth site b
    says "a mount that Berth did not make"
    exits 32 mount -t berth site c
    says 'already the path of volume "etc"'
    equal "$(mount_table)" "$table"
    eventually holders_are "$A=1"
}

@test "a file of the volume's name in the working folder does not confuse it" {
    prepare
    start
    mount -t berth site a # mount(8) passes $T/site
    holds a/index hello
    umount a
    mkdir cwd
    ln -s "$T/b" cwd/site
    env -C cwd mount -t berth site "$T/a"
    holds a/index hello
    umount a
    mkdir cwd/db
    ln -sfn db cwd/site
    exits 1 env -C cwd mount -t berth site "$T/a"
    env -C cwd mount -c -t berth site "$T/a"
    holds a/index hello
}

@test "a mount that fails, times out or is killed leaves no holder" {
    prepare "$(given_image absent)"
    with_puppet false
    start
    exits 32 mount -t berth absent a
    says absent.img
    eventually holders_are

    touch hang
    exits 32 mount -t berth -o timeout=300ms slow a
    says "timed out"
    eventually holders_are
    background mount.berth slow a
    eventually holders_are "$A=0"
    end_process $!
    eventually holders_are

    background mount.berth slow a
    eventually holders_are "$A=0"
    crash
    rm hang
    start
    holders_are
    is_bare
}

@test "a network volume is tried until the time-out, which has the cause" {
    prepare '{ name = "far"; type = "nfs"; params = { server = "127.0.0.1"; export = "/none"; }; }'
    own_network
    start
    background mount -t berth -o timeout=1m far b 2>refusal
    eventually has_event failed far
    exits 32 mount -t berth -o timeout=300ms far a
    says "timed out: " 127.0.0.1:/none
    eventually holders_are "${A%a}b=0"
    berthctl drain
    not wait $!
    contains "$(cat refusal)" drained
    eventually holders_are
}

@test "a mount outlasts a restart, and ends with an umount meanwhile, a delete or a reboot" {
    prepare
    start
    mount -t berth db a
    mount -t berth site b
    table=$(mount_table)
    crash
    start
    equal "$(mount_table)" "$table"
    stop
    umount b
    start
    holders_are "$A=1"
    unmounted b
    delete workload "$A"
    is_bare

    mount -t berth db a
    reboot_machine
    start
    holders_are
    is_bare
}

@test "without berthd it fails at once, but an entry for the boot waits" {
    prepare
    exits 32 mount -t berth site a
    says "berthd is not running"
    exits 32 mount -t berth -o _netdev,timeout=200ms site a
    background mount -t berth -o _netdev site a 2>waiting
    pid=$!
    eventually grep -q "waiting for berthd" waiting
    start
    wait "$pid"
    holds a/index hello
}

@test "in a namespace that berthd's mounts do not reach, it fails and leaves nothing" {
    prepare
    start
    exits 32 unshare --mount --propagation private mount -t berth site a
    says "do not reach this mount namespace"
    holders_are
    is_bare
}
