# SPDX-License-Identifier: MIT
# The conformance suite itself: its options, its namespace, and its time limit.

source "$BATS_TEST_DIRNAME/kit.bash"

one_class() {
    echo 'classes = ( { name = "c"; type = "loop-block"; size = "16MiB"; } );' >test.conf
}

@test "--only and --skip choose among the checks that --list names" {
    exits 0 berthctl driver test --list
    says "neighbours       no call harms another volume"
    exits 0 berthctl driver test --list --only "data, busy" --skip busy --json
    equal "$(jq -c 'map(select(.optional).contract)' <<<"$output")" '["data"]'

    one_class
    conform 0 "$(bundled loop-block)" --only health,delete,busy
    equal "$(marked ok)" "delete health load"
    says "skip  busy             it does not apply"
    conform 2 "$(bundled loop-block)" --only dta
    says '--only: there is no check "dta"; did you mean "data"?'
    conform 2 "$(bundled loop-block)" --skip deadline
    says '"deadline" is a part of every run'
    exits 2 berthctl driver info x.so --list
    says "are for driver test"
    exits 2 berthctl driver test
    says "too few arguments"
    tidy
}

# These begin in each of the states that a check can ask for.
@test "a check can be made alone" {
    one_class
    checks="provision-twice filesystem set-up-twice descriptors kill-storage"
    [[ -z ${BERTH_WHOLE_SUITE:-} ]] || checks=$(berthctl driver test --list | cut -d " " -f 1)
    for check in $checks; do
        conform 0 "$(bundled loop-block)" --only "$check"
    done
    tidy
}

start_drivers_daemon() {
    build_driver delegate.so "$TOP/tests/kit/delegate.c"
    mkdir files
    echo 'volumes = ( { name = "v"; type = "delegate"; } );' >test.conf
    background socat -t 60 UNIX-LISTEN:daemon,fork EXEC:sh 2>/dev/null
    eventually test -S daemon
}

@test "a driver whose own daemon mounts passes, even where the machine's mounts are private" {
    mount --make-rprivate /
    start_drivers_daemon
    SOCKET=$T/daemon conform 0 delegate.so --skip kill
    contains "$(marked ok)" busy data nothing-left read-only
    SOCKET=$T/daemon UNMOUNTS=1 conform 0 delegate.so --only data,busy
    tidy
}

@test "a mount that such a daemon leaves is found, and another program's is not taken for it" {
    start_drivers_daemon
    mkdir other left
    SOCKET=$T/daemon ALSO="mount -t tmpfs other other" conform 0 delegate.so --only nothing-left
    SOCKET=$T/daemon ALSO="mount --bind files left" conform 1 delegate.so --only set-up,nothing-left
    says "$T/left is still mounted"
    mounted other
}

# A write to a frozen filesystem cannot be killed.
@test "a volume that takes no writes does not hold the suite past its timeout" {
    truncate -s 16M disk.img
    mkfs.ext4 -q disk.img
    mkdir disk scratch
    mount -o loop disk.img disk
    echo "volumes = ( $(folder disk) );" >test.conf
    fsfreeze --freeze disk
    code=0
    output=$(TMPDIR=$T/scratch timeout -k 1 30 bash -c '"$@" 2>&1 | cat; exit "${PIPESTATUS[0]}"' - \
        berthctl driver test "$(bundled host-path)" -f test.conf --only data --timeout 2s 3>&-) || code=$?
    fsfreeze --unfreeze disk
    equal "$code: $(marked FAIL)" "1: clean-up deadline"
    says "writing to $T/disk/berth-test-" "did not end in 2s" "the driver's state is kept in"
    equal "$(mounts)" "$T/disk"
}

@test "an ephemeral driver of the first release that ignores read-only is only told so" {
    sed 's/volume->flags & BERTH_VOLUME_READ_ONLY ? "ro" : "rw"/"rw"/' "$TOP/sdk/examples/tmpfs.c" >old.c
    echo 'volumes = ( { name = "v"; type = "tmpfs"; } );' >test.conf
    cc -shared -fPIC -I "$TOP/tests/abi/frozen" -o old.so old.c
    conform 0 old.so --only read-only
    says "skip  read-only        set_up ignores BERTH_VOLUME_READ_ONLY"
    build_driver new.so old.c
    conform 1 new.so --only read-only
}
