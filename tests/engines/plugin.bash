# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A client of the volume plugin protocol.

# shellcheck source=engines.bash
source "${BASH_SOURCE[0]%/*}/engines.bash"

use_socket() {
    SOCKET=$T/plugins/$1.sock
}

# prepare [CONFIGURATION]
prepare() {
    use_socket berth
    mkdir site
    config <<END
docker = { socket = "$SOCKET"; };
classes = ( { name = "small"; type = "loop-block"; size = "16MiB"; } );
volumes = ( $(folder site) );
END
    echo "${1:-}" >etc/conf.d/more.conf
}

# post METHOD BODY [CURL-OPTION...]: prints the answer, and then its status.
post() {
    local path=VolumeDriver.$1

    [[ $1 != *.* ]] || path=$1
    "${CLIENT:-curl}" -sS --noproxy '*' --max-time 30 --unix-socket "$SOCKET" -w '%{http_code}' --data-binary "$2" "${@:3}" \
        "http://localhost/$path"
}

# gives STATUS METHOD BODY [CURL-OPTION...]: keeps the answer in $output.
gives() {
    local answer

    answer=$(post "${@:2}")
    output=${answer%???}
    [[ ${answer: -3} == "$1" ]] || fail "$2 $3: expected status $1, but got: $answer"
}

accepts() {
    gives 200 "$@" && equal "$(jq -r '.Err // ""' <<<"$output")" ""
}

# refuses METHOD BODY PART...
refuses() {
    gives 500 "$1" "$2" && contains "$(jq -r .Err <<<"$output")" "${@:3}"
}

answer() {
    jq -rc "$1" <<<"$output"
}

named() {
    echo "{\"Name\":\"$1\"${2:+,\"ID\":\"$2\"}}"
}

# options NAME MEMBERS: the body of a Create.
options() {
    echo "{\"Name\":\"$1\",\"Opts\":{$2}}"
}

small() {
    options "$1" '"class":"small"'
}

# Sends Mount from a client that can be killed, whose id is in $!.
mount_in_background() {
    background curl -sS --noproxy '*' --unix-socket "$SOCKET" -d "$(named "$1" "$2")" -o "answer-$2" \
        http://localhost/VolumeDriver.Mount
}

claims_are() {
    equal "$(berthctl get claims --json | jq -r 'map(.name) | join(" ")')" "$*"
}
