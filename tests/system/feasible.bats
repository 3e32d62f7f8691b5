#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What can never work is refused beforehand; if it was accepted before, it gets a warning.

source "$BATS_TEST_DIRNAME/harness.bash"

check() {
    berthctl check "${DRIVER_OPTIONS[@]}" --config etc/berth.conf
}

# sized FS SIZE [CLAIM-KEYS]
sized() {
    echo "classes = ( { name = \"c\"; type = \"loop-block\"; fs = \"$1\"; } );
        claims = ( { name = \"db\"; class = \"c\"; size = \"$2\"; ${3:-} } );"
}

# A claim at $T/srv, and a free folder of its class beneath that.
nested() {
    mkdir -p srv/inner
    echo "volumes = ( { name = \"inner\"; type = \"host-path\"; class = \"k\";
            params = { path = \"$T/srv/inner\"; }; }, ${1:-} );
        claims = ( { name = \"db\"; class = \"k\"; at = \"$T/srv\"; } );"
}

@test "a claim that is too small for its class's filesystem is refused" {
    sized xfs 64MiB | config
    exits 2 check
    says 'berth.conf:2: claim "db": xfs needs at least 300' 'its size is 64'
    sized btrfs 100MiB | config
    exits 2 check
    config <<<'classes = ( { name = "c"; type = "loop-block"; fs = "xfs"; size = "64MiB"; } );
        claims = ( { name = "db"; class = "c"; } );'
    exits 2 check
    config <<<'claims = ( { name = "db"; size = "64KiB"; } );'
    exits 2 check
}

@test "a small claim passes if it is not formatted, or a free volume may serve it" {
    sized xfs 300MiB | config
    exits 0 check
    sized xfs 64MiB 'mode = "block";' | config
    exits 0 check
    config <<<"$(sized xfs 64MiB) volumes = ( $(image v 'class = "c";') );"
    exits 0 check
}

@test "check warns of a volume that cannot be formatted, and of a claim that its class cannot serve" {
    config <<END
classes = ( { name = "dirs"; type = "host-path"; } );
volumes = ( $(image v 'fs = "xfs";') );
claims = ( { name = "db"; class = "dirs"; mode = "block"; } );
END
    exits 0 check
    says "cannot be formatted: xfs needs at least" 'class "dirs" makes no devices'
}

@test "an unchanged claim that is too small only gets a warning, and a bound one none" {
    sized ext4 16MiB | config
    start
    edit_config s/ext4/xfs/
    exits 0 reload
    [[ $output != *"needs at least"* ]]
    config <<<"classes = ( { name = \"d\"; type = \"loop-block\"; params = { pool = \"$T/absent\"; }; } );
        claims = ( { name = \"late\"; class = \"d\"; size = \"16MiB\"; } );"
    berthctl reload
    eventually reports "$T/absent does not exist"
    edit_config 's/type = "loop-block";/& fs = "xfs";/'
    exits 0 berthctl reload
    says 'warning' 'claim "late": xfs needs at least'
    edit_config s/16MiB/32MiB/
    exits 2 berthctl reload
}

@test "btrfs is not raised to a size that the kernel cannot grow it to" {
    sized btrfs 128MiB "$(at db)" | config
    start
    edit_config s/128MiB/200MiB/
    exits 2 berthctl plan
    exits 2 berthctl reload
    says 'claim "db": btrfs cannot grow to 200' 'no less than 256'
    is claim db .size $((128 * MiB))
    edit_config s/200MiB/256MiB/
    exits 0 berthctl plan
}

@test "a claim whose only free volume lies beneath its own path is refused" {
    nested | config
    exits 2 check
    says 'claim "db": the free volume "inner" of its class needs' "$T/srv/inner"
}

@test "a claim passes over a free volume that lies beneath its own path" {
    mkdir outer
    touch outer/marker
    nested "$(folder outer 'class = "k";')" | config
    launch
    eventually is claim db .phase bound
    is claim db .volume outer
    eventually test -e srv/marker
}
