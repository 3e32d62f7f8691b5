# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Disks with filesystems of their own, as a machine has before Berth comes.

# shellcheck source=../kit/kit.bash
source "${BASH_SOURCE[0]%/*}/../kit/kit.bash"

# Every device of the machine is searched for a tag, so each test has a label of its own.
# shellcheck disable=SC2034  # the tests use it
LABEL=b$$
export BLKID_FILE=/dev/null # mount(8) would use, and write, the machine's cache of tags

# plug NAME [LOSETUP-OPTION...]: attaches NAME.img, and points the link NAME at the device.
plug() {
    ln -sfn "$(losetup -f --show "${@:2}" "$1.img")" "$1"
}

# make_disk NAME FS [MKFS-OPTION...]: it has one file, "name", which holds NAME.
make_disk() {
    local -A sizes=([xfs]=300M [btrfs]=120M)

    truncate -s "${sizes[$2]:-16M}" "$1.img"
    "mkfs.$2" -q "${@:3}" "$1.img" >/dev/null
    plug "$1"
    mkdir "$1.first"
    mount "$(readlink "$1")" "$1.first"
    echo "$1" >"$1.first/name"
    umount "$1.first"
}

uuid_of() {
    blkid --probe -o value -s UUID "$1.img"
}

# disk NAME DEVICE [KEYS]: a block volume at $T/mnt/NAME.
disk() {
    echo "{ name = \"$1\"; type = \"block\"; params = { device = \"$2\"; }; $(at "$1") ${3:-} }"
}
