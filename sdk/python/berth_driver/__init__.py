# SPDX-License-Identifier: MIT
"""Write a storage driver for Berth in Python.

    driver = Driver("acme")

    @driver.callback
    def set_up(call: Call) -> None:
        call.mount("acme", call.target, "tmpfs")

    driver.run()

Berth starts the file NAME.driver, and puts this package on its path. The manual is
python-drivers.md, and drivers.md has the contract of each callback.
"""

from .call import Call, Event, Output, Pool, Snapshot, Values, Volume
from .driver import Driver, Param
from .errors import DriverError, Failed, TryAgain, Uncertain

__all__ = [
    "Call",
    "Driver",
    "DriverError",
    "Event",
    "Failed",
    "Output",
    "Param",
    "Pool",
    "Snapshot",
    "TryAgain",
    "Uncertain",
    "Values",
    "Volume",
]
