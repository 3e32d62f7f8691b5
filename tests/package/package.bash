# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Builds that start from a clone, in the test file's own folder.

source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

CLONE=$BATS_FILE_TMPDIR/clone

# Prints what the command said only if it fails.
quietly() {
    local log=$BATS_FILE_TMPDIR/quiet.log

    "$@" >"$log" 2>&1 3>&- </dev/null || fail "$*: $(tail -n 60 "$log")"
}

# clone CONFIGURE-OPTION...: with what is not yet committed. The working folder becomes the clone.
clone() {
    git clone -q "$TOP" "$CLONE"
    cd "$CLONE" || return
    git -C "$TOP" diff --binary HEAD | git apply --allow-empty --index
    quietly ./bootstrap
    quietly ./configure "$@"
}
