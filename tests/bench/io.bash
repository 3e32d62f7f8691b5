# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The part of `run` that measures fio in a default claim, and on the filesystem that has its pool.

FIO_FILE_MIB=512

# Each is a name, and fio's options for it. Those that go past the page cache show the device.
FIO_JOBS=(
    "random 4 KiB reads|--rw=randread --bs=4k --direct=1"
    "the same, 16 at a time|--rw=randread --bs=4k --direct=1 --ioengine=libaio --iodepth=16"
    "the same, from the cache|--rw=randread --bs=4k --invalidate=0 --pre_read=1"
    "random 4 KiB writes|--rw=randwrite --bs=4k --direct=1"
    "the same, 16 at a time|--rw=randwrite --bs=4k --direct=1 --ioengine=libaio --iodepth=16"
    "the same, through the cache|--rw=randwrite --bs=4k --end_fsync=1"
    "a 4 KiB write and fsync|--rw=randwrite --bs=4k --fsync=1"
    "sequential reads|--rw=read --bs=1M"
    "sequential writes|--rw=write --bs=1M --end_fsync=1"
)

# fio_speed FOLDER OPTIONS: in KiB a second, over one pass of the file or 1 s.
fio_speed() {
    # shellcheck disable=SC2086  # several options
    fio --name=bench --filename="$1/fio" --size="${FIO_FILE_MIB}M" --runtime=1 --minimal $2 |
        awk -F ';' '{ print $7 + $48 }'
}

# fio_row JOB-NUMBER: the aim is 80% of the pool's speed.
fio_row() {
    awk -v work="${FIO_JOBS[$1]%|*}" -v own="$(median "fio-claim-$1")" -v base="$(median "fio-pool-$1")" \
        'BEGIN { printf "%-32s %8.1f MiB/s %-22s %8.1f MiB/s %4.0f%%   %s 80%%\n", work, own / 1024,
            "  the pool", base / 1024, 100 * own / base, (own >= base * 0.8) ? "met:" : "MISSED:" }'
}

# How many times over the page cache holds a file that was read: as the file, and in the image.
cached_copies() {
    dd if=run/db/fio iflag=nocache count=0 status=none
    cat run/db/fio >/dev/null
    fincore --bytes --noheadings --output RES run/db/fio state/pools/loop-block/*.img |
        awk -v size=$((FIO_FILE_MIB << 20)) '{ sum += $1 } END { print sum / size }'
}

part_io() {
    local job folder

    start
    berthctl create claim db --size 1GiB --at "$T/run/db" >/dev/null
    for folder in run/db .; do
        dd if=/dev/urandom of="$folder/fio" bs=1M count="$FIO_FILE_MIB" conv=fsync status=none
    done
    for job in "${!FIO_JOBS[@]}"; do
        for _ in $(seq "$ROUNDS"); do
            fio_speed run/db "${FIO_JOBS[job]#*|}" >>"times/fio-claim-$job"
            fio_speed . "${FIO_JOBS[job]#*|}" >>"times/fio-pool-$job"
        done
        fio_row "$job"
    done
    bound "a file that was read" "$(cached_copies)" "copies in the page cache" 1.05
    berthctl delete claim db --wait >/dev/null
    rm fio
    stop
}
