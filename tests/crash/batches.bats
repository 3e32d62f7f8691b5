#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Many deletes at once take few threads and few searches, and those that hang stop no other.

source "$BATS_TEST_DIRNAME/../system/holders.bash"

# claims COUNT KEYS: c1 to cCOUNT. In KEYS, & is the claim's number.
claims() {
    echo "claims = ("
    seq "$1" | sed "s|.*|{ name = \"c&\"; $2 },|"
    echo ");"
}

@test "300 deletes share their searches and a few threads" {
    folder_class
    # Each search starts with a capget.
    strace -D -f --seccomp-bpf -o trace -e trace=capget,clone,clone3 \
        berthd "${DAEMON_OPTIONS[@]}" >>log 2>&1 3>&- &
    DAEMON=$!
    settle
    claims 300 'class = "dirs";' | apply >/dev/null
    before=$(wc -l <trace)
    delete -f applied.conf >/dev/null
    equal "$(ls pool)" ""
    threads=$(tail -n "+$before" trace | grep -cE ' clone3?\(') || true
    searches=$(tail -n "+$before" trace | grep -c ' capget(') || true
    echo "# $threads threads were started, for $searches searches" >&3
    ((threads < 100 && searches > 0 && searches < 100))
}

@test "recycles that hang stop neither another pool's, nor one beside them" {
    mkdir -p fuse source/{1..20} v/{1..20} v/healthy
    touch v/healthy/file
    background bindfs -f -o entry_timeout=0,attr_timeout=0 source fuse
    client=$!
    eventually mounted fuse
    for name in {1..20}; do
        mount --bind "fuse/$name" "v/$name"
    done
    start_with_claim
    for name in {1..20} healthy; do
        echo "{ name = \"v$name\"; type = \"host-path\"; reclaim = \"recycle\"; params = { path = \"$T/v/$name\"; }; },"
    done | sed '1s/^/volumes = (/; $s/$/);/' | apply >/dev/null
    apply <<<'claims = ( { name = "healthy"; volume = "vhealthy"; } );'
    claims 20 'volume = "v&";' | apply >/dev/null
    kill -STOP "$client"
    berthctl delete -f applied.conf >/dev/null
    delete claim db
    delete claim healthy
    is_empty v/healthy
    kill -CONT "$client"
    settle
}
