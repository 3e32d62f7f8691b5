#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Drivers that give wrong results, bring their own libraries, or cannot be loaded for a while.

source "$BATS_TEST_DIRNAME/harness.bash"

# build_driver NAME [CC-OPTION...]
build_driver() {
    cc -shared -fPIC -I"$TOP/sdk/include" -DROOT="\"$T/disk/root\"" "${@:2}" -o "$1.new" \
        "$BATS_TEST_DIRNAME/$1.c"
    install -m 755 "$1.new" "drivers/$1.so"
}

# use_driver NAME ISOLATE [CC-OPTION...]
use_driver() {
    mkdir -p drivers disk/root
    build_driver "$1" "${@:3}"
    ((${#DRIVER_OPTIONS[@]} > 0)) || DAEMON_OPTIONS+=(--driver-dir "$BERTH_PREFIX/lib/berth/drivers")
    DAEMON_OPTIONS+=(--driver-dir "$T/drivers")
    config <<<"drivers = ( { name = \"$1\"; isolate = $2; } );"
}

CLASS='classes = ( { name = "c"; type = "sloppy"; } );'

claims() {
    local name

    echo "claims = ("
    for name; do
        echo "{ name = \"$name\"; class = \"c\"; size = \"${SIZE:-1MiB}\"; $(at "$name") },"
    done
    echo ");"
}

# sloppy_volume NAME [KEYS]
sloppy_volume() {
    echo "{ name = \"$1\"; type = \"sloppy\"; params = { label = \"x\"; }; ${2:-} }"
}

refuses_wrong_results() {
    use_driver sloppy "$1"
    start
    apply <<<"$CLASS $(claims fine)"
    apply_without_waiting < <(claims missing number bytes relative choice size memory key)
    apply_without_waiting < <(SIZE=4MiB claims fine)
    eventually reports "the sloppy driver has a bug" 'lack the required param "label"' \
        '"label" must be a text, not the number 7' "a result that is not UTF-8" \
        '"root" must be an absolute path' '"tier" cannot be "tin"' \
        '"berth.bytes" must be a whole number' "key is NULL or not UTF-8" "must be at least 4194304"
    equal "$(mounts)" "$T/mnt/fine"
    is claim missing .phase pending
    is claim fine .actual_size "$MiB"
    crash
    launch
    [[ ! -e state/damaged.1 ]]
}

@test "wrong results are refused, in process" {
    refuses_wrong_results false
}

@test "wrong results are refused, isolated" {
    refuses_wrong_results true
}

# keeps_its_libraries ISOLATE [CC-OPTION...]
keeps_its_libraries() {
    use_driver bundler "$@"
    start
    apply_without_waiting <<<"volumes = ( { name = \"v\"; type = \"bundler\"; $(at v) } );"
    eventually reports "it has "
    reports "it has own-call, own-pointer and own-data"
}

@test "a driver reaches its own copy of a library that berthd has too" {
    keeps_its_libraries false
}

@test "so it does isolated, and with a read-only table of symbols" {
    keeps_its_libraries true -Wl,-z,relro,-z,now
}

@test "what was applied while its driver was broken works once the file is mended" {
    use_driver sloppy false
    echo rubbish >drivers/sloppy.so
    start
    apply_without_waiting <<END
$CLASS $(claims db)
volumes = ( { name = "v"; type = "sloppy"; params = { label = "x"; root = "$T/etc"; }; $(at v) },
            { name = "unlabelled"; type = "sloppy"; } );
END
    eventually reports 'class "c" has no working driver'
    build_driver sloppy
    berthctl reload
    eventually mounted mnt/db
    eventually mounted mnt/v
    grep -q 'volume "unlabelled".*applied again.*params needs label' log
}

@test "a start takes up such a class too" {
    use_driver sloppy false
    echo rubbish >drivers/sloppy.so
    start
    apply_without_waiting <<<"$CLASS $(claims db)"
    stop
    build_driver sloppy
    berthd "${DAEMON_OPTIONS[@]}" --once
    mounted mnt/db
}

@test "a source at its default counts" {
    use_driver sloppy false
    start
    exits 2 apply <<<"volumes = ( $(sloppy_volume v "at = \"$T/disk\";") );"
    says "would hide $T/disk/root"
}

@test "volumes that share a default source are made and deleted one by one" {
    use_driver sloppy false
    start
    apply <<<'classes = ( { name = "c"; type = "sloppy"; reclaim = "delete"; } );
        claims = ( { name = "a"; class = "c"; }, { name = "b"; class = "c"; } );'
    delete claim a
    equal "$(berthctl get volumes --json | jq -c 'map(.name)')" '["n1-b"]'
}

@test "a volume that was accepted without its default source gains it, with only a warning" {
    use_driver sloppy false -DSOURCE=0
    echo "volumes = ( $(sloppy_volume hider "at = \"$T/disk\";") );" >etc/conf.d/hider.conf
    launch # a volume that hides its own source never settles
    apply <<<"volumes = ( $(sloppy_volume v) );"
    stop
    build_driver sloppy
    launch
    grep -q "^warning: .*would hide $T/disk/root" log
    stop
    contains "$(sqlite3 state/journal.db "SELECT value FROM records WHERE kind = 'volume' AND key = 'v'")" \
        "\"sources\":[\"$T/disk/root\"]"
}

@test "a driver that overflows its stack runs isolated from the next start" {
    ulimit -c 0
    ASAN_OPTIONS+=:handle_segv=0 # the crash is meant
    use_driver sloppy false
    echo "volumes = ( $(sloppy_volume v-overflow "$(at v)") );" >etc/conf.d/v.conf
    not berthd "${DAEMON_OPTIONS[@]}" --once
    rm etc/conf.d/v.conf
    launch
    is driver sloppy .isolated true
}
