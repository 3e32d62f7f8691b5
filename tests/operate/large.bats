#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Queries on a node with over 500 mounts, where they check only what they are about.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

# start_large VOLUMES: with those, and with one more volume that has 501 mounts.
start_large() {
    mkdir common
    seq 501 | sed 's/.*/{ name = "w&"; mounts = ( { name = "m"; volume = "common"; } ); },/' |
        sed '1i workloads = (' | sed '$a );' >etc/conf.d/many.conf
    config <<<"volumes = ( $(folder common), $1 );"
    start
}

# The plain status, which passes over what is well, against that of --check, which looks at all.
statuses_agree() {
    equal "$(berthctl status | grep -v '^Health')" "$(berthctl status --check | tail -n +3)"
}

json_status_is() {
    equal "$(berthctl status --json | jq -c '[.checked, .volumes_in_use, ([.problems[].name] | unique)]')" "$1"
}

has_health() {
    equal "$(field volume "$1" .health)" "$2"
}

has_drifted() {
    (($(grep -c "was moved\|unmounted by something else" log) >= $1))
}

# The kernel gives no notice of a rename, so only the query can have found it.
@test "a query about one object checks a workload's mounts, or a volume's health" {
    mkdir site
    start_large "$(folder site "$(at above/site)")"
    round=0
    for query in "describe workload volume:site" "path volume:site data"; do
        mv mnt/above "mnt/moved-$((++round))"
        # shellcheck disable=SC2086  # it is several words
        berthctl $query || true # The mount may or may not be back.
        eventually has_drifted "$round"
        settle
    done
    mv site moved
    eventually has_health site missing
}

# A query waits only 0.5 s for its checks, so it is repeated. The periodic check comes later still.
@test "status tells the health as last checked, and --check and --json check it anew" {
    mkdir site other
    start_large "$(folder site "$(at site)"), $(folder other "$(at other)")"
    exits 0 berthctl status
    says "as last checked" "503 of 503 ready" "3 of 3 in use"
    mv site site.moved
    eventually exits 1 berthctl status --check
    says "missing"
    mv other other.moved
    eventually json_status_is '[true,["common","other","site"],["other","site"]]'
    eventually statuses_agree
}

@test "status leaves out no problem or note of a volume that is mounted" {
    mkdir -p sized hiding mnt/hiding halted idle covered
    touch mnt/hiding/file
    start_large "$(folder sized "$(at sized) size = \"1GiB\";"), $(folder hiding "$(at hiding)"),
        $(folder halted "$(at halted)"), $(folder idle), $(folder covered "$(at covered)"),
        $(image changed "$(at changed)")"
    berthctl stop halted
    edit_config 's/name = "changed";/& mount_options = ["noatime"];/'
    berthctl reload
    cover mnt/covered
    eventually sh -c 'berthctl status | grep -q "workload.*covered"'
    exits 0 berthctl status
    says "not enforced" "was not empty" "is stopped" "waits for \`berthctl remount changed\`"
    eventually statuses_agree
}
