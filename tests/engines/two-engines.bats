#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Debian's Docker and Podman on one socket.

source "$BATS_TEST_DIRNAME/real.bash"

@test "Podman's reload and prune remove its own volume, and leave Docker's" {
    configure_podman 120
    prepare_engine
    start_dockerd
    sandboxed_docker volume create --driver berth -o class=small db
    sandboxed_podman volume create --driver berth -o class=small scratch
    sandboxed_podman volume reload
    sandboxed_podman volume prune --force || true # it reports the volumes that it may not remove
    settle
    equal "$(find state -name '*.img' -printf '%f\n' | sort)" $'n1-db.img\nn1-kept.img'
    is claim db .engine docker
    sandboxed_docker volume rm db
    settle
    equal "$(find state -name '*.img' -printf %f)" n1-kept.img
}

@test "Docker makes no local volume in place of Berth's while berthd stops" {
    with_puppet false
    prepare_engine
    start_dockerd
    sandboxed_docker volume inspect site
    touch hang # the step keeps berthd stopping for 2 s
    apply_without_waiting <<<"workloads = ( $(workload w 'volume = "slow";') );"
    eventually is volume slow .step stage
    kill -TERM "$DAEMON"
    eventually grep -q "berthd is stopping" log
    sandboxed_docker volume create site || true # it fails if berthd is gone already
    stop
    [[ ! -e docker/volumes/site ]]
}
