# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For the tests of what keeps a claim from being deleted.

# shellcheck source=../system/harness.bash
source "${BASH_SOURCE[0]%/*}/harness.bash"

setup_file() {
    cc -D_GNU_SOURCE -pthread -o "$BATS_FILE_TMPDIR/holder" "$TOP/tests/system/holder.c"
}

folder_class() {
    mkdir -p pool
    config <<<"classes = ( { name = \"dirs\"; type = \"host-path\"; params = { pool = \"$T/pool\"; }; } );"
}

# The claim "db", at mnt/db. Its folder is $DATA, and has dir/file.
folder_claim() {
    apply <<<"claims = ( { name = \"db\"; class = \"dirs\"; $(at db) } );"
    DATA=$T/pool/n1-db
    mkdir "$DATA/dir"
    echo rows >"$DATA/dir/file"
}

start_with_claim() {
    folder_class
    start
    folder_claim
}

# overlay LOWER UPPER-AND-WORK-PARENT: mounts it at $T/merged.
overlay() {
    mkdir -p "$T/merged" "$1" "$2"/{upper,work}
    mount -t overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" layers "$T/merged"
}

has_verdict() {
    [[ ! -e $DATA ]] || reports "$@"
}

# Deletes the claim, which fails for these causes and loses nothing.
delete_is_refused() {
    berthctl delete claim db
    eventually has_verdict "$@"
    holds "$DATA/dir/file" rows
}
