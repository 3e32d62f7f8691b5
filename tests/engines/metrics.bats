#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The metrics. Where berthd listens, it does so in a network of its own.

source "$BATS_TEST_DIRNAME/engines.bash"

fetch() {
    offline curl -sS --noproxy '*' --globoff --max-time 30 "$@"
}

# value SAMPLE
value() {
    berthctl metrics | awk -v sample="$1" '$1 == sample { print $2 }'
}

# metric SAMPLE VALUE
metric() {
    equal "$1 $(value "$1")" "$1 $2"
}

wake_ups() {
    awk '/^voluntary_ctxt_switches/ { print $2 }' "/proc/$DAEMON/status"
}

sleeps() {
    local before

    before=$(wake_ups)
    sleep 1.5
    equal "$(wake_ups)" "$before"
}

@test "the metrics tell what is wanted, what is so and what it took, and promtool accepts them" {
    mkdir site
    config <<END
claims = ( { name = "db"; size = "32MiB"; $(at db) } );
volumes = ( $(folder site "$(at site)"), $(given_image absent "$(at absent)"), $(folder idle) );
END
    launch
    berthctl wait claim:db volume:site --timeout 30s
    eventually metric 'berth_volume_failing{volume="absent",claim="",driver="loop-block"}' 1
    berthctl metrics >page
    promtool check metrics <page
    equal "$(grep -v '^#' page | cut -d ' ' -f 1 | sort | uniq -d)" ""
    for kind in workloads mounts volumes; do
        metric "berth_$kind{state=\"desired\"}" 3
        metric "berth_$kind{state=\"actual\"}" 2
    done
    metric berth_converged 0
    metric 'berth_claims{phase="bound"}' 1
    metric 'berth_volume_health{volume="absent",claim="",driver="loop-block",health="missing"}' 1
    (($(value 'berth_step_duration_seconds_count{driver="loop-block",step="open",result="failed"}') > 0))

    step='driver="loop-block",step="format",result="done"'
    metric "berth_step_duration_seconds_bucket{$step,le=\"0.0001\"}" 0
    metric "berth_step_duration_seconds_bucket{$step,le=\"120\"}" 1
    metric "berth_step_duration_seconds_bucket{$step,le=\"+Inf\"}" 1
    metric "berth_step_duration_seconds_count{$step}" 1
    jq -e '. > 0.0001 and . < 120' <<<"$(value "berth_step_duration_seconds_sum{$step}")"
    not grep 'step="publish",result="try-again"' page

    db='volume="n1-db",claim="db",driver="loop-block"'
    metric "berth_volume_capacity_bytes{$db}" "$(capacity mnt/db)"
    metric "berth_volume_health{$db,health=\"healthy\"}" 1
    used=$(value "berth_volume_used_bytes{$db}")
    fallocate -l 8MiB mnt/db/rows
    eventually metric "berth_volume_used_bytes{$db}" $((used + 8 * MiB))
    not cp /dev/zero mnt/db/all
    eventually metric "berth_volume_health{$db,health=\"nearly-full\"}" 1

    echo nonsense >etc/conf.d/bad.conf
    not berthctl reload
    metric berth_config_accepted 0
}

@test "an isolated driver's restarts are counted, and a broken driver is shown" {
    with_puppet true
    echo rubbish >'drivers/a"b\c.so'
    start
    eventually is driver puppet '.pid > 0' true
    metric 'berth_driver_restarts_total{driver="puppet"}' 0
    kill -KILL "$(field driver puppet .pid)"
    eventually metric 'berth_driver_restarts_total{driver="puppet"}' 1
    berthctl driver restart puppet
    metric 'berth_driver_restarts_total{driver="puppet"}' 2
    metric "berth_driver_up{driver=\"puppet\",file=\"$T/drivers/puppet.so\"}" 1
    berthctl metrics >page
    grep -F 'a\"b\\c.so"} 0' page
    promtool check metrics <page
}

@test "they are served over HTTP while the configuration says so" {
    own_network
    config </dev/null
    start
    not grep -q microhttpd "/proc/$DAEMON/maps"
    config <<<'metrics = { listen = "127.0.0.1:9469"; };'
    reload
    fetch --fail --dump-header head http://127.0.0.1:9469/metrics >page
    promtool check metrics <page
    equal "$(cat page)" "$(berthctl metrics)"
    grep -i '^content-type: text/plain; version=0.0.4' head
    contains "$(fetch --head http://127.0.0.1:9469/metrics)" "200 OK"
    contains "$(fetch -i http://127.0.0.1:9469/)" 404 /metrics
    contains "$(fetch -i -d '{"Name":"db"}' http://127.0.0.1:9469/VolumeDriver.Create)" 404
    contains "$(fetch -i -d x http://127.0.0.1:9469/metrics)" 405
    crash
    start
    fetch --fail http://127.0.0.1:9469/metrics >page

    background nsenter --net="$NETWORK" socat TCP-LISTEN:9470,bind=127.0.0.1,fork /dev/null
    eventually offline socat /dev/null TCP:127.0.0.1:9470
    edit_config s/9469/9470/
    exits 0 reload
    says "metrics: cannot listen on 127.0.0.1:9470: Address already in use"
    reports "Address already in use"
    edit_config 's/127.0.0.1:9470/[::1]:9469/'
    reload
    fetch --fail 'http://[::1]:9469/metrics' >page
    exits 7 fetch http://127.0.0.1:9469/metrics
    config </dev/null
    reload
    exits 7 fetch 'http://[::1]:9469/metrics'
}

@test "clients that say nothing keep no scrape out for good, and idle listeners never wake berthd" {
    own_network
    config <<<"metrics = { listen = \"127.0.0.1:9469\"; }; docker = { socket = \"$T/berth.sock\"; };"
    start
    # shellcheck disable=SC2016  # the inner shell expands these
    background nsenter --net="$NETWORK" bash -c \
        'for _ in {1..40}; do exec {fd}<>/dev/tcp/127.0.0.1/9469; done; exec sleep 600'
    eventually grep -qx sleep "/proc/$!/comm"
    berthctl status
    fetch --fail http://127.0.0.1:9469/metrics >page
    end_process $!
    background socat -u "UNIX:$T/berth.sock" /dev/null
    eventually sleeps
}
