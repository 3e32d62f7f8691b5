#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Runs every block of commands in docs/operating.md, on the node that the page describes.

source "$BATS_TEST_DIRNAME/fstab.bash"

PAGE=$TOP/docs/operating.md

# block HEADING NUMBER: that block of the section, with its paths in $T.
block() {
    awk -v heading="## $1" -v wanted="$2" '
        /^## / { here = $0 == heading; count = 0 }
        /^```/ { inside = !inside; count += inside; next }
        here && inside && count == wanted' "$PAGE" |
        sed -e "s|/srv/|$T/srv/|g" -e "s|/etc/berth|$T/etc|g" -e "s|/var/lib/berth|$T/state|g"
}

# follow HEADING NUMBER: runs the block. Any command that fails, fails the test.
follow() {
    block "$@" >commands
    [[ -s commands ]]
    # shellcheck disable=SC1091  # it was just written
    source ./commands
}

systemctl() {
    case $* in
    "stop berthd") stop ;;
    "start berthd") spawn && eventually berthctl status ;;
    *) fail "the test has no stand-in for: systemctl $*" ;;
    esac
}

# What installing the packages does to the daemon; tests/package has the real ones.
apt-get() {
    stop
    spawn
}

set_up_web1() {
    mkdir -p srv/{pool,backup}
    mount -t tmpfs -o size=64M pool srv/pool
    truncate -s 16M disk.img
    plug disk
    cat >etc/berth.conf <<END
node = { name = "web1"; };
classes = ( { name = "fast"; type = "loop-block"; params = { pool = "$T/srv/pool"; }; } );
volumes = ( $(disk archive "$T/disk") );
claims = ( { name = "cache"; size = "16MiB"; $(at cache) } );
END
    echo "claims = ( { name = \"db\"; class = \"fast\"; size = \"64MiB\"; $(at db) } );" >etc/conf.d/db.conf
    start
    echo rows | tee mnt/{db,archive,cache}/file
}

has_its_data() {
    holds mnt/db/file rows && holds mnt/archive/file rows && holds mnt/cache/file rows &&
        berthctl status --check
}

@test "each block of the page is run below" {
    local heading number

    awk '/^## / { heading = substr($0, 4); count = 0 } /^```[a-z]/ { print ++count, heading }' "$PAGE" >blocks
    [[ -s blocks ]]
    while read -r number heading; do
        grep -qE "(follow|block) \"$heading\" $number\b" "$BATS_TEST_FILENAME" || fail "not run: $heading $number"
    done <blocks
}

@test "monitoring finds a full pool, and its steps make room" {
    set_up_web1
    follow "What to monitor" 1
    head -c 25M /dev/urandom >mnt/db/old
    berthctl snapshot db --name monday
    rm mnt/db/old
    sync mnt/db
    fallocate -l $(($(stat -f -c '%a * %S' srv/pool) - 2 * MiB)) srv/pool/other
    exits 1 berthctl status --check
    says "$T/srv/pool"
    follow "A full pool" 1
    (($(stat -f -c '%a * %S' srv/pool) > 45 * MiB))
    follow "A full pool" 2
    has_its_data
}

@test "a volume's disk and a pool's disk are replaced, and get their data from the backups" {
    set_up_web1
    follow "A failed disk" 1
    truncate -s 0 disk.img
    losetup --set-capacity "$(readlink disk)"
    exits 1 berthctl status --check
    says archive
    truncate -s 16M new.img
    plug new
    ln -sfn "$(readlink new)" disk
    follow "A failed disk" 2
    has_its_data

    berthctl snapshot db --name monday
    reboot_machine
    plug new
    ln -sfn "$(readlink new)" disk
    mount -t tmpfs -o size=64M new srv/pool
    launch
    eventually is claim db .phase lost
    follow "A failed disk" 3
    has_its_data
}

@test "the state folder is backed up and put back, and berthd upgraded, with no unmount" {
    set_up_web1
    table=$(mount_table)
    follow "Backing up the state folder" 1
    berthctl create claim later --size 16MiB
    follow "Backing up the state folder" 2
    follow "Upgrading" 1
    exits 1 berthctl get claim later
    equal "$(mount_table)" "$table"
    has_its_data
}

# The pools and the disk stay, and a new Berth runs with no configuration.
reinstall() {
    crash
    mounts | grep -v /srv/pool | tac | xargs umount
    loops | grep -vxF "$(readlink disk)" | xargs losetup -d
    remove_scratch run
    remove_scratch mnt
    find state -mindepth 1 -maxdepth 1 ! -name pools -exec rm -r {} +
    rm -r etc/*
    cat /proc/sys/kernel/random/uuid >new-boot-id
    mountpoint -q /proc/sys/kernel/random/boot_id || mount --bind new-boot-id /proc/sys/kernel/random/boot_id
    start
}

@test "a reinstalled machine finds its data, with a copy of the state folder and without" {
    set_up_web1
    berthctl snapshot db --name monday
    follow "Backing up the state folder" 1
    reinstall
    follow "Reinstalling the machine" 1
    has_its_data
    is snapshot db@monday .state ready
    reinstall
    follow "Reinstalling the machine" 2
    has_its_data
}

# plays CHANGED [OPTION...]: Ansible reports that many changed tasks.
plays() {
    ANSIBLE_HOME=$T/ansible ANSIBLE_REMOTE_TMP=$T/ansible ansible-playbook --inventory localhost, \
        --connection local --extra-vars ansible_python_interpreter=/usr/bin/python3 "${@:2}" play.yml \
        </dev/null >played 2>&1 || fail "$(cat played)" || return
    contains "$(cat played)" "changed=$1 " failed=0
}

@test "the Ansible play reports a change when there is one, also under --check, and only then" {
    start
    block "Ansible" 1 >play.yml
    plays 1 --check
    equal "$(mounts)" ""
    plays 1
    equal "$(stat -c '%U %a' srv/uploads)" "daemon 750"
    plays 0
    sed -i 's/64MiB/32MiB/' play.yml
    not plays 0
    contains "$(cat played)" "cannot shrink" "changed=0 " failed=1
}
