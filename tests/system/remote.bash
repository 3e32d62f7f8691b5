# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A network volume for tests that have loaded the harness.

# Declares the volume "far", whose server is $T/server and whose disk, $FAR_DEVICE, has a file "rows".
with_remote_volume() {
    local built=$BATS_FILE_TMPDIR/remote.so

    [[ -e $built ]] || cc -shared -fPIC -I"$TOP/sdk/include" -o "$built" "$TOP/tests/system/remote.c"
    mkdir -p drivers server content
    cp "$built" drivers
    ((${#DRIVER_OPTIONS[@]} > 0)) || DAEMON_OPTIONS+=(--driver-dir "$BERTH_PREFIX/lib/berth/drivers")
    DAEMON_OPTIONS+=(--driver-dir "$T/drivers")
    echo precious >content/rows
    truncate -s 16MiB far.img
    mkfs.ext4 -q -d content far.img
    FAR_DEVICE=$(losetup --find --show "$T/far.img")
    cat >etc/conf.d/far.conf <<END
volumes = ( { name = "far"; type = "remote"; params = { server = "$T/server"; device = "$FAR_DEVICE"; }; } );
END
}
