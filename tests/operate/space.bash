# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the tests of pools, growth and repair share.

# shellcheck source=../system/harness.bash
source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

# small_pool SIZE: $T/pool becomes a filesystem of that size, which is quick to fill.
small_pool() {
    mkdir "$T/pool"
    mount -t tmpfs -o "size=$1" pool "$T/pool"
}

# images NAME [KEYS [PARAMS]]: a loop-block class in $T/pool.
images() {
    echo "{ name = \"$1\"; type = \"loop-block\"; params = { pool = \"$T/pool\"; ${3:-} }; ${2:-} }"
}

# fill FILE MEBIBYTES
fill() {
    dd if=/dev/zero of="$1" bs=1M count="$2" conv=fsync status=none
}

# has_metric LINE
has_metric() {
    grep -qxF "$1" <<<"$(berthctl metrics)" || fail "the metrics lack: $1"
}

has_no_problem() {
    equal "$(berthctl status --json | jq -c .problems)" "[]"
}
