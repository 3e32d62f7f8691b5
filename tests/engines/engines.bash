# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the tests of mount.berth, the Docker plugin and the metrics share.

# shellcheck source=../system/harness.bash
source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

# with_puppet ISOLATE: adds the volume "slow", which is not staged while $T/hang exists.
with_puppet() {
    local built=$BATS_FILE_TMPDIR/puppet.so

    [[ -e $built ]] || cc -shared -fPIC -I"$TOP/sdk/include" -o "$built" "$TOP/tests/system/puppet.c"
    mkdir drivers notes slow
    cp "$built" drivers
    ((${#DRIVER_OPTIONS[@]} > 0)) || DAEMON_OPTIONS+=(--driver-dir "$BERTH_PREFIX/lib/berth/drivers")
    DAEMON_OPTIONS+=(--driver-dir "$T/drivers")
    cat >etc/conf.d/puppet.conf <<END
drivers = ( { name = "puppet"; isolate = $1; settings = { notes = "$T/notes"; }; } );
volumes = ( { name = "slow"; type = "puppet"; params = { path = "$T/slow"; }; } );
END
}

# Makes a network with nothing but loopback, for berthd and for `offline COMMAND...`.
own_network() {
    background unshare --net sh -c 'busybox ip link set lo up && exec sleep 600'
    NETWORK=/proc/$!/ns/net
    eventually grep -qx sleep "/proc/$!/comm"
}

spawn() {
    ${NETWORK:+nsenter --net="$NETWORK"} berthd "${DAEMON_OPTIONS[@]}" >>"$T/log" 2>&1 3>&- &
    DAEMON=$!
}

offline() {
    nsenter --net="$NETWORK" "$@"
}

# holders_are [NAME=COUNT...]: of all workloads, just these are holders.
holders_are() {
    equal "$(berthctl get workloads --json | jq -r '[.[] | select(.holds != null or .state == "removing") |
        "\(.name)=\(.holds)"] | join(" ")')" "$*"
}

# So that the next start finds it damaged.
damage_journal() {
    rm -f state/journal.db-{wal,shm}
    dd if=/dev/urandom of=state/journal.db bs=4096 count=1 conv=notrunc status=none
}
