#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The format of archives, and what an import refuses, without a daemon.

source "$BATS_TEST_DIRNAME/harness.bash"
source "$BATS_TEST_DIRNAME/trees.bash"

# refused FILE PART...: an import from a pipe fails with that cause, and leaves the root alone.
refused() {
    rm -rf target
    mkdir -m 711 target
    exits 1 leaf import target < <(cat "$1") && says "${@:2}" && equal "$(stat -c %a target)" 711
}

# flip FILE OFFSET: writes the file with one bit changed to `flipped`.
flip() {
    local byte

    byte=$(od -An -tu1 -j "$2" -N 1 "$1")
    cp "$1" flipped
    printf '%b' "\\0$(printf %o $((byte ^ 4)))" | dd of=flipped bs=1 seek="$2" conv=notrunc status=none
}

@test "a round trip through a pipe keeps everything" {
    find_leaf
    mount_new xfs a
    mount_new ext4 b 512M
    plant a
    leaf export a | leaf import b
    same_trees a b
}

@test "GNU tar reads an export, which has a checksum" {
    find_leaf
    mkdir a b
    plant a
    setfattr -x 'user.a=b %41 é' a/plain # GNU tar does not decode the space and the accent
    pkg-config --atleast-version 3.6 libarchive || truncate -s 1G a/hole # see docs/copies.md
    leaf export a >a.tar.zst
    contains "$(zstd -lv a.tar.zst 2>&1)" "Check: XXH64"
    tar -C b --numeric-owner --acls --xattrs --xattrs-include='*' -xpf a.tar.zst
    same_trees a b
}

@test "an import reads GNU tar's formats and four compressions" {
    local program

    find_leaf
    mkdir a b c
    plant a
    tar -C a --sparse --xattrs --xattrs-include='*' -cf - . | leaf import b
    same_trees a b
    tar -C a --sparse --acls -cf - . | leaf import c
    equal "$(cd c && getfacl -n random shared shared/*)" "$(cd a && getfacl -n random shared shared/*)"
    tar -C a --format=gnu --sparse -cf gnu.tar .
    for program in cat gzip bzip2 xz zstd; do
        mkdir $program
        $program <gnu.tar | leaf import $program
        diff -a <(cd a && find . -printf '%p %M %U %l %Ts\n' | sort) \
            <(cd $program && find . -printf '%p %M %U %l %Ts\n' | sort)
        cmp a/sparse $program/sparse
    done
}

@test "a tree deeper than any path makes a round trip" {
    find_leaf
    mkdir a b
    plant_deep a
    (ulimit -n 64 && leaf export a | leaf import b)
    diff <(deep_inventory a) <(deep_inventory b)
}

@test "folders may be missing, and a later member replaces an earlier one" {
    find_leaf
    mkdir -p a/x/y b
    echo old >a/x/y/file
    ln -s "$T/victim" a/link
    tar -C a -cf a.tar x/y/file x/y/file link
    echo new >a/x/y/file
    rm a/link
    echo safe >a/link
    tar -C a -rf a.tar x/y/file link
    leaf import b <a.tar
    holds b/x/y/file new
    holds b/link safe
    [[ ! -e victim ]]
}

@test "a device is one sparse member, and takes an archive of one file that fits" {
    local from to

    find_leaf
    truncate -s 32M from.img
    head -c 100000 /dev/urandom | dd of=from.img bs=1M seek=9 conv=notrunc status=none
    truncate -s 32M to.img
    from=$(losetup --find --show "$T/from.img")
    to=$(losetup --find --show "$T/to.img")
    leaf export "$from" >disk.tar.zst
    (($(zstd -dc disk.tar.zst | wc -c) < MiB))
    tar -xf disk.tar.zst
    cmp disk.img from.img
    leaf import "$to" <disk.tar.zst
    cmp from.img to.img
    truncate -s 33M disk.img
    exits 1 leaf import "$to" < <(tar --sparse -c disk.img)
    says "no-space: the archive does not fit" 32MiB
    exits 1 leaf import "$to" < <(tar -c from.img disk.tar.zst)
    says "exactly one file"
}

