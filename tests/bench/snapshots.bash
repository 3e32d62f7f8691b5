# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154  # run sets floor and daemon
# The parts of `run` that measure snapshots, in a pool on XFS with reflinks.

start_with_pool() {
    truncate -s 8G pool.img
    mkfs.xfs -q -m reflink=1 pool.img
    mkdir -p run/pool
    mount "$(losetup --find --show --direct-io=on --sector-size 512 pool.img)" run/pool
    start "classes = ( { name = \"c\"; type = \"loop-block\"; params = { pool = \"$T/run/pool\"; }; } );"
}

stop_with_pool() {
    stop
    detach_images
    findmnt --raw --noheadings --output TARGET | sed -En "\\#^$T/run/(v-|berth/)#p" | xargs -r umount
    umount --lazy run/pool
    rm pool.img
    chattr -f -i run/v-* || true # An old tmpfs has no such attribute.
    rm -df run/v-*
}

# fill NAME MEBIBYTES: a claim of 1 GiB at run/v-NAME, with that much text, which zstd shrinks by a
# quarter. Half of it is the one file `table`, and half is in files of 64 KiB.
fill() {
    berthctl create claim "$1" --class c --size 1GiB --at "$T/run/v-$1" >/dev/null
    head -c "$(($2 * 3 / 8))M" /dev/urandom | base64 >"run/v-$1/table"
    head -c "$(($2 * 3 / 8))M" /dev/urandom | base64 | split --bytes 64K --suffix-length 4 - "run/v-$1/"
    sync --file-system "run/v-$1"
}

pool_kib() {
    sync --file-system run/pool
    df --output=used run/pool | tail -n 1
}

# growth_of WHAT COMMAND...: the space that it takes, as a share of the volume's image.
growth_of() {
    local before image

    image=$(du -k run/pool/*-db.img | cut -f 1)
    before=$(pool_kib)
    "${@:2}" >/dev/null
    bound "$1" "$(awk "BEGIN { print 100 * ($(pool_kib) - $before) / $image }")" "% more space" 1
}

# Each side clones the copy that it made in the first round of part_snapshot.
time_clones() {
    for round in $(seq $((ROUNDS * 2))); do
        timed clone berthctl create claim "c$round" --from db@s1 --at "$T/run/v-c$round"
        berthctl delete claim "c$round" --wait >/dev/null
        # shellcheck disable=SC2016  # the inner shell expands it
        timed clone-by-hand sh -ec 'cp --reflink=always run/pool/copy1 "run/pool/clone$1"
            sync "run/pool/clone$1"; mount -o loop "run/pool/clone$1" run/one' - "$round"
        umount run/one
    done
    row "a mounted clone, 1 GiB" clone "cp --reflink, mount" clone-by-hand
}

part_snapshot() {
    start_with_pool
    fill db 800
    growth_of "a snapshot" berthctl snapshot db --name first
    growth_of "a mounted clone" berthctl create claim clone --from db@first --at "$T/run/v-clone"
    for round in $(seq $((ROUNDS * 2))); do
        "$floor" stall run/v-db/table berthctl snapshot db --name "s$round" >>times/stall
        # shellcheck disable=SC2016  # the inner shell expands it
        "$floor" stall run/v-db/table sh -c 'fsfreeze --freeze run/v-db
            cp --reflink=always run/pool/*-db.img "run/pool/copy$1"
            fsfreeze --unfreeze run/v-db' - "$round" >>times/stall-by-hand
    done
    row "a writer's stall, 1 GiB" stall "fsfreeze, cp --reflink" stall-by-hand
    bound "a writer's longest stall" $(($(sort -n times/stall | tail -n 1) / 1000)) ms 100
    time_clones
    stop_with_pool
}

# export_peak NAME: the most MiB that the program which writes the archive has had resident.
export_peak() {
    local client archiver

    berthctl export "$1" >/dev/null &
    client=$!
    while [[ -e /proc/$client ]]; do
        for archiver in $(pgrep --parent "$daemon" berth-archive); do
            grep -s ^VmHWM "/proc/$archiver/status" || true # It may have just ended.
        done
        sleep 0.02
    done | awk '$2 > most { most = $2 } END { printf "%.1f\n", most / 1024; exit most == 0 }' &
    wait "$client"
    wait $!
}

# An export reads from the disk, as it mounts a snapshot. So tar is measured both from the disk,
# once the volume and its image have left the page cache, and from the page cache.
part_export() {
    local small large

    start_with_pool
    fill small 80
    fill db 800
    for _ in $(seq "$ROUNDS"); do
        timed export berthctl export db
        berthctl remount db >/dev/null
        berthctl wait
        dd if="$(echo run/pool/*-db.img)" iflag=nocache count=0 status=none
        timed tar-cold sh -c 'tar -C run/v-db -c . | zstd'
        timed tar-warm sh -c 'tar -C run/v-db -c . | zstd'
    done
    row "export, 800 MiB" export "tar | zstd" tar-cold 1.2
    row "export, 800 MiB" export "the same, from the cache" tar-warm 1.2
    small=$(export_peak small)
    large=$(export_peak db)
    bound "export, 800 MiB" "$large" "MiB resident, and $small for 80 MiB" $((${small%.*} * 5 / 4))
    stop_with_pool
}

# time_status SERIES
time_status() {
    for _ in $(seq $((ROUNDS * 20))); do
        timed "$1" berthctl status
    done
}

part_status() {
    start_with_pool
    berthctl create claim db --class c --size 16MiB --at "$T/run/v-db" >/dev/null
    time_status status-none
    for round in $(seq "$SOME"); do
        timed snapshot berthctl snapshot db --name "s$round"
    done
    time_status status-many
    row "status, $SOME snapshots" status-many "with none" status-none 1.2
    stop_with_pool
}
