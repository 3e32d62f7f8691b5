#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What the control socket takes, and that a dry run changes nothing.

source "$BATS_TEST_DIRNAME/requests.bash"

# Gives each command something that it could change.
prepare() {
    mkdir site fresh spare content
    echo precious >content/rows
    truncate -s 16MiB idle.img
    mkfs.ext4 -q -d content idle.img
    config <<END
volumes = ( $(folder site "$(at site)"), $(folder spare 'class = "static";'), $(given_image idle "$(at idle)") );
END
    start
    apply <<<'claims = ( { name = "db"; size = "16MiB"; }, { name = "old"; class = "static"; } );'
    delete claim old
    edit_config "s|$(at idle)||"
    reload
    echo "volumes = ( $(folder fresh "$(at fresh)") );" >etc/conf.d/fresh.conf
    connect
}

whole_state() {
    settle
    berthctl events --json
    for kind in workloads claims classes drivers attachments; do
        berthctl get "$kind" --json
    done
    sqlite3 -readonly state/journal.db .dump
    mount_table
    cksum idle.img
    find state/pools mnt
}

# members_for COMMAND: with these, it would do its work.
members_for() {
    case $1 in
    apply) echo '"objects":{"claims":[{"name":"new","size":"16MiB"}]},' ;;
    delete) echo '"kind":"claim","names":["db"],' ;;
    release) echo '"volume":"spare",' ;;
    format | forget) echo '"volume":"idle",' ;;
    adopt | remount | retry) echo '"volume":"site",' ;;
    mount) echo "\"name\":\"db\",\"at\":\"$T/mnt/db\"," ;;
    restart) echo '"name":"host-path",' ;;
    out-of-service | remove-node) echo '"name":"n2",' ;;
    evacuate) echo '"name":"n2","to":"n3",' ;;
    get | describe) echo '"kind":"volume","name":"site",' ;;
    path) echo '"workload":"volume:site","mount":"data",' ;;
    snapshot | stop | start) echo '"names":["db"],' ;;
    resize) echo '"name":"db","size":"32MiB",' ;;
    trim | fsck) ;;
    restore) echo '"name":"db@monday",' ;;
    export | import | move | unprotect | rekey) echo '"name":"db",' ;;
    reload | wait | drain | recover | upgrade | resume | status | ls | events | metrics) ;;
    *) fail "give the command \"$1\" a line in members_for" ;;
    esac
}

@test "every command is sent with dry_run, and the state is the same afterwards" {
    prepare
    before=$(whole_state)
    ask "?" # the refusal lists the daemon's table
    says "use one of apply, "
    for command in $(jq -r '.errors[0] | sub(".*use one of "; "") | gsub(","; "")' <<<"$output"); do
        members=$(members_for "$command")
        ask "$command" "$members"'"dry_run":true'
        [[ $output == *'"ok":true'* || $output == *"in no cluster"* ]] || says "$command has no dry run"
    done
    equal "$(whole_state)" "$before"
}

@test "format and forget refuse dry_run, and leave the volume alone" {
    prepare
    before=$(whole_state)
    for command in format forget; do
        ask "$command" '"volume":"idle","dry_run":true'
        replies .code invalid
    done
    equal "$(whole_state)" "$before"
}

@test "a field of another command is refused, unless it asks for nothing" {
    prepare
    ask retry '"name":"site"'
    replies '[.code, .errors[0]]' '["invalid","retry does not take the field \"name\"; there is only volume"]'
    ask format '"volume":"idle","cluster":true'
    replies .code invalid
    ask status '"text file":"x"'
    replies .code invalid
    ask retry '"volume":"site","dry_run":false,"name":null,"wait_ms":100'
    replies .ok true
}

@test "of two fields that exclude each other, neither is ignored" {
    prepare
    ask delete '"names":["other"],"objects":{"claims":[{"name":"db"}]}'
    replies .code invalid
    ask delete '"kind":"claim","names":["db"],"text":""'
    replies .code invalid
    ask apply '"text":"","objects":{"claims":[{"name":"new"}]}'
    replies .code invalid
    ask wait '"gone":true'
    replies .code invalid
    is claim db .phase bound
}