@test "an archive that is cut short is refused, wherever the cut is" {
    local file size length

    find_leaf
    mkdir a
    head -c 300000 /dev/urandom | tee a/one >a/two
    tar -C a -b 1 -cf a.tar one two
    leaf export a >a.zst
    gzip -c a.tar >a.gz
    xz -c a.tar >a.xz
    bzip2 -c a.tar >a.bz2
    for file in a.zst a.gz a.xz a.bz2; do
        size=$(stat -c %s $file)
        for length in 0 2 20 $((size / 2)) $((size - 4)) $((size - 1)); do
            head -c $length $file >short
            refused short "invalid:" "cut short"
        done
    done
    # In a header, in data, between two members, and just before the end's blocks of zeroes.
    for length in 100 1000 300544 300600 601088; do
        head -c $length a.tar >short
        refused short "invalid:" "cut short"
    done
}

@test "an archive with a flipped bit is refused" {
    local file size offset

    find_leaf
    mkdir a
    head -c 300000 /dev/urandom >a/one
    tar -C a -cf a.tar .
    leaf export a >a.zst
    gzip -c a.tar >a.gz
    xz -c a.tar >a.xz
    bzip2 -c a.tar >a.bz2
    for file in a.zst a.gz a.xz a.bz2; do
        size=$(stat -c %s $file)
        for offset in 1 $((size / 2)) $((size - 3)); do
            flip $file $offset
            refused flipped "invalid:" "damaged"
        done
    done
    flip a.tar 520
    refused flipped "invalid:" "damaged"
    cat a.tar a.tar >twice.tar
    refused twice.tar "more data after its end"
    refused /etc/passwd "not a tar archive"
}

@test "an archive that does not fit is refused" {
    find_leaf
    mkdir a
    head -c 20M /dev/urandom >a/large
    tar -C a -cf a.tar .
    mount_new ext4 small 8M
    exits 1 leaf import small <a.tar
    says "no-space: the archive does not fit" "No space left"
}

@test "members that lead outside the volume are refused" {
    find_leaf
    mkdir a outside
    echo mine >outside/victim
    echo theirs >a/file
    ln a/file a/hard
    ln -s "$T/outside" a/absolute
    ln -s ../outside a/relative
    tar -C a -Pcf bad.tar --transform 's|file|../outside/victim|' file
    refused bad.tar 'denied: "../outside/victim" leads outside the volume'
    tar -C a -Pcf bad.tar --transform "s|file|$T/outside/victim|" file
    refused bad.tar "denied:" "absolute path"
    tar -C a -cf bad.tar --transform 's|file|absolute/victim|' absolute file
    refused bad.tar "denied:" "outside the volume, through a symbolic link"
    tar -C a -cf bad.tar --transform 's|file|relative/new/file|' relative file
    refused bad.tar "denied:" "outside the volume, through a symbolic link"
    tar -C a -Pcf bad.tar --transform 's|file|../outside/victim|RS' file hard
    refused bad.tar "denied:" "leads outside the volume"
    tar -C a -cf bad.tar --transform 's|file|relative/victim|RS' relative file hard
    refused bad.tar "denied:" "outside the volume, through a symbolic link"
    equal "$(ls outside) $(stat -c %h outside/victim) $(<outside/victim)" "victim 1 mine"
}

@test "the archiver sees only its descriptors, and ends with its caller or its time" {
    local caller archiver

    find_leaf
    mkdir a
    mkfifo stream
    # shellcheck disable=SC2016  # the inner shell expands it
    background bash -c 'exec "$0" import a <>stream' "$LEAF"
    caller=$!
    eventually pgrep --parent $caller
    archiver=$(pgrep --parent $caller)
    eventually test ! -e "/proc/$archiver/root/etc"
    not has_exited "$archiver"
    end_process $caller
    eventually has_exited "$archiver"
    LEAF_MS=200 exits 1 leaf import a <>stream
    says "did not finish in time"
}

@test "an export that cannot be written says why" {
    find_leaf
    mkdir a
    # shellcheck disable=SC2016  # the inner shell expands it
    exits 1 bash -c '"$0" export a >/dev/full' "$LEAF"
    says "no-space: cannot write the archive"
}
