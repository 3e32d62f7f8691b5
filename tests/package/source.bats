#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Building and installing from a clone and from the archive. All is unoptimised, to save time.

source "$BATS_TEST_DIRNAME/package.bash"

ARCHIVE=$BATS_FILE_TMPDIR/berth.tar.gz
QUICK=(--disable-dependency-tracking CFLAGS=-O0)

setup_file() {
    clone --prefix="$BATS_FILE_TMPDIR/prefix" "${QUICK[@]}"
    quietly make -j 2 install
    # The archive is made from a tree that has been built in, as a maintainer's is.
    quietly make dist
    mv berth-*.tar.gz "$ARCHIVE"
}

# does_its_job PREFIX: a claim is provisioned, formatted and mounted, and outlasts a reboot.
does_its_job() {
    ln -sf "$1/sbin/berthd" "$1/bin/berthctl" "$T/bin"
    DAEMON_OPTIONS=(--config "$T/etc/berth.conf" --state-dir "$T/state" --run-dir "$T/run")
    config <<<"claims = ( { name = \"db\"; size = \"32MiB\"; $(at db) } );"
    start
    contains "$(field driver loop-block .file)" "$1/"
    echo precious >mnt/db/rows
    reboot_machine
    start
    mounted mnt/db
    holds mnt/db/rows precious
}

@test "installed from a clone, Berth does its job with the clone out of sight" {
    cover "$CLONE"
    does_its_job "$BATS_FILE_TMPDIR/prefix"
}

@test "make install and uninstall spare a vendor's file that has a bundled driver's name" {
    local folder=$T/staged$BATS_FILE_TMPDIR/prefix/lib/berth/drivers

    mkdir -p "$folder"
    echo theirs >"$folder/lvm.so"
    quietly make -C "$CLONE" install-data-local DESTDIR="$T/staged"
    holds "$folder/lvm.so" theirs
    [[ -x $folder/btrfs.so ]]
    quietly make -C "$CLONE" uninstall-local DESTDIR="$T/staged"
    equal "$(ls "$folder")" lvm.so
}

@test "the links in the manual lead somewhere, in the source and as installed" {
    "$TOP/tests/package/links" "$CLONE"
    "$TOP/tests/package/links" "$CLONE/docs"
    "$TOP/tests/package/links" "$BATS_FILE_TMPDIR/prefix/share/doc/berth"
}

@test "the archive has every source file, and nothing that was built" {
    tar -tf "$ARCHIVE" | cut -d / -f 2- |
        grep -vE '/$|^$|^(build-aux/.*|Makefile.in|aclocal.m4|configure)$' | sort >archived
    git -C "$CLONE" ls-files | grep -vE '^\.(ci/|gitignore)' | sort | diff - archived
}

@test "installed from the archive without the optional parts, Berth does its job" {
    mkdir source
    tar -C source --strip-components 1 -xf "$ARCHIVE"
    mapfile -t others < <(sed -n '/loop-block/d; s/^BERTH_DRIVER(\[\([a-z-]*\).*/--disable-driver-\1/p' source/configure.ac)
    quietly env -C source ./configure --prefix="$T/opt" --libdir="$T/opt/lib64" --enable-werror \
        --without-{cryptsetup,csi,curl,microhttpd,systemd} "${others[@]}" "${QUICK[@]}"
    quietly make -C source -j 2 install DESTDIR="$T/staged"
    [[ ! -e opt ]]
    mv "staged/$T/opt" opt
    equal "$(find staged ! -type d)" ""
    equal "$(ls opt/lib64/berth/drivers)" loop-block.so
    equal "$(find opt -name '*.service' -o -name berth-nfs.7)" ""
    rm -r source
    does_its_job "$T/opt"
}

@test "a library that is asked for and missing is an error" {
    mkdir source modules
    tar -C source --strip-components 1 -xf "$ARCHIVE"
    printf '%s\n' 'Name: libcurl' 'Description: cannot be used' 'Version: 1' 'Requires: absent' \
        >modules/libcurl.pc
    exits 1 env -C source PKG_CONFIG_PATH="$T/modules" ./configure -q --with-curl
    says "--with-curl was given, but libcurl was not found"
}

@test "configure refuses nng 2" {
    mkdir -p source include/nng
    tar -C source --strip-components 1 -xf "$ARCHIVE"
    printf '#define NNG_%s_VERSION %d\n' MAJOR 2 MINOR 0 >include/nng/nng.h
    exits 1 env -C source ./configure -q CPPFLAGS="-I$T/include"
    says "nng 1.x is needed"
}

# bats test_tags=long
@test "make distcheck passes" {
    quietly make -C "$CLONE" -j 2 distcheck DISTCHECK_CONFIGURE_FLAGS="${QUICK[*]}"
}

# bats test_tags=long
@test "rpmbuild builds the packages" {
    local rpms=$CLONE/rpm/RPMS

    # This machine's libraries are not in RPM's database.
    quietly make -C "$CLONE" rpm RPMBUILD_FLAGS="--nodeps --nocheck --define 'optflags -O0'"
    query() { rpm --dbpath "$T/database" -qp "$@"; }
    equal "$(query --qf '%{name}\n' "$rpms"/*/*.rpm | grep -v debug | sort | paste -sd ' ')" \
        "berth $(sed -n 's/^%package /berth-/p' "$TOP/conf/berth.spec" | sort | paste -sd ' ')"
    contains "$(query --provides "$rpms"/*/berth-[0-9]*.rpm)" berth-driver-abi-1
    contains "$(query --list "$rpms"/*/berth-[0-9]*.rpm)" /sbin/berthd /berthd.service /loop-block.so
    contains "$(query --requires "$rpms"/*/berth-nfs-[0-9]*.rpm)" berth-driver-abi-1 nfs-utils
    contains "$(query --recommends "$rpms"/*/berth-lvm-[0-9]*.rpm)" lvm2
}
