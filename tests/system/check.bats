#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# berthctl check, which needs no daemon and no root.

source "$BATS_TEST_DIRNAME/harness.bash"

setup() {
    setup_scratch
}

check() {
    berthctl check "${DRIVER_OPTIONS[@]}" "$@"
}

# rejects TEXT PART...: a configuration with TEXT on its second line is an error there.
rejects() {
    printf '\n%b\n' "$1" >etc/berth.conf
    exits 2 check --config etc/berth.conf
    says "berth.conf:2:" "${@:2}"
}

@test "the sample configuration is valid, and so are its examples" {
    exits 0 check -f "$TOP/conf/berth.conf"
    sed -En 's/^# ([a-z]+ = .*|  +[{a-z].*|\);)$/\1/p' "$TOP/conf/berth.conf" | grep -v berthctl >etc/berth.conf
    grep -q '^workloads' etc/berth.conf
    exits 0 check --config etc/berth.conf
}

@test "an unknown key, a wrong type, a duplicate and a dangling reference are errors" {
    rejects 'claims = ( { name = "db"; siez = "1G"; } );' 'unknown key "siez"' 'did you mean "size"'
    rejects 'claims = ( { name = "db"; protect = "true"; } );' "true or false"
    rejects "volumes = ( $(folder a), $(folder a) );" duplicate
    rejects "volumes = ( $(folder site) ); workloads = ( $(workload w 'volume = "sitee";') );" \
        'no volume "sitee"' '"site"'
    rejects "volumes = ( $(folder a "$(at x)"), $(folder b "$(at x)") );" "already the path"
}

@test "a driver's params are checked" {
    rejects 'volumes = ( { name = "a"; type = "host-path"; params = { pth = "/a"; }; } );' '"path"'
    rejects 'volumes = ( { name = "a"; type = "block"; } );' device
    rejects 'volumes = ( { name = "a"; type = "loop-blok"; } );' loop-block
    rejects "volumes = ( $(folder a 'fs = "xfs";') );" fs
}

@test "an at that would hide the system is an error" {
    for path in / /proc /sys /dev /etc /usr /var/lib/berth "$BERTH_RUN_DIR"; do
        rejects "volumes = ( $(folder a "at = \"$path\";") );" "would hide"
    done
}

@test "what libconfig would misread is an error that names the cause" {
    rejects 'claims = ( { name = "db"; root_mode = 0750; } );' '"0750"'
    rejects 'claims = ( { name = "db"; size = 10G; } );' '"10G"'
    rejects 'claims = ( { name = "db"; protect = yes; } );' "write true"
    rejects "claims = ( { name = 'db'; } );" "double quotes"
    rejects 'claims = ( { name = \xe2\x80\x9cdb\xe2\x80\x9d; } );' "curly quotes"
    rejects "volumes = ( $(image a 'mount_options = ["ro" "noexec"];') );" "missing comma"
    rejects '/* claims = ();' "never closed"
    rejects 'claims = ( { name = "db; } );' "never closed"
    rejects 'claims = (\0);' NUL
    rejects '# \xff' UTF-8
    rejects '@include "more.conf"' conf.d
}

@test "a byte-order mark, a trailing comma and a last comment with no newline are accepted" {
    printf '\xef\xbb\xbfclaims = ( { name = "db"; }, );\n# end' >etc/berth.conf
    exits 0 check --config etc/berth.conf
}

@test "every error is reported, in every file" {
    echo 'claims = ( { name = "a"; siez = "1G"; }, { name = "b"; clas = "c"; } );' >etc/berth.conf
    echo 'volumez = ();' >etc/conf.d/more.conf
    exits 2 check --config etc/berth.conf
    says '"siez"' '"clas"' more.conf:1:
}

@test "in a fragment, an outside reference only warns" {
    echo "workloads = ( $(workload w 'volume = "elsewhere";') );" >part.conf
    exits 0 check -f part.conf
    says elsewhere
}

@test "bad usage is status 2, no daemon is 3, and help has examples" {
    exits 2 berthctl frobnicate
    exits 2 berthctl get frobs
    exits 2 berthctl wait --timeout soon
    exits 2 berthd --frobnicate
    exits 3 berthctl status
    exits 3 berthctl wait --timeout 200ms
    exits 0 berthctl --help
    says apply xample
}
