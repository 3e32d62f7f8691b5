#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Debian's Podman as a client of the plugin.

source "$BATS_TEST_DIRNAME/real.bash"

engine() {
    sandboxed_podman "$@"
}

run_container() {
    engine run --network none --pull never --cgroup-parent "/$CGROUP" --ulimit nofile=1024:1024 \
        --ulimit nproc=1024:1024 "$@"
}

remove_container() {
    engine rm --force --time 0 "$1"
}

# prepare SECONDS: how patient Podman is.
prepare() {
    configure_podman "$1"
    prepare_engine
    engine import --quiet image.tar box
}

# cannot_start VOLUME COMMAND: a status from 125 up is Podman's own, and not the command's.
cannot_start() {
    local code=0

    once "$@" || code=$?
    ((code >= 125)) || fail "the container started, and exited with $code"
}

@test "Podman makes, fills, reads and removes a volume, which cp and a restart leave mounted" {
    prepare 120
    lives_and_goes
    is_protected_and_copied
}

@test "Podman uses the configuration's volumes, but neither rm nor prune removes them" {
    prepare 120
    engine volume reload
    equal "$(engine volume ls --format '{{.Driver}} {{.Name}}' | sort)" $'berth kept\nberth site'
    keep one kept
    once kept 'echo row >/data/rows'
    counts_are 1
    remove_container one
    eventually nothing_mounted
    not engine volume rm kept
    engine volume prune --force 2>&1 | grep "was not made by a container engine"
    engine volume reload
    equal "$(once kept 'busybox cat /data/rows')" row
    holds site/index hello
}

@test "after an Unmount that failed, Podman's next run has the volume without a Mount" {
    prepare 120
    engine volume create --driver berth -o class=small db
    keep web db
    engine exec web sh -c 'echo row >/data/rows'
    stop
    remove_container web || true # the Unmount fails, here or in the clean-up process of Podman's
    start
    counts_are 1
    keep next db
    counts_are 1
    equal "$(engine exec next busybox cat /data/rows)" row
    remove_container next
    counts_are 1

    delete workload "$(berthctl get workloads --json | jq -r '.[0].name')"
    cannot_start db 'echo lost >/data/rows'
    is_empty run/workloads
    engine volume unmount db
    equal "$(once db 'busybox cat /data/rows')" row
    eventually nothing_mounted
}

@test "when Podman gives up on a slow volume no holder stays, and its next run works" {
    with_puppet false
    prepare 3
    engine volume reload
    touch hang slow/here
    cannot_start slow true
    eventually holders_are
    is volume slow .step stage
    rm hang
    equal "$(once slow 'busybox ls /data')" here
}

@test "berthctl imports what podman volume export has written" {
    local folder

    prepare 120
    engine volume create old
    folder=$(engine volume inspect --format '{{.Mountpoint}}' old)
    mkdir "$folder/inner"
    echo row >"$folder/inner/table"
    ln "$folder/inner/table" "$folder/again"
    ln -s inner/table "$folder/link"
    chown -R 999:999 "$folder/inner"
    rm site/index
    engine volume export old | berthctl import site -f -
    diff -r --no-dereference "$folder" site
    equal "$(stat -c '%u %h' site/again)" "999 2"
}
