# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's side of backends.bats.

source "${BASH_SOURCE[0]%/*}/cases.sh"
source "${BASH_SOURCE[0]%/*}/servers.sh"

# claim NAME CLASS SIZE [KEYS]
claim() {
    echo "{ name = \"$1\"; class = \"$2\"; size = \"$3\"; $(at "$1") ${4:-} }"
}

# fill FILE MEBIBYTES
fill() {
    dd if=/dev/zero of="$1" bs=1M count="$2" conv=fsync status=none
}

# conforms DRIVER CHECKS: makes those checks on test.conf, or with BERTH_THOROUGH all of them.
conforms() {
    local only=(--only "$2")

    [[ -z ${BERTH_THOROUGH:-} ]] || only=()
    berthctl driver test "$(driver_file "$1")" -f test.conf "${only[@]}"
}

source "${BASH_SOURCE[0]%/*}/lvm-cases.sh"
source "${BASH_SOURCE[0]%/*}/quota-cases.sh"
source "${BASH_SOURCE[0]%/*}/smb-cases.sh"

modprobe -a loop ext4 xfs crc32c_generic dm_mod dm_thin_pool quota_v2
run_cases lvm_thick lvm_unlisted lvm_thin lvm_full_pool lvm_full_metadata lvm_spares_others \
    lvm_conformance quota_on_xfs quota_on_ext4 quota_conformance
start_smb_server
run_cases smb_mounts smb_errors smb_classes smb_outage smb_conformance
run_cases lvm_with_udev # last, as a failure leaves udev running
