# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The control protocol, spoken by hand.

# shellcheck source=harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"

# connect [WRAPPER...]: opens a connection to berthd, whose ends are the descriptors $TO_DAEMON
# and $FROM_DAEMON. A wrapper such as setpriv makes it another user's.
# shellcheck disable=SC2120  # most give none
connect() {
    rm -f "$T"/{to,from}-daemon
    mkfifo "$T"/{to,from}-daemon
    background sh -c "exec $* socat - 'UNIX:$T/run/control.sock' <'$T/to-daemon' >'$T/from-daemon'"
    CONNECTION=$!
    exec {TO_DAEMON}>"$T/to-daemon" {FROM_DAEMON}<"$T/from-daemon"
    printf '\0SP\0\0\x30\0\0' >&"$TO_DAEMON"
    head -c 8 <&"$FROM_DAEMON" >/dev/null
}

# Returns once all that was sent has been handed to the socket, and the socket is closed.
disconnect() {
    exec {TO_DAEMON}>&-
    wait "$CONNECTION"
    exec {FROM_DAEMON}<&-
}

# send_file FILE: a frame is a 1, the length, a request's id and the request.
send_file() {
    local length

    length=$(printf %016x $(($(stat -c %s "$1") + 4)) | sed 's/../\\x&/g')
    { printf '\1%b\x80\0\0\1' "$length" && cat "$1"; } >&"$TO_DAEMON"
}

# send COMMAND [MEMBERS]
send() {
    echo "{\"version\":1,\"command\":\"$1\"${2:+,$2}}" >"$T/request"
    send_file "$T/request"
}

# Keeps the next reply in $output.
receive() {
    local length

    length=$(timeout 30 head -c 13 <&"$FROM_DAEMON" | od -An -tx1 -j1 -N8 | tr -d ' ')
    [[ -n $length ]] || fail "berthd did not answer" || return
    output=$(head -c $((16#$length - 4)) <&"$FROM_DAEMON")
}

# ask COMMAND [MEMBERS]
ask() {
    send "$@" && receive
}

# replies JQ-FILTER VALUE
replies() {
    equal "$(jq -rc "$1" <<<"$output")" "$2" || fail "the reply was: ${output:0:2000}"
}
