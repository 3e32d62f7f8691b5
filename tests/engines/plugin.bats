#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The volume plugin protocol, spoken by hand.

source "$BATS_TEST_DIRNAME/plugin.bash"

@test "a volume is made, mounted, listed, unmounted and removed" {
    prepare
    start
    accepts Plugin.Activate ""
    equal "$(answer .Implements)" '["VolumeDriver"]'
    accepts Capabilities ""
    equal "$(answer .Capabilities.Scope)" local
    refuses Get "$(named db)" "no such volume"
    accepts Create "$(options db '"size":"32M","class":"small","root_uid":"999","root_mode":"0750"')"
    is claim db '[.owner, .class, .size]' "[\"docker\",\"small\",$((32 * MiB))]"
    accepts Path "$(named db)"
    equal "$(answer .Mountpoint)" ""

    accepts Mount "$(named db one)"
    path=$(answer .Mountpoint)
    mountpoint -q "$path"
    equal "$(stat -c '%u %a' "$path")" "999 750"
    exits 1 fallocate -l 33MiB "$path/big"
    accepts Path "$(named db)"
    equal "$(answer .Mountpoint)" "$path"
    accepts List ""
    equal "$(answer '.Volumes | map([.Name, .Mountpoint])')" "[[\"site\",\"\"],[\"db\",\"$path\"]]"
    accepts Get "$(named db)"
    equal "$(answer '.Volume | [.Mountpoint, .Status.size, .Status.phase, .Status.holders]')" \
        "[\"$path\",\"32MiB\",\"bound\",[\"docker:db:one\"]]"
    refuses Remove "$(named db)" "used by" docker:db:one
    exits 1 berthctl delete claim db
    reload
    claims_are db

    accepts Unmount "$(named db one)"
    eventually nothing_left
    accepts Remove "$(named db)"
    accepts Remove "$(named db)"
    settle
    claims_are
    equal "$(find state -name '*.img')" ""
}

@test "it takes what the engines send: no body, Host, type or options, and an empty name" {
    prepare
    start
    accepts Plugin.Activate "" -H "Host;" -H "Content-Type:"
    accepts List "{}" -H "Host:" -H "Transfer-Encoding: chunked"
    accepts Create '{"Name":"a"}' -H "Content-Type:"
    accepts Create '{"Name":"b","Opts":null}' -H "Host;"
    accepts Create '{"Name":"c","Opts":{},"Later":1}'
    is claim b '[.class, .size]' "[\"default\",$((1024 * MiB))]"
    refuses Get '{"Name":""}' "no such volume"
    accepts Mount "$(named site)"
    holders_are docker:site:=1
    accepts Unmount "$(named site)"
    eventually holders_are
}

@test "every failure has status 500 and its cause, and leaves no claim" {
    prepare "classes = ( { name = \"lost\"; type = \"loop-block\"; params = { pool = \"$T/none\"; }; } );
             volumes = ( $(image spare 'class = "static";' 16MiB) );"
    start
    refuses Create "$(options db '"siez":"1G"')" 'unknown option "siez"; did you mean "size"?'
    refuses Create "$(options db '"at":"/srv"')" 'unknown option "at"'
    refuses Create "$(options db '"volume":"site"')" 'unknown option "volume"'
    refuses Create "$(options db '"size":"big"')" size big
    refuses Create "$(options db '"size":1')" "must be a string"
    refuses Create "$(options db '"root_uid":"-1"')" root_uid
    refuses Create "$(options db '"root_gid":"nosuch"')" root_gid 'there is no group "nosuch"'
    refuses Create "$(options db '"protect":"yes"')" "must be true or false"
    refuses Create "$(options db '"from":"site@monday"')" 'there is no snapshot "site@monday"'
    refuses Create "$(options db "\"from\":\"$T/none\"")" "there is no folder $T/none"
    refuses Create "$(options db '"class":"lost","size":"16M","protect":"true"')" "$T/none"
    refuses Create "$(options db '"class":"smal"')" 'did you mean "small"?'
    refuses Create "$(options db '"class":"lost","size":"16M"')" "$T/none"
    refuses Create "$(options db '"class":"static","size":"1G"')" static
    refuses Create "$(options db '"access":"many-nodes"')" many-nodes
    refuses Create "$(named ../db)" name
    refuses Create '{"Name":"db","Opts":[]}' Opts
    refuses Create '{"Name":"db"' "not JSON"
    refuses Create '{"Name":"d\u0000b"}' "not JSON"
    refuses Create '[]' Name
    refuses Mount "$(named db x)" "no such volume"
    refuses Mount "$(named site ../x)" ID
    refuses Mount "$(named site "$(printf %0101d 0)")" ID
    refuses Unmount '{"Name":"site","ID":7}' ID
    gives 404 Resize "{}"
    gives 405 List "" -X GET
    gives 413 Create "$(printf %070000d 0)"
    socat - "UNIX:$SOCKET" <<<$'rubbish\r\n\r' >/dev/null
    settle
    claims_are
    equal "$(berthctl get volumes --json | jq -c 'map([.name, .phase])')" \
        '[["site","available"],["spare","available"]]'

    accepts Create "$(small db)"
    accepts Create "$(small db)"
    accepts Create "$(named db)"
    refuses Create "$(options db '"size":"1G"')" "exists already, with other options"
    is claim db .size $((16 * MiB))
}

