# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of system.bats.

source "${BASH_SOURCE[0]%/*}/cases.sh"

# system_tests NAME: runs the tests of tests/system/NAME.bats, each as a function NAME_LINE.
system_tests() (
    local cases

    # shellcheck source=/dev/null
    source <(awk -v name="$1" '/^@test / { $0 = name "_" NR "() {" } !/^source /' \
        "$TOP/tests/system/$1.bats")
    mapfile -t cases < <(compgen -A function -- "$1_" | grep -E '_[0-9]+$')
    run_cases "${cases[@]}"
)

modprobe -a loop ext4 xfs btrfs crc32c_generic
system_tests host-path
system_tests loop-block
system_tests block
