# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests of drivers that are programs.

source "${BASH_SOURCE[0]%/*}/sdk.bash"

# The system's own Python, without a version manager's slow wrapper; or the one in $BERTH_PYTHON_DIR.
PATH=${BERTH_PYTHON_DIR:-/usr/bin}:$PATH

# use_program NAME: installs tests/sdk/NAME.driver.
use_program() {
    add_driver_folder
    install -m 755 "$BATS_TEST_DIRNAME/$1.driver" drivers
}

# has_new_process DRIVER OLD-PID
has_new_process() {
    [[ $(field driver "$1" .pid) != @("$2"|null) ]]
}

logged() {
    grep -qF -- "$1" "$T/log"
}