@test "what the configuration or apply made is listed and usable, but cannot be removed" {
    prepare "claims = ( { name = \"db\"; class = \"small\"; } );
             volumes = ( $(image raw 'mode = "block";' 16MiB) );"
    start
    apply <<<'claims = ( { name = "logs"; class = "small"; } );'
    accepts List ""
    equal "$(answer '.Volumes | map(.Name)')" '["site","db","logs"]'
    accepts Mount "$(named db x)"
    echo row >"$(answer .Mountpoint)/rows"
    accepts Unmount "$(named db x)"
    for name in site db logs n1-db raw; do
        refuses Remove "$(named $name)" "was not made by a container engine"
    done
    refuses Mount "$(named raw x)" 'mode = "block"'
    refuses Mount "$(named n1-db x)" "a claim's volume"

    mv etc/conf.d/more.conf .
    reload
    is claim db .phase orphaned
    refuses Get "$(named db)" orphaned
    refuses Create "$(named db)" orphaned
    refuses Remove "$(named db)" "was not made by a container engine"
    mv more.conf etc/conf.d
    reload
    accepts Mount "$(named db x)"
    holds "$(answer .Mountpoint)/rows" row
}

@test "holders are counted for each ID, outlast a restart and end with a reboot" {
    prepare
    start
    accepts Create "$(small db)"
    accepts Mount "$(named db one)"
    one=$(answer .Mountpoint)
    echo row >"$one/rows"
    accepts Mount "$(named db one)"
    equal "$(answer .Mountpoint)" "$one"
    accepts Mount "$(named db two)"
    holders_are docker:db:one=2 docker:db:two=1
    table=$(mount_table)
    crash
    start
    holders_are docker:db:one=2 docker:db:two=1
    accepts Unmount "$(named db one)"
    accepts Unmount "$(named db stranger)"
    equal "$(mount_table)" "$table"
    accepts Unmount "$(named db one)"
    eventually holders_are docker:db:two=1
    [[ ! -e $one ]]

    reboot_machine
    start
    holders_are
    is_bare
    accepts Unmount "$(named db two)"
    accepts Mount "$(named db one)"
    holds "$one/rows" row
}

@test "an admin sees a holder that a killed engine left, and drops it" {
    prepare
    start
    accepts Create "$(small db)"
    accepts Mount "$(named db leaked)"
    accepts Mount "$(named db leaked)"
    contains "$(berthctl get workloads)" docker:db:leaked
    contains "$(berthctl describe claim db)" docker:db:leaked
    delete workload docker:db:leaked
    nothing_left
    accepts Remove "$(named db)"
}

@test "a Mount that fails says why at once, and holds nothing" {
    prepare "volumes = ( $(given_image absent), $(image solo 'access = "one-workload";' 16MiB) );"
    start
    refuses Mount "$(named absent x)" absent.img
    eventually holders_are
    truncate -s 16MiB absent.img
    accepts Mount "$(named absent x)"
    accepts Mount "$(named solo x)"
    refuses Mount "$(named solo y)" one-workload docker:solo:x
    eventually holders_are docker:absent:x=1 docker:solo:x=1
}

@test "slow work outlives a client that hangs up, which leaves no holder" {
    prepare
    with_puppet false
    start
    touch hang
    mount_in_background slow first
    eventually is volume slow .step stage
    accepts Mount "$(named site other)"
    end_process $!
    eventually holders_are docker:site:other=1
    is volume slow .step stage

    mount_in_background slow second
    second=$!
    mount_in_background slow second
    eventually holders_are docker:site:other=1 docker:slow:second=0
    end_process $!
    rm hang
    wait "$second"
    mountpoint -q "$(jq -r .Mountpoint answer-second)"
    holders_are docker:site:other=1 docker:slow:second=1
    contains "$(berthctl metrics)" 'seconds_count{driver="puppet",step="stage",result="done"} 1'$'\n'
}

@test "a slow Create is answered before Podman gives up, and its work goes on" {
    prepare 'drivers = ( { name = "loop-block"; isolate = true; timeout = "1m"; } );'
    start
    eventually is driver loop-block '.pid > 0' true
    driver=$(field driver loop-block .pid)
    kill -STOP "$driver"
    accepts Create "$(small db)" --max-time 5
    accepts Get "$(named db)"
    kill -CONT "$driver" || true # on a busy machine berthd has replaced it by now
    equal "$(answer .Volume.Status.phase)" pending
    settle
    is claim db .phase bound
}

