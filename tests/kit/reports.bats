# SPDX-License-Identifier: MIT
# What an admin sees of a vendor's volume: the driver's facts and messages, and Berth's own checks.

source "$BATS_TEST_DIRNAME/kit.bash"

setup_file() {
    build_driver "$BATS_FILE_TMPDIR/teller.so" "$TOP/tests/kit/teller.c"
}

# told NAME PARAMS
told() {
    echo "{ name = \"$1\"; type = \"teller\"; $(at "$1") params = { $2 }; }"
}

serve() {
    DAEMON_OPTIONS+=(--driver-dir "$BATS_FILE_TMPDIR")
    echo "volumes = ( $1 );" | config
}

# has_line PATTERN: the last command of `exits` printed a line that is all of that.
has_line() {
    grep -qxE "$1" <<<"$output" || fail "expected the line \"$1\" in: $output"
}

@test "describe shows the driver's facts, and a table has a health once one is not good" {
    serve "$(told v "")"
    start
    exits 0 berthctl describe volume v
    has_line "Driver facts: +server=acme-7"
    has_line " +lun=12"
    is volume v .facts '{"server":"acme-7","lun":12}'
    exits 0 berthctl get volumes
    not says HEALTH

    serve "$(told v ""), $(told ill 'ails = true;')"
    reload
    eventually is volume ill .health degraded
    exits 0 berthctl get volumes
    says HEALTH
    has_line "ill .* degraded"
}

@test "a message of several lines is shown as lines, of which none can pass for another message" {
    serve "$(told ill 'ails = true;'),
        $(told bad 'fails = true;')"
    launch
    eventually is volume ill .health degraded
    eventually reports "the tool says:"
    for command in status "describe volume bad" "get volumes" events; do
        # shellcheck disable=SC2086  # several words
        exits 0 berthctl $command
        has_line " +no such pool"
        not says 'says:\x0a'
    done
    exits 1 berthctl wait --timeout 10ms
    has_line " +no such pool"
    exits 0 berthctl describe volume ill
    has_line "Health note: +two paths are down:"
    has_line " +sdb"
    grep -qx 'warning: volume "bad": no such pool' log
    grep -qx 'warning: driver "teller": volume "ill": second line' log
}

@test "Berth finds that a driver's mount is full, or has gone read-only" {
    truncate -s 16M disk.img
    mkfs.ext4 -q disk.img
    device=$(losetup -f --show disk.img)
    serve "$(told disk "device = \"$device\";"), $(told memory ""), $(told quota "used = 99;")"
    start
    eventually is volume quota .health nearly-full
    is volume disk '[.health, .usage.capacity]' '["healthy",100]'

    not dd if=/dev/zero of=mnt/disk/large bs=1M status=none 2>/dev/null
    eventually is volume disk .health nearly-full
    rm mnt/disk/large
    eventually is volume disk .health healthy

    mount -o remount,ro run/volumes/memory
    eventually is volume memory .health read-only
    echo test >"/sys/fs/ext4/${device#/dev/}/trigger_fs_error"
    eventually is volume disk .health read-only
    reports "has gone read-only"
}
