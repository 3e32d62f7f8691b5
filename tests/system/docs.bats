#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The manual's walk-throughs. With BERTH_UPDATE_DOCS=1, each page takes the real output.

source "$BATS_TEST_DIRNAME/harness.bash"

# Runs one command of the page. Berth's folders are in $T, and /srv is a stand-in. What differs
# from run to run is replaced by what the page shows: times, a snapshot's usage, and a random name.
perform() {
    bash -c "${1//\/etc\/berth/$T/etc}" 2>&1 </dev/null |
        sed -e "s|$T/etc|/etc/berth|g" -e "s|$T/state|/var/lib/berth|g" -e "s|$T/run|/run/berth|g" \
            -E -e 's/20[0-9]{6}-[0-9]{6}/20261227-060000/g' \
            -e 's/20[0-9-]{8}T[0-9:]{8}Z(  [0-9]+MiB  )[0-9.]+[KM]iB +/2026-12-27T06:00:00Z\1340KiB  /' \
            -e 's/(web1-db-)[0-9a-f]{8}/\16130836b/' -e 's/ *$//'
}

# Prints the page, with what its commands print now.
replay() {
    local line command console=

    while IFS= read -r line; do
        if [[ $line == '```'* ]]; then
            console=${line#'```'}
        elif [[ $console == console && $line == '$ '* ]]; then
            command=${line#'$ '}
            while [[ $command == *'<<EOF'* && $line != EOF ]] && IFS= read -r line; do
                command+=$'\n'$line
            done
            printf '$ %s\n' "$command"
            perform "$command"
            continue
        elif [[ $console == console ]]; then
            continue
        fi
        printf '%s\n' "$line"
    done
}

# walk_through PAGE
walk_through() {
    cover /srv
    echo 'node = { name = "web1"; };' >etc/berth.conf
    start
    replay <"$TOP/docs/$1" >"$1"
    [[ -z ${BERTH_UPDATE_DOCS:-} ]] || cp "$1" "$TOP/docs/$1"
    diff -u "$TOP/docs/$1" "$1"
}

# The other machine is a second berthd with a /srv of its own, and `ssh` enters its mount namespace.
start_web2() {
    mkdir web2
    echo 'node = { name = "web2"; };' >web2/berth.conf
    background unshare --mount --propagation private sh -c 'mount -t tmpfs srv /srv && exec "$@"' - \
        berthd --config "$T/web2/berth.conf" --state-dir "$T/web2/state" --run-dir "$T/web2/run" \
        "${DRIVER_OPTIONS[@]}" 2>web2/log
    WEB2=$!
    install /dev/stdin bin/ssh <<END
#!/bin/sh
shift
BERTH_RUN_DIR=$T/web2/run exec nsenter --mount --target $WEB2 sh -c "\$*"
END
    berthctl --run-dir "$T/web2/run" wait --timeout 30s
}

@test "the commands in docs/snapshots.md print what it says" {
    start_web2
    walk_through snapshots.md
    equal "$(ssh web2 cat /srv/db/rows)" monday
    stop
    DAEMON=$WEB2 # Teardown checks that it stops cleanly.
}

@test "the commands in docs/volumes.md print what it says" {
    walk_through volumes.md
    has_event grown web1-logs
    nothing_left
}
