#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A driver that was bundled after the first release yields its name and type to a vendor's.

source "$BATS_TEST_DIRNAME/../kit/kit.bash"

FIRST_RELEASE=" block host-path iscsi loop-block nfs "

# vendor NAME TYPE: builds $T/vendor/NAME.so, on the first release's header.
vendor() {
    mkdir -p vendor
    cc -std=c11 -fPIC -shared -fvisibility=hidden -I"$TOP/tests/abi/frozen" -DNAME="\"$1\"" \
        -DTYPE="\"$2\"" -o "vendor/$1.so" "$BATS_TEST_DIRNAME/vendor.c"
    chmod 755 "vendor/$1.so"
}

# search FOLDER...: the daemon's driver folders, in that order. "bundled" is Berth's own.
search() {
    local folder

    mkdir -p vendor data
    [[ -e bundled ]] || ln -s "$(dirname "$(bundled lvm)")" bundled
    DAEMON_OPTIONS=("${DAEMON_OPTIONS[@]:0:6}")
    for folder; do
        DAEMON_OPTIONS+=(--driver-dir "$T/$folder")
    done
}

theirs() {
    echo "{ name = \"v\"; type = \"lvm\"; params = { folder = \"$T/data\"; }; $(at v) }"
}

files_of() {
    berthctl get drivers --json | jq -r --arg name "$1" '.[] | select(.name == $name) | .file'
}

@test "each driver that the first release lacked yields, and is marked for make install" {
    local file checked=0

    for file in "$(dirname "$(bundled lvm)")"/*.so; do
        [[ $FIRST_RELEASE != *" $(basename "$file" .so) "* ]] || continue
        contains "$(berthctl driver info "$file" --json | jq -c .flags)" '"yields"'
        grep -qF "This driver is bundled with Berth." "$file"
        checked=$((checked + 1))
    done
    ((checked >= 3))
}

@test "a vendor's lvm keeps its volumes through an upgrade, in either order of the folders" {
    local table order

    vendor lvm lvm
    search vendor
    config <<<"volumes = ( $(theirs) );"
    start
    table=$(mount_table)
    for order in "bundled vendor" "vendor bundled"; do
        stop
        search "${order% *}" "${order#* }"
        start
        reload
        equal "$(files_of lvm)" "$T/vendor/lvm.so"
        equal "$(berthctl get drivers --json | jq -c '[.[].state] | unique')" '["ready"]'
        equal "$(mount_table)" "$table"
    done
    mounted mnt/v
    berthctl check -f etc/berth.conf --driver-dir bundled --driver-dir vendor
}

@test "a vendor's lvm that fails to load is waited for, not replaced" {
    vendor lvm lvm
    chmod o+w vendor/lvm.so
    search bundled vendor
    config <<<"volumes = ( $(theirs) );"
    launch
    equal "$(files_of lvm)" "$T/vendor/lvm.so"
    is driver lvm .state failed
    chmod o-w vendor/lvm.so
    reload
    mounted mnt/v
}

@test "a vendor's lvm that is installed later takes the name at a reload" {
    search bundled vendor
    start
    equal "$(files_of lvm)" "$T/bundled/lvm.so"
    vendor lvm lvm
    config <<<"volumes = ( $(theirs) );"
    reload
    equal "$(files_of lvm)" "$T/vendor/lvm.so"
    mounted mnt/v
}

@test "a vendor's driver of another name keeps the type, unless the bundled one is named" {
    vendor acme lvm
    search bundled vendor
    config <<'END'
volumes = ( { name = "theirs"; type = "lvm"; params = { vg = "g"; lv = "a"; }; },
            { name = "ours"; type = "lvm"; driver = "lvm"; params = { vg = "g"; lv = "b"; }; } );
END
    start
    is volume theirs .driver acme
    is volume ours .driver lvm
}
