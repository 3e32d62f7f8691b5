# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# A real engine, kept to itself. It has process and network namespaces of its own, and a mount
# namespace that follows the test's. Its data is in $T, the machine's folders that it would write to
# are covered, and its containers' cgroups lie under one that is removed afterwards.

source "$BATS_TEST_DIRNAME/engines.bash"

eval "harness_$(declare -f teardown)"

teardown() {
    local result=0

    if [[ -n ${SANDBOX:-} ]]; then
        [[ ! -f $T/dockerd.log ]] || tail -n 5 "$T/dockerd.log"
        kill -KILL "$SANDBOX" # and with the first process of its namespace, all the others
        eventually has_exited "$SANDBOX" || result=1
        eventually remove_cgroups || result=1
    fi
    harness_teardown || result=1
    return "$result"
}

remove_cgroups() {
    local top

    for top in /sys/fs/cgroup/{,*/}"$CGROUP"; do
        [[ ! -d $top ]] || find "$top" -depth -type d -delete || return
    done
}

# Starts berthd as a plugin, makes the sandbox, and packs the files of an image into image.tar.
prepare_engine() {
    local folder

    mkdir -p site image/bin home
    echo hello >site/index
    cp /bin/busybox image/bin
    ln -s busybox image/bin/sh
    tar -C image -cf image.tar .
    config <<END
docker = { socket = "/run/docker/plugins/berth.sock"; };
classes = ( { name = "small"; type = "loop-block"; size = "16MiB"; } );
volumes = ( $(folder site) );
claims = ( { name = "kept"; class = "small"; } );
END
    for folder in /run /opt /var/lib /dev/shm /etc/{docker,cni}; do
        [[ ! -d $folder ]] || cover "$folder"
    done
    start

    CGROUP=${T##*/}
    background unshare --net --pid --mount --propagation slave --fork --kill-child --mount-proc \
        sh -c 'while :; do sleep 600; done' 2>sandbox.log
    eventually pgrep --parent $! --exact sh
    SANDBOX=$(pgrep --parent $! --exact sh)
}

# Runs a command in the sandbox, where nothing of the user's environment leads to another engine.
inside() {
    nsenter --target "$SANDBOX" --net --pid --mount --wdns="$T" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin \
        HOME="$T/home" TMPDIR="$T/home" CONTAINERS_CONF="$T/containers.conf" "$@"
}

sandboxed_docker() {
    inside docker --host "unix://$T/docker.sock" "$@"
}

start_dockerd() {
    inside dockerd --host "unix://$T/docker.sock" --data-root "$T/docker" --pidfile /run/dockerd.pid \
        --storage-driver vfs --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "/$CGROUP" \
        --iptables=false --ip-forward=false --ip-masq=false --bridge=none >>dockerd.log 2>&1 3>&- &
    eventually sandboxed_docker version
}

sandboxed_podman() {
    inside podman --root "$T/podman" --storage-driver vfs --runtime runc --cgroup-manager cgroupfs \
        --events-backend none "$@"
}

# configure_podman SECONDS: how patient it is.
configure_podman() {
    cat >containers.conf <<END
[engine]
volume_plugin_timeout = $1

[engine.volume_plugins]
berth = "/run/docker/plugins/berth.sock"
END
}

# ---- For these, each engine's file defines engine, run_container and remove_container.

# once VOLUME SCRIPT: runs a container that has the volume at /data.
once() {
    run_container --rm -v "$1:/data" box sh -c "$2"
}

# keep NAME VOLUME: starts one that stays.
keep() {
    run_container --detach --name "$1" -v "$2:/data" box sh -c 'exec busybox sleep 600'
}

counts_are() {
    equal "$(berthctl get workloads --json | jq -r 'map(.holds) | join(" ")')" "$*"
}

# The whole life of a volume.
lives_and_goes() {
    local table

    not engine volume create --driver berth -o siez=1G db 2>error
    contains "$(cat error)" 'unknown option "siez"; did you mean "size"?'
    engine volume create --driver berth -o size=32M -o class=small db
    is claim db '[.owner, .size]' "[\"docker\",$((32 * MiB))]"
    equal "$(engine volume inspect db | jq -c '.[0].Status | [.size, .phase]')" '["32MiB","bound"]'
    exits 1 once db 'echo row >/data/rows && busybox dd if=/dev/zero of=/data/big bs=1M count=33'
    says "No space left"
    equal "$(once db 'busybox rm /data/big && busybox cat /data/rows')" row
    eventually nothing_mounted

    keep web db
    counts_are 1
    table=$(berth_mounts)
    engine cp site/index web:/data/copied
    engine cp web:/data/rows rows
    holds rows row
    counts_are 1
    crash
    start
    engine cp web:/data/copied copied
    holds copied hello
    counts_are 1
    equal "$(berth_mounts)" "$table"
    engine exec web sh -c 'echo more >>/data/rows'
    not engine volume rm db
    remove_container web
    eventually nothing_mounted

    equal "$(once db 'busybox cat /data/rows')" $'row\nmore'
    engine volume rm db
    settle
    equal "$(find state -name '*.img' -printf %f)" n1-kept.img
}

# A protected volume and its copy, of which only the copy can be removed.
is_protected_and_copied() {
    engine volume create --driver berth -o class=small -o protect=true db
    once db 'echo row >/data/rows'
    engine volume create --driver berth -o from=db -o root_uid=root copy
    equal "$(once copy 'busybox cat /data/rows')" row
    eventually nothing_mounted
    engine volume rm copy
    exits 1 berthctl delete claim db
    says "berthctl unprotect db"
    not engine volume rm db
    engine volume prune --force || true # Podman reports the refusal as a failure
    crash
    start
    engine volume prune --force || true
    is claim db '[.phase, .protect]' '["bound",true]'
    equal "$(once db 'busybox cat /data/rows')" row
    eventually nothing_mounted

    exits 1 berthctl unprotect kept
    says "not made by a container engine"
    exits 0 berthctl unprotect db
    says "no longer protected"
    engine volume rm db
    settle
    equal "$(find state -name '*.img' -printf %f)" n1-kept.img
}

berth_mounts() {
    mount_table | grep -F " $T/run/"
}

nothing_mounted() {
    holders_are "" && equal "$(berth_mounts)$(loops)" ""
}
