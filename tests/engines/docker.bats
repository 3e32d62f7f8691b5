#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Debian's Docker as a client of the plugin.

source "$BATS_TEST_DIRNAME/real.bash"

engine() {
    sandboxed_docker "$@"
}

run_container() {
    engine run --network none --pull never --ulimit nofile=1024:1024 "$@"
}

remove_container() {
    engine rm --force "$1"
}

prepare() {
    prepare_engine
    start_dockerd
    engine import image.tar box
}

@test "Docker makes, fills, reads and removes a volume, which cp and a restart leave mounted" {
    prepare
    lives_and_goes
    is_protected_and_copied
}

@test "Docker uses the configuration's volumes, cannot remove them, and when killed leaves a holder" {
    prepare
    equal "$(engine volume ls --format '{{.Driver}} {{.Name}}' | sort)" $'berth kept\nberth site'
    equal "$(once site 'busybox cat /data/index')" hello
    exits 1 engine volume rm kept
    says "was not made by a container engine"
    engine volume prune --force
    is claim kept .phase bound

    keep early kept
    stop
    remove_container early 3>&- & # Docker sends its Unmount again until berthd is back
    eventually grep -q "Unable to connect to plugin" dockerd.log
    start
    eventually nothing_mounted

    keep one kept
    keep two kept
    counts_are 1 1
    remove_container two
    counts_are 1
    holder=$(berthctl get workloads --json | jq -r '.[0].name')
    # shellcheck disable=SC2016  # the inner shell expands it
    inside sh -c 'kill -KILL "$(cat /run/dockerd.pid)" "$1"' - "$(engine inspect --format '{{.State.Pid}}' one)"
    holders_are "$holder=1"
    delete workload "$holder"
    nothing_mounted
}

@test "a volume of Docker's is resized under a running container, within its class's limits" {
    prepare
    apply <<<'classes = ( { name = "xfs"; type = "loop-block"; fs = "xfs"; max_size = "1GiB"; } );'
    exits 1 engine volume create --driver berth -o class=xfs -o size=2GiB big
    says max_size
    engine volume create --driver berth -o class=xfs -o size=300MiB db
    keep user db
    not engine exec user busybox fallocate -l 400M /data/rows
    berthctl resize db +300MiB
    engine exec user busybox fallocate -l 400M /data/rows
    exits 1 berthctl resize db 2GiB
    says max_size
    is claim db '[.owner, .actual_size]' "[\"docker\",$((600 * MiB))]"
    remove_container user
    engine volume rm db
}
