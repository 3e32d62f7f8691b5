# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of power.bats. The diary is outside the guest, and has each answer as it came.
# With an argument it churns until its power is cut; without, it only verifies, and tidies up.
set -eE
trap '((BASH_SUBSHELL > 0)) || { echo "failed: line $LINENO: $BASH_COMMAND"; cat "$T/log"; }' ERR
source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

note() {
    echo "$*" >>/out/diary
}

noted() {
    grep -qxF "$*" /out/diary
}

verify() {
    local name

    not grep damaged "$T/log"
    while read -r _ name; do
        if noted deleted "$name"; then
            exits 1 berthctl get claim "$name"
            [[ ! -e state/pools/loop-block/n1-$name.img ]]
        elif ! noted deleting "$name"; then
            mounted "mnt/$name"
            ! noted filled "$name" || holds "mnt/$name/marker" "$name"
        fi
    done < <(grep ^applied /out/diary)
    equal "$(find state -name '*.img' | wc -l)" "$(berthctl get claims --json | jq length)"
}

# Each turn applies a claim and fills it; from the fourth on, it also deletes an earlier one.
churn() {
    local number

    for ((number = $(grep -c ^applied /out/diary) + 1; ; number++)); do
        apply_without_waiting <<<"claims = ( { name = \"c$number\"; size = \"8MiB\"; $(at "c$number") } );"
        note applied "c$number"
        settle
        echo "c$number" >"mnt/c$number/marker"
        sync "mnt/c$number/marker"
        note filled "c$number"
        if ((number > 3)); then
            note deleting "c$((number - 2))"
            berthctl delete claim "c$((number - 2))"
            note deleted "c$((number - 2))"
        fi
    done
}

modprobe -a virtio_blk loop ext4 crc32c_generic
mkdir /scratch
setup_scratch /scratch # the same path in each boot
mkdir state
mount -o commit=600 /dev/vda state # only what is synced reaches the disk
touch /out/diary
config </dev/null
spawn
berthctl wait --timeout 2m
verify
[[ -z $1 ]] || churn
note verified
