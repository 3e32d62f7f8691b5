#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A member of read_group can look, and can change nothing.

source "$BATS_TEST_DIRNAME/../system/requests.bash"

member=(setpriv --reuid 65534 --regid 65534 --groups 4711)
stranger=(setpriv --reuid 65534 --regid 65534 --groups 4712)

prepare() {
    mkdir site
    { cat /etc/group && echo watchers:x:4711:; } >group
    mount --bind group /etc/group
    cp bin/berthctl ./ctl
    program=$(realpath bin/berthctl)
    helpers=${BERTH_PREFIX:+$BERTH_PREFIX/libexec/berth}
    cp "${helpers:-${program%/*}}/berthctl-full" .
    chmod a+rx ctl berthctl-full
    config <<END
control = { read_group = "watchers"; };
volumes = ( $(folder site "$(at site)") );
END
    start
    apply <<<'claims = ( { name = "db"; size = "16MiB"; } );'
}

@test "a member can look with berthctl, also after a restart and after the socket is removed" {
    prepare
    stop
    exits 3 "${member[@]}" ./ctl status
    start
    rm run/control.sock
    eventually "${member[@]}" ./ctl status
    for line in "status --check" ls "get all" "describe claim db" "path volume:site data" events metrics wait; do
        # shellcheck disable=SC2086  # the line is several words
        exits 0 "${member[@]}" ./ctl $line
    done
    background "${member[@]}" ./ctl events --follow >followed
    eventually test -s followed
    berthctl stop site
    eventually grep -q "has left" followed
    exits 1 "${member[@]}" ./ctl start site
    says "may only look" "needs root"
    exits 1 "${stranger[@]}" ./ctl status
    says "permission denied"
}

@test "of the whole table of commands, a member is served only those that look" {
    prepare
    before=$(sqlite3 -readonly state/journal.db .dump && mount_table)
    connect "${member[@]}"
    ask "?" # the refusal lists the daemon's table
    served=()
    for command in $(jq -r '.errors[0] | sub(".*use one of "; "") | gsub(","; "")' <<<"$output"); do
        ask "$command"
        [[ $output == *"may only look"* ]] || served+=("$command")
    done
    equal "${served[*]}" "wait status ls get describe path events metrics"
    for fields in '' ',"dry_run":true'; do
        ask delete '"kind":"claim","names":["db"]'"$fields"
        replies .code refused
    done
    equal "$(sqlite3 -readonly state/journal.db .dump && mount_table)" "$before"
}

@test "the kernel's word on the peer decides, whatever the socket's mode" {
    prepare
    chmod 666 run/control.sock
    not "${stranger[@]}" ./ctl status --timeout 1s
    "${member[@]}" ./ctl status
}

@test "a reload that ends read_group cuts its members off" {
    prepare
    connect "${member[@]}"
    ask status
    replies .ok true
    edit_config /read_group/d
    reload
    eventually has_exited "$CONNECTION"
    exits 1 "${member[@]}" ./ctl status
    equal "$(stat -c '%a %g' run/control.sock)" "600 0"
}

@test "a member who piles up requests is cut off, and root is served" {
    prepare
    apply_without_waiting <<<"volumes = ( $(folder absent "$(at absent)") );"
    connect "${member[@]}"
    for _ in {1..9}; do
        send wait '"wait_ms":100000'
    done
    eventually has_exited "$CONNECTION"
    delete volume absent
    "${member[@]}" ./ctl wait
}

@test "an unknown group is an error with its line" {
    printf '\ncontrol = { read_group = "no-such-group"; };\n' | config
    exits 2 berthctl check --config etc/berth.conf
    says "berth.conf:2:" 'there is no group "no-such-group"'
}
