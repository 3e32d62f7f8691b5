#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The Debian packages. They are installed only in a guest, which boots once with systemd, runs
# systemd-cases.sh and shuts down.

source "$BATS_TEST_DIRNAME/package.bash"

OUT=$BATS_FILE_TMPDIR/out

# A vendor's package, of the example driver that needs a FUSE helper, built from berth-dev alone.
package_vendor_driver() {
    local folder

    dpkg -x deb/berth-dev_*.deb dev
    folder=vendor/$(pkg-config --variable=driverdir dev/usr/lib/*/pkgconfig/berth-driver.pc)
    mkdir -p "$folder" vendor/DEBIAN
    cc -shared -fPIC -I dev/usr/include -o "$folder/fuse.so" dev/usr/share/doc/berth/examples/fuse.c
    printf '%s\n' 'Package: vendor' 'Version: 1' 'Architecture: all' 'Depends: berth-driver-abi-1' \
        'Maintainer: none' 'Description: a driver' >vendor/DEBIAN/control
    quietly dpkg-deb --build --root-owner-group vendor "$OUT/vendor.deb"
}

setup_file() {
    local package

    clone --quiet
    quietly env DEB_BUILD_OPTIONS="nocheck noautodbgsym ${BERTH_BRIEF:+noopt}" make deb
    mkdir "$OUT"
    for package in berth berth-{dev,iscsi,nfs}; do
        cp deb/"$package"_*.deb "$OUT/$package.deb"
    done
    package_vendor_driver
    [[ -z ${BERTH_BRIEF:-} ]] && command -v qemu-system-x86_64 >/dev/null || return 0
    echo "exec bash '$BATS_TEST_DIRNAME/systemd-cases.sh' prepare" >"$OUT/before"
    echo "exec bash '$BATS_TEST_DIRNAME/systemd-cases.sh' cases" >script
    GUEST_INIT=systemd GUEST_OUT=$OUT GUEST_SECONDS=900 "$TOP/tests/guest/run" script \
        >"$OUT/run.log" 2>&1 3>&- || true
}

setup() {
    :
}

passed() {
    [[ -f $OUT/run.log ]] || skip "there is no qemu-system-x86_64"
    grep -qsxF "passed: $1" "$OUT"/*.log || fail "$1 did not pass: $(tail -n 150 "$OUT"/*.log)"
}

@test "lintian finds no error" {
    lintian --allow-root --fail-on error "$CLONE"/deb/*.changes
}

@test "each package has its own dependencies, and the archive's version" {
    local pair

    contains "$(dpkg-deb -f "$OUT/berth.deb" Provides)" berth-driver-abi-1
    contains "$(dpkg-deb -f "$OUT/berth.deb" Depends Recommends)" libcurl4 libmicrohttpd12 libsystemd0
    not grep -E 'nfs|iscsi' <(dpkg-deb -f "$OUT/berth.deb" Depends Recommends)
    contains "$(dpkg-deb -f "$OUT/berth-nfs.deb" Depends)" berth-driver-abi-1 nfs-common
    contains "$(dpkg-deb -f "$OUT/berth-iscsi.deb" Depends)" berth-driver-abi-1 open-iscsi
    for pair in lvm:lvm2 btrfs:btrfs-progs smb:cifs-utils; do
        contains "$(dpkg-deb -f "$CLONE"/deb/berth-"${pair%:*}"_*.deb Recommends)" "${pair#*:}"
        not grep -F "${pair#*:}" <(dpkg-deb -f "$CLONE"/deb/berth-"${pair%:*}"_*.deb Depends)
    done
    [[ -f $CLONE/berth-$(dpkg-deb -f "$OUT/berth.deb" Version | cut -d - -f 1).tar.gz ]]
}

# bats test_tags=long
@test "at boot, a service that requires a workload finds its volumes" {
    passed services_find_their_volumes
}

# bats test_tags=long
@test "at boot, an fstab line of type berth is mounted" {
    passed fstab_is_mounted
}

# bats test_tags=long
@test "a service whose workload is unknown does not start" {
    passed unknown_workload_holds_back
}

# bats test_tags=long
@test "a workload's unit ends when its workload is gone" {
    passed unit_ends_with_its_workload
}

# bats test_tags=long
@test "installing a vendor's package loads its driver" {
    passed vendor_driver_loads
}

# bats test_tags=long
@test "systemctl reload takes a good configuration, and refuses a bad one" {
    passed reloads
}

# bats test_tags=long
@test "a restart disturbs no mount, service, open file or FUSE helper" {
    passed restart_disturbs_nothing
}

# bats test_tags=long
@test "nor does a restart by the watchdog" {
    passed watchdog_restarts
}

# bats test_tags=long
@test "nor does reinstalling" {
    passed reinstall_disturbs_nothing
}

# bats test_tags=long
@test "purging keeps the data, and a new install takes it up" {
    passed purge_keeps_data
}

# bats test_tags=long
@test "at shutdown, network volumes outlast their service and go cleanly before iscsid" {
    passed down_before_iscsid
}

# bats test_tags=long
@test "at shutdown, they go before the network" {
    passed down_before_network
}