@test "a Mount that berthd never answered leaves no holder" {
    prepare
    with_puppet false
    start
    kill -STOP "$DAEMON"
    exits 28 post Mount "$(named site late)" --max-time 0.2
    kill -CONT "$DAEMON"
    accepts List ""
    settle
    holders_are

    touch hang
    mount_in_background slow x
    eventually holders_are docker:slow:x=0
    stop
    rm hang
    start
    holders_are
    nothing_left
}

@test "Unmount succeeds while the mount is busy, and the next Mount has it" {
    prepare
    start
    accepts Mount "$(named site x)"
    path=$(answer .Mountpoint)
    occupy "$path"
    accepts Unmount "$(named site x)" --max-time 5
    is workload docker:site:x .state removing
    accepts Mount "$(named site x)"
    end_process $!
    settle
    mountpoint -q "$path"

    umount "$path"
    accepts Mount "$(named site x)"
    mountpoint -q "$path"
}

@test "when the journal cannot be written, Unmount fails and leaves the volume mounted" {
    prepare
    start
    accepts Mount "$(named site x)"
    path=$(answer .Mountpoint)
    mv state/journal.db moved.db
    refuses Unmount "$(named site x)" "nothing was changed"
    refuses Mount "$(named site x)" "nothing was changed"
    refuses Mount "$(named site y)" "nothing was changed"
    refuses Create "$(small db)" "nothing was changed"
    holders_are docker:site:x=1
    mountpoint -q "$path"
    mv moved.db state/journal.db
    accepts Unmount "$(named site x)"
    eventually holders_are
}

@test "many containers start and stop at once" {
    prepare
    start
    accepts Create "$(small db)"
    for method in Mount Unmount; do
        for id in {1..40}; do
            printf 'unix-socket = "%s"\nnoproxy = "*"\nfail\nurl = "http://localhost/VolumeDriver.%s"\ndata = %s\nnext\n' \
                "$SOCKET" "$method" "$(named db "c$((id % 20))")"
        done | sed '$d' >requests
        curl --no-progress-meter --parallel --parallel-immediate --config requests >answers
        equal "$(jq -s length answers)" 40
        [[ $method == Unmount ]] ||
            equal "$(berthctl get workloads --json | jq -c '[length, (map(.holds) | unique)]')" "[20,[2]]"
    done
    settle
    holders_are
    nothing_left
}

@test "the socket follows reloads, and takes over nobody's path" {
    prepare
    start
    equal "$(stat -c %a "$SOCKET")" 600
    accepts Mount "$(named site x)"
    edit_config 's|berth.sock|moved.sock|'
    reload
    [[ ! -e $SOCKET ]]
    use_socket moved
    rm "$SOCKET"
    reload
    accepts List ""

    echo precious >plugins/file
    edit_config 's|moved.sock|file|'
    exits 0 reload
    says "warning: docker: cannot listen on $T/plugins/file"
    reports "cannot listen on $T/plugins/file"
    holds plugins/file precious

    background socat "UNIX-LISTEN:$T/plugins/other.sock,fork" /dev/null
    eventually test -S plugins/other.sock
    edit_config 's|plugins/file|plugins/other.sock|'
    exits 0 reload
    says "Address already in use"
    end_process $!
    reload
    use_socket other
    accepts List ""

    stop
    [[ ! -e $SOCKET ]]
    echo nonsense >etc/conf.d/bad.conf
    start
    accepts List ""
    rm etc/conf.d/bad.conf
    edit_config '/^docker/d'
    reload
    [[ ! -e $SOCKET ]]
    holders_are docker:site:x=1
}

@test "a reload that closes the socket ends the Mounts that wait on it" {
    prepare
    with_puppet false
    start
    touch hang
    mount_in_background slow x
    eventually holders_are docker:slow:x=0
    edit_config '/^docker/d'
    berthctl reload
    not wait $!
    eventually holders_are
    rm hang
    settle
}

@test "only root is served, whatever the socket's mode" {
    prepare
    start
    chmod 666 "$SOCKET"
    exits 0 setpriv --reuid 65534 --regid 65534 --clear-groups \
        curl -sS --noproxy '*' --unix-socket "$SOCKET" -w '%{http_code}' -d "$(small db)" http://localhost/VolumeDriver.Create
    says "needs root" 403
    claims_are
}

@test "after a damaged journal nothing is made, mounted or removed until recover" {
    prepare
    start
    stop
    damage_journal
    launch
    refuses Create "$(small db)" recover
    refuses Mount "$(named site x)" recover
    refuses Remove "$(named db)" recover
    claims_are
    holders_are
}
