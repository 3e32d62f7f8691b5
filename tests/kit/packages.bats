# SPDX-License-Identifier: MIT
# Shipping a driver as the manual says: with libraries of its own, and in the sample packages.

source "$BATS_TEST_DIRNAME/kit.bash"

new_acme() {
    [[ -n ${BERTH_PREFIX:-} ]] || skip "BERTH_PREFIX does not say where Berth is installed"
    export PKG_CONFIG_PATH=$BERTH_PREFIX/lib/pkgconfig
    berthctl driver new acme
    cp -r "$BERTH_PREFIX"/share/doc/berth/examples/packaging/* acme
    cp acme/test.conf .
}

# Berth is not installed as a package here, so the build dependencies are not checked.
@test "the sample Debian package builds, and its driver passes" {
    new_acme
    env -C acme dpkg-buildpackage --build=binary --no-sign --no-check-builddeps
    contains "$(dpkg-deb -f berth-acme_0.1.0_*.deb Depends)" berth-driver-abi-1
    dpkg -x berth-acme_0.1.0_*.deb root
    conform 0 "root/usr/lib/$(dpkg-architecture -q DEB_HOST_MULTIARCH)/berth/drivers/acme.so" --only set-up
}

@test "the sample RPM package builds, and its driver passes" {
    new_acme
    env -C acme HOME="$T" rpmbuild -bb --build-in-place --nodeps berth-acme.spec
    package=$(compgen -G "rpmbuild/RPMS/*/berth-acme-0.1.0-1*.rpm")
    contains "$(HOME=$T rpm -qp --requires "$package")" berth-driver-abi-1
    rpm2archive - <"$package" | tar -xz
    conform 0 "./$(rpm -E '%{_libdir}')/berth/drivers/acme.so" --only set-up
}

@test "a driver finds a library of its own, in a folder beside it" {
    new_acme
    mkdir -p drivers/acme
    echo 'const char *acme_version(void) { return "9.9"; }' >library.c
    cc -shared -fPIC -o drivers/acme/libacme.so library.c
    cat >>acme/acme.c <<'END'
const char *acme_version(void);
const char *(*volatile used)(void) = acme_version;
END
    # shellcheck disable=SC2016  # it is for make, and then for the loader
    make -C acme install DRIVERDIR="$T/drivers" LDLIBS="-L$T/drivers/acme -lacme" \
        LDFLAGS='-Wl,-rpath,\$$ORIGIN/acme'
    contains "$(ldd drivers/acme.so)" "$T/drivers/acme/libacme.so"
    conform 0 drivers/acme.so --only set-up
    DAEMON_OPTIONS+=(--driver-dir "$T/drivers")
    config <test.conf
    start
    is driver acme .state ready
}
