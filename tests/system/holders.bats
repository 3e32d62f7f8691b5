#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Each way of using a file keeps its claim from being deleted, and so does a search that fails.

source "$BATS_TEST_DIRNAME/holders.bash"

# hold WAY PATH: see holder.c.
hold() {
    background "$BATS_FILE_TMPDIR/holder" "$@" >ready
    eventually test -s ready
}

delete_goes_on() {
    berthctl retry
    settle
    [[ ! -e $DATA ]]
}

# held_until_it_ends CAUSE: by the process that was started last.
held_until_it_ends() {
    local holder=${STARTED[-1]}

    delete_is_refused "held by ${1:-process $holder }"
    end_process "$holder"
    delete_goes_on
}

held_until_unmounted() {
    delete_is_refused "held by the overlay at $T/merged"
    umount --lazy merged
    delete_goes_on
}

@test "a working folder holds a claim, also through a mount that was detached" {
    start_with_claim
    mkdir view
    mount --bind "$DATA" view
    occupy view/dir
    umount --lazy view
    held_until_it_ends
}

@test "a root folder holds a claim" {
    start_with_claim
    hold root "$DATA/dir"
    held_until_it_ends
}

@test "a mapping holds a claim" {
    start_with_claim
    hold mapping "$DATA/dir/file"
    held_until_it_ends
}

@test "a running program holds a claim" {
    start_with_claim
    cp "$(type -P sleep)" "$DATA"
    background "$DATA/sleep" 600
    eventually test "/proc/$!/exe" -ef "$DATA/sleep"
    held_until_it_ends
}

@test "an open file that has been removed holds a claim" {
    start_with_claim
    background sleep 600 >"$DATA/log"
    rm "$DATA/log"
    held_until_it_ends
}

@test "a thread with descriptors of its own holds a claim" {
    start_with_claim
    hold thread-descriptor "$DATA/dir"
    held_until_it_ends
}

@test "a thread with a working folder of its own holds a claim" {
    start_with_claim
    hold thread-cwd "$DATA/dir"
    held_until_it_ends
}

@test "a process whose first thread has exited holds a claim" {
    start_with_claim
    hold last-thread "$DATA/dir"
    eventually has_exited $!
    held_until_it_ends
}

@test "a descriptor in flight holds a claim" {
    start_with_claim
    hold in-flight "$DATA/dir/file"
    held_until_it_ends "something that has $DATA/dir/file open"
}

@test "a bound socket holds a claim, and the file that it leaves does not" {
    start_with_claim
    hold socket pool/n1-db/socket
    held_until_it_ends "the socket that is bound to $DATA/socket"
}

@test "a namespace that only a descriptor keeps holds a claim" {
    start_with_claim
    start_container "$DATA"
    container=$!
    background sleep 600 4<"/proc/$container/ns/mnt"
    end_process "$container"
    held_until_it_ends "a mount at $T/container in a namespace that process $! "
}

@test "a loop device that was attached through a detached mount holds a claim" {
    start_with_claim
    truncate -s 1M "$DATA/disk"
    mkdir view
    mount --bind "$DATA" view
    device=$(losetup --find --show view/disk)
    # Open here, the device goes with this process at the latest.
    background sleep 600 4<"$device"
    losetup --detach "$device"
    umount --lazy view
    held_until_it_ends "something that has $DATA/disk open"
}

@test "the upper layer of an overlay holds a claim" {
    start_with_claim
    overlay "$T/lower" "$DATA"
    held_until_unmounted
}

@test "an upper layer that was given through the claim's mount holds it" {
    start_with_claim
    overlay "$T/lower" "$T/mnt/db"
    held_until_unmounted
}

@test "a lower layer that was given through the claim's mount holds it, also when it is shadowed" {
    start_with_claim
    overlay "$T/mnt/db" "$T"
    touch merged/dir/new
    held_until_unmounted
}

@test "layers with relative paths in another namespace hold a claim" {
    start_with_claim
    mkdir merged "$DATA"/{upper,work} lower
    background unshare --mount --propagation slave sh -c "cd '$DATA' &&
        mount -t overlay -o lowerdir=../../lower,upperdir=upper,workdir=work layers ../../merged &&
        cd / && exec sleep 600"
    eventually grep -qx sleep "/proc/$!/comm"
    held_until_it_ends "the overlay at $T/merged in the namespace of process $! "
}

@test "a pool on an overlay, another overlay, and a link to a file in use hold nothing" {
    overlay "$T/lower" "$T"
    mkdir pool merged/pool
    mount --bind merged/pool pool
    start_with_claim
    background sleep 600 >pool/log
    ln pool/log "$DATA/log"
    delete claim db
    [[ ! -e $DATA ]]
}

@test "a file on a filesystem that answers no stat holds nothing" {
    start_with_claim
    truncate -s 320M broken.img
    mkfs.xfs -q broken.img
    mkdir broken
    mount -o loop broken.img broken
    occupy broken
    xfs_io -x -c shutdown broken
    not stat broken/.
    delete claim db
    [[ ! -e $DATA ]]
}

@test "an image that a process has open is not deleted" {
    config <<<""
    start
    apply <<<'claims = ( { name = "db"; size = "16MiB"; } );'
    image=state/pools/loop-block/n1-db.img
    background sleep 600 4<"$image"
    berthctl delete claim db
    eventually reports "held by process $! "
    [[ -e $image ]]
    end_process $!
    berthctl retry
    settle
    [[ ! -e $image ]]
}

@test "without the right to look at another user's process, nothing is deleted" {
    folder_class
    setpriv --bounding-set -sys_ptrace berthd "${DAEMON_OPTIONS[@]}" >>log 2>&1 3>&- &
    DAEMON=$!
    settle
    folder_claim
    background env -C "$DATA" setpriv --reuid 65534 sleep 600
    eventually grep -qx sleep "/proc/$!/comm"
    delete_is_refused "the search for holders failed" "needs CAP_SYS_PTRACE"
}
