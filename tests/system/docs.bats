#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The walk through docs/volumes.md. With BERTH_UPDATE_DOCS=1, the page takes the real output.

source "$BATS_TEST_DIRNAME/harness.bash"

# Runs one command of the page. Berth's folders are in $T, and /srv is a stand-in.
perform() {
    bash -c "${1//\/etc\/berth/$T/etc}" 2>&1 </dev/null |
        sed -e "s|$T/etc|/etc/berth|g" -e "s|$T/state|/var/lib/berth|g" -e "s|$T/run|/run/berth|g" \
            -e 's/ *$//'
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

@test "the commands in docs/volumes.md print what it says" {
    cover /srv
    echo 'node = { name = "web1"; };' >etc/berth.conf
    start
    replay <"$TOP/docs/volumes.md" >volumes.md
    [[ -z ${BERTH_UPDATE_DOCS:-} ]] || cp volumes.md "$TOP/docs/volumes.md"
    diff -u "$TOP/docs/volumes.md" volumes.md
    has_event grown web1-logs
    nothing_left
}
