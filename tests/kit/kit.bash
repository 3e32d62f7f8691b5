# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The system tests' harness, and what the tests of `berthctl driver` add to it.

source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

# The file of a bundled driver.
bundled() {
    if [[ -n ${BERTH_PREFIX:-} ]]; then
        echo "$BERTH_PREFIX/lib/berth/drivers/$1.so"
    else
        echo "${DRIVER_OPTIONS[1]}/$1.so"
    fi
}

# conform STATUS FILE [OPTION...]: runs the suite on $T/test.conf, with its scratch folder in $T.
conform() {
    mkdir -p "$T/scratch"
    exits "$1" env TMPDIR="$T/scratch" berthctl driver test "$2" -f "$T/test.conf" "${@:3}"
}

# marked MARK: the contracts that the last run gave that mark, sorted, on one line.
marked() {
    awk -v mark="$1" '$1 == mark { print $2 }' <<<"$output" | sort -u | xargs
}

tidy() {
    is_empty "$T/scratch" && equal "$(mounts)" "" && equal "$(loops)" ""
}

# build_driver FILE SOURCE...
build_driver() {
    cc -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -fPIC -shared -fvisibility=hidden \
        -I"$TOP/sdk/include" -o "$@"
}
