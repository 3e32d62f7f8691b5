#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# ls, get all, describe claim, status --check and delete --dry-run.

source "$BATS_TEST_DIRNAME/../system/harness.bash"

# row NAME: its line of ls, with one space between the columns.
row() {
    berthctl ls | awk -v name="$1" '$1 == name { $1 = $1; print }'
}

@test "ls has a line for each claim and unclaimed volume, with what df says" {
    mkdir site idle
    head -c "$((3 * MiB))" /dev/urandom >site/page
    config <<END
classes = ( { name = "gone"; type = "host-path"; params = { pool = "/proc/none"; }; } );
claims = ( { name = "db"; size = "64MiB"; $(at db) }, { name = "later"; class = "gone"; } );
volumes = ( $(folder site "$(at site)"), $(folder idle) );
workloads = ( $(workload zoo 'claim = "db";') );
END
    launch
    berthctl wait claim:db volume:site zoo
    head -c "$((20 * MiB))" /dev/urandom >mnt/db/rows
    sync -f mnt/db
    equal "$(berthctl ls | awk '{ print $1 }' | xargs)" "NAME db idle later site"
    read -r _ size _ percent _ more health < <(row db)
    equal "$size $more $health" "64MiB +1 healthy"
    equal "$percent" "$(df --output=pcent mnt/db | tail -n 1 | xargs)"
    equal "$(row idle)" "idle - - - - -"
    equal "$(row later)" "later - - - - pending"
    contains "$(row site)" " 3" MiB healthy
    equal "$(berthctl ls --json | jq -c '.[0] | [.kind, .paths, .usage.used]')" \
        "[\"claim\",[\"$T/mnt/db\",\"$T/mnt/zoo\"],$(df -B1 --output=used mnt/db | tail -n 1 | xargs)]"
    berthctl stop db
    equal "$(row db | cut -d ' ' -f 5-)" "- stopped"
}

@test "ls fits 80 columns with long names and wide letters, and tells the names apart" {
    long=$(printf 'n%.0s' {1..60})
    mkdir "$long"{1,2}
    config <<END
volumes = ( $(folder "${long}1" "at = \"$T/mnt/$(printf '倉%.0s' {1..40})\";"),
            $(folder "${long}2" "$(at "$long")") );
END
    start
    berthctl ls >listing
    equal "$(wc -L <listing)" 80
    equal "$(grep -c '^n*\.\.\.n*[12] ' listing)" 2
    iconv -f UTF-8 -t UTF-8 listing >/dev/null
}

@test "describe claim has its volume's usage, health and events" {
    config <<<"claims = ( { name = \"db\"; size = \"32MiB\"; $(at db) }, { name = \"other\"; size = \"16MiB\"; } );"
    start
    not dd if=/dev/zero of=mnt/db/rows bs=1M conv=fsync status=none
    exits 0 berthctl describe claim db
    says "Used:" "available" "Inodes:" nearly-full "volume \"$(field claim db .volume)\"" "is at $T/mnt/db"
    not grep "$(field claim other .volume)" <<<"$output"
    is claim db '[.health, .usage.available < 1000000]' '["nearly-full",true]'
}

@test "get all has every kind, as text and as JSON" {
    config <<<"claims = ( { name = \"db\"; size = \"16MiB\"; $(at db) } );"
    start
    berthctl snapshot db --name monday
    exits 0 berthctl get all
    says Volumes: Claims: Classes: Workloads: Snapshots: Drivers: Nodes: db@monday
    equal "$(berthctl get all --json | jq -r 'keys[]' | sort)" \
        "$(berthctl --complete get "" | grep -vx all | sort)"
    equal "$(berthctl get all --json | jq -c '.snapshots')" "$(berthctl get snapshots --json | jq -c .)"
    exits 2 berthctl get all db
}

@test "status --check is 0 when all is well, 1 with the cause first when not, and 3 with no daemon" {
    mkdir site
    config <<<"volumes = ( $(folder site "$(at site)") );"
    exits 3 berthctl status --check
    start
    exits 0 berthctl status --check
    equal "${output%%$'\n'*}" "OK: no problems"
    berthctl stop site
    exits 0 berthctl status --check
    apply_without_waiting <<<"volumes = ( $(folder absent "$(at absent)") );"
    eventually exits 1 berthctl status --check
    contains "${output%%$'\n'*}" "PROBLEM: " "$T/absent"
    exits 1 berthctl status --check --json
    equal "$(jq '.problems | length' <<<"$output")" 1
    exits 0 berthctl status
    signal STOP "$DAEMON"
    not berthctl status --check --timeout 1s
    signal CONT "$DAEMON"
}

@test "delete --dry-run names what would be erased, and erases nothing" {
    start
    apply <<END
classes = ( { name = "keep"; type = "loop-block"; reclaim = "retain"; },
            { name = "drop"; type = "loop-block"; reclaim = "delete"; } );
claims = ( { name = "db"; class = "drop"; size = "16MiB"; $(at db) },
           { name = "logs"; class = "keep"; size = "16MiB"; } );
END
    berthctl snapshot db --name monday
    file=$(field volume "$(field claim db .volume)" .params.file)
    before=$(sqlite3 -readonly state/journal.db .dump)
    exits 0 berthctl delete claim db --with-snapshots --dry-run --wait
    says "with its data: " "file=$file" db@monday "changed nothing" "is erased"
    exits 0 berthctl delete claim logs --dry-run
    says retain "no data is erased"
    equal "$(berthctl delete -f applied.conf --dry-run --json | jq -r '.changes[] | select(.erases).params.file')" "$file"
    exits 1 berthctl delete class drop --dry-run
    settle
    equal "$(sqlite3 -readonly state/journal.db .dump)" "$before"
    mounted mnt/db
    [[ -s $file ]]
}
