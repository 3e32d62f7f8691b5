berth-driver(7)

; SPDX-License-Identifier: MIT

# NAME

berth-driver - build, test and ship a storage driver for Berth

# SYNOPSIS

*#include <berth/driver.h>*

*BERTH_DRIVER(*_table_*)*

cc -shared -fPIC -fvisibility=hidden $(pkg-config --cflags berth-driver) ...

# DESCRIPTION

A driver is one shared object that teaches Berth a type of storage. It links
nothing of Berth's, and may carry any licence. *berthctl driver new* _NAME_ writes
a folder with one that works.

The header is the reference for each struct and constant. _drivers.md_, in Berth's
documentation, has each callback's contract and the host's services, and _examples_
beside it has three drivers to start from.

A driver may also be a program _NAME.driver_ in any language; _driver-protocol.md_ is
its contract. *berthctl driver new* _NAME_ *--language python* writes one, which
_python-drivers.md_ explains.

# SHIPPING

Install _NAME.so_ or _NAME.driver_, writable by root alone, in the folder that this prints, or in
_/usr/local/lib/berth/drivers_:

```
pkg-config --variable=driverdir berth-driver
```

A Debian or RPM package of a driver depends on *berth-driver-abi-1*, which every
Berth that can load it provides. It needs no script: when a package changes that
folder, Berth's own package restarts the daemon, which unmounts nothing.

# THE CONFORMANCE SUITE

```
berthctl driver test FILE -f CONFIG
```

It needs root and no daemon. It takes each volume of _CONFIG_ that the driver
serves, and a new volume of each class, through the contracts below. Settings come
from the *drivers* entry in _CONFIG_.

*It writes to those volumes*, so give it none that is in use. It:

- writes and removes a file named _berth-test-..._ on a writable folder or
  filesystem;
- writes the first 512 bytes of a blank device in block mode, and zeroes them again;
- formats a device only if the daemon would: a provably blank one;
- recycles only what it provisioned, and volumes with *reclaim = "recycle"*;
- expands and deletes only what it provisioned: volumes named _berth-test-..._, of
  the class's *size* or 320 MiB;
- takes, clones and deletes snapshots of each, and rolls back only what it
  provisioned.

## Contracts

*load*
	The file loads, and its table is valid.

*no-crash*
	No call crashes or ends its process.

*deadline*
	Each call returns within *--timeout*; by default the driver's *timeout*, or
	2 minutes.

*provision*
	It gives the required params and at least the size asked for, and a new name
	did not exist.

*provision-twice*
	A second call, in a new process, gives the same params and sets _berth.existed_.

*undo-without-do*
	_tear_down_, _close_device_ and _detach_ succeed on a volume that was never up.

*set-up*
	After done, the kernel shows the device and exactly one mount, and _is_attached_
	agrees.

*filesystem*
	A device is blank or holds the volume's *fs*, and mounts.

*set-up-twice*
	Each step can be repeated while the mount is busy, and keeps the device and the
	mount.

*health*
	_check_health_ says healthy or degraded, and _usage_ stays within its capacity.

*nothing-left*
	After undoing, no new mount or device is left, and _is_attached_ says no.

*undo-twice*
	Each undoing step can be repeated.

*descriptors*
	Three rounds up and down leave fewer than three more descriptors open.

*data*
	What was written is there after a remount. Skipped for an ephemeral driver.

*fresh-process*
	A new process can redo the steps, and another can undo them.

*kill*
	After any step is killed half-way, the volume can be brought up, and can be
	taken down.

*fence*
	It can be repeated, a later grant wins, an earlier one is denied even after a
	close, and *berth.unfence* frees the storage. Skipped if the driver cannot
	fence.

*expand*
	It grows a mounted volume, can be repeated, never shrinks, and keeps the data.

*recycle*
	It leaves an empty folder or a device of zeroes, and can be repeated.

*snapshot*
	One can be taken of a volume that is up or down. It keeps its contents when the
	volume changes and when the calls are repeated, and _provision_ does not find it.
	Skipped if _estimate_snapshot_ says that the volume can have none.

*clone*
	A clone has the snapshot's data, shares no write with it or the source, and
	outlives it. The call can be repeated, and leaves other storage of that name alone.

*roll-back*
	It goes back and forth between two snapshots, and can be repeated.

*delete-snapshot*
	A snapshot outlives its source. A new process can delete it by its id alone, also
	twice, or if it was never taken.

*kill-snapshot*
	Each of these calls can be redone after a kill, and half a snapshot can be deleted.

*alias*
	_provision_ follows an alias, until the volume that it stands for is deleted.

*delete*
	It can be repeated, and _provision_ no longer finds the volume.

*kill-storage*
	A killed _provision_ or _delete_volume_ can be redone.

*parallel*
	Up to 16 volumes take each step at once, as the thread model allows, and
	provisioned ones share no data.

*clean-up*
	What the suite set up can be taken away. Listed only if it cannot.

## How it runs

A volume's checks end at its first failure, and *parallel* runs only if nothing has
failed. The kills use ptrace, and are skipped without it. They fall before each of
the calling thread's first 12 system calls that could change anything, then ever
further apart, and once after the call has ended. For a driver whose snapshots take
over a second to try, they thin out sooner. Of the
driver's log, warnings and errors are shown; with *BERTH_DEBUG=1*, all.

The suite has a private mount namespace, and a state folder in *$TMPDIR* or
_/var/tmp_. That folder is kept only if cleaning up fails. The namespace has copies
of the machine's mounts, so a running daemon cannot close a device until the test
ends. Ctrl-C ends the run after the present check and cleans up; a second one ends
it at once.

# SEE ALSO

*berthctl*(1), *berth.conf*(5), *berthd*(8)
