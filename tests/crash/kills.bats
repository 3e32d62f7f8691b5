#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The daemon killed at random moments, under churn.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

CLAIMS=(c1 c2 c3)
FOLDERS=(f1 f2 f3)

# shuffle HALVES: declares all volumes, and wants each mounted with a chance of HALVES in 2.
shuffle() {
    local name

    WANTED=()
    {
        printf 'claims = ('
        printf '{ name = "%s"; size = "16MiB"; },' "${CLAIMS[@]}"
        printf '); volumes = ('
        for name in "${FOLDERS[@]}"; do
            folder "$name" && echo ,
        done
        echo "); workloads = ("
        for name in "${CLAIMS[@]}" "${FOLDERS[@]}"; do
            ((RANDOM % 2 < $1)) || continue
            WANTED+=("$name")
            case $name in
            c*) workload "$name" "claim = \"$name\";" ;;
            *) workload "$name" "volume = \"$name\";" ;;
            esac
            echo ,
        done
        echo '); node = { name = "n1"; };'
    } >etc/berth.conf
}

is_as_wanted() {
    local name expected=() devices=0

    for name in "${WANTED[@]}"; do
        holds "mnt/$name/marker" "$name"
        expected+=("$T/mnt/$name")
        [[ $name != c* ]] || expected+=("$T/run/volumes/n1-$name")
        [[ $name != c* ]] || devices=$((devices + 1))
    done
    equal "$(mounts | sort | xargs)" "$(printf '%s\n' "${expected[@]}" | sort | xargs)"
    equal "$(loops | wc -l)" "$devices"
}

@test "200 SIGKILLs under churn leave every marker, the mounts as desired, and no loop device over" {
    RANDOM=${BERTH_SEED:-$$}
    echo "BERTH_SEED=${BERTH_SEED:-$$}"
    mkdir "${FOLDERS[@]}"
    shuffle 2
    start
    for name in "${WANTED[@]}"; do
        echo "$name" >"mnt/$name/marker"
    done
    for kill in $(seq "${BERTH_KILLS:-200}"); do
        shuffle 1
        # Also returns at once after a start, so that half-done steps meet the next change.
        eventually berthctl reload
        printf -v pause '0.%04d' $((RANDOM % 20 * (RANDOM % 12)))
        sleep "$pause"
        crash
        spawn
        if ((kill % 20 == 0)); then
            settle
            is_as_wanted
        fi
    done
    for halves in 2 0; do
        shuffle "$halves"
        reload
        is_as_wanted
    done
    nothing_left
    equal "$(find state/pools -name '*.img' | wc -l)" 3
}
