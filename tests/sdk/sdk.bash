# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# These tests see only what a vendor sees: the programs, header and examples in $BERTH_PREFIX.

source "${BASH_SOURCE[0]%/*}/../system/harness.bash"

: "${BERTH_PREFIX:?must name the prefix that Berth is installed in}"
export PKG_CONFIG_PATH=$BERTH_PREFIX/lib/pkgconfig
EXAMPLES=$BATS_FILE_TMPDIR/examples

# build_examples [TARGET...]
build_examples() {
    cp -r "$BERTH_PREFIX/share/doc/berth/examples" "$EXAMPLES"
    make -s -C "$EXAMPLES" CFLAGS="-Wall -Wextra -Werror" "$@"
}

# Makes $T/drivers a driver folder, beside the one with the bundled drivers.
add_driver_folder() {
    mkdir drivers
    DAEMON_OPTIONS+=(--driver-dir "$(pkg-config --variable=driverdir berth-driver)"
        --driver-dir "$T/drivers")
}

# use_example NAME ISOLATE: installs it and its sample configuration, in which /srv becomes $T.
use_example() {
    add_driver_folder
    install -m 755 "$EXAMPLES/$1.so" drivers
    sed -e "s|/srv/|$T/|g" -e "s/isolate = false/isolate = $2/" "$EXAMPLES/$1.conf" | config
}

# runs NAME ISOLATED
runs() {
    is driver "$1" '[.state, .isolated]' "[\"ready\",$2]"
}

# conforms NAME
conforms() {
    exits 0 berthctl driver test "drivers/$1.so" -f etc/berth.conf
    nothing_left
}
