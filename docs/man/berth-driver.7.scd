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
_examples/packaging_ has one of each.

# THE CONFORMANCE SUITE

```
berthctl driver test FILE -f CONFIG [--only CHECKS] [--skip CHECKS]
berthctl driver test --list
```

It needs root and no daemon. It takes each volume of _CONFIG_ that the driver
serves, and a new volume of each class, through the contracts below. Settings come
from the *drivers* entry in _CONFIG_. Give it a class if the driver can provision,
since most checks that guard data need volumes of the suite's own.

_CHECKS_ are names of contracts, with commas between them. Any can be checked alone.
A check that does not apply to the driver is left out, unless *--only* names it.

*It writes to those volumes*, so give it none that is in use. It:

- writes and removes a file named _berth-test-..._ on a writable folder or
  filesystem;
- writes the first 512 bytes of a blank device in block mode, and zeroes them again;
- tries each volume read-only, and with *noexec*;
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
	Each call returns within *--timeout*; by default the driver's *timeout*, or 2
	minutes. The suite's own reads, writes and mounts have the same limit. If one of
	them hangs, the run ends there.

*provision*
	It gives the required params and at least the size asked for, and a new name did
	not exist.

*provision-twice*
	A second call, in a new process, gives the same params and sets _berth.existed_.

*validation*
	_can_support_ and _volume_id_ answer the same as nobody in an empty root folder.
	Not for a driver that is a program.

*undo-without-do*
	_tear_down_, _close_device_ and _detach_ succeed on a volume that was never up.

*set-up*
	After done, the kernel shows the device and exactly one mount, and _is_attached_
	agrees. A device with _berth.zeroed_ has zeroes at both ends.

*filesystem*
	A device is blank or holds the volume's *fs*, and mounts.

*set-up-twice*
	Each step can be repeated while the mount is busy, and keeps the device and the
	mount. No result is dropped.

*health*
	_check_health_ says healthy or degraded, and _usage_ stays within its capacity.
	The two take 10 s at most.

*size*
	A device has the size asked for. A mounter that enforces sizes refuses twice as
	much.

*root-owner*
	A new folder has the *root_uid*, *root_gid* and *root_mode* that its class sets.

*nothing-left*
	After undoing, no new mount or device is left, and _is_attached_ says no.

*undo-twice*
	Each undoing step can be repeated.

*descriptors*
	Three rounds up and down leave fewer than three more descriptors open. The same
	goes for running programs.

*data*
	What was written is there after a remount. Skipped for an ephemeral driver.

*provision-keeps*
	The data outlasts a second _provision_, also one for a smaller size.

*busy*
	_tear_down_ of a mount that is in use fails, and neither detaches nor breaks it.

*read-only*
	A read-only volume's device or mount takes no writes, and the volume is writable
	again afterwards. Skipped if the driver refuses it. An ephemeral driver that was
	built on the first release's header is only told so.

*mount-options*
	With *BERTH_DRIVER_MOUNT_OPTIONS*, *noexec* reaches the mount, or is refused.

*notify*
	Repeated events, a reset and an unknown type do no harm.

*fresh-process*
	A new process can redo the steps, and another can undo them.

*kill*
	After any step is killed half-way, the volume can be brought up, and can be
	taken down.

*fence*
	It can be repeated, a later grant wins, an earlier one is denied even after a
	close, and *berth.unfence* frees the storage. Skipped if the driver cannot
	fence.

*other-node*
	For a network driver: _node_info_ says the same in each process, another node is
	not attached, and its _detach_ leaves this one alone.

*pool*
	A class and its volume name the same pool. _pool_usage_ leaves no mount, and
	does not disturb the volume.

*modify*
	It can be repeated, up or down, and keeps the mount and the data.

*expand*
	It grows a mounted volume, can be repeated, never shrinks, and keeps the data.

*recycle*
	It leaves an empty folder or a device of zeroes, and can be repeated. It follows
	no link.

*snapshot*
	One can be taken of a volume that is up or down. It keeps its contents when the
	volume changes and when the calls are repeated, and _provision_ does not find
	it. Skipped if _estimate_snapshot_ says that the volume can have none. An
	estimate takes none. A folder's snapshot also keeps owners and symbolic links.
	Without _clone_snapshot_ the calls are made, but this check, *delete-snapshot*
	and *kill-snapshot* count as skipped, as nothing shows what they did.

*clone*
	A clone has the snapshot's data, shares no write with it or the source, and
	outlives it. The call can be repeated, and leaves other storage of that name
	alone. Two can be made at once, and one that fails leaves no volume.

*roll-back*
	It goes back and forth between two snapshots, and can be repeated. A missing
	snapshot leaves the volume untouched.

*delete-snapshot*
	A snapshot outlives its source. A new process can delete it by its id alone,
	also twice, or if it was never taken. Other snapshots stay.

*kill-snapshot*
	Each of these calls can be redone after a kill, and half a snapshot can be
	deleted.

*alias*
	_provision_ follows an alias, until the volume that it stands for is deleted.
	The volume that has that name keeps its data.

*delete*
	It can be repeated, and _provision_ no longer finds the volume. It follows no
	link, and the next volume of that name has none of the data.

*kill-storage*
	A killed _provision_ or _delete_volume_ can be redone.

*source*
	Two volumes of a class share no *BERTH_SOURCE* path, and no id.

*neighbours*
	A second volume, whose name starts with the first's, keeps its mount, device and
	data while the first is torn down, closed by a stale name, expanded, modified,
	rolled back, recycled and deleted.

*unprovisioned*
	Without *BERTH_VOLUME_PROVISIONED*, _delete_volume_ destroys nothing. This is
	tried on a volume of the suite's own.

*unmounted-pool*
	While the pool is covered by an empty folder, as if its disk were not mounted,
	_delete_volume_, _recycle_ and _delete_snapshot_ fail, unless they still erase.
	The pool is the folder from _open_pool_, or a param of the class that has the
	volume's *BERTH_SOURCE* beneath it. Only the suite's namespace sees the cover.

*missing*
	Once the storage is gone, setting it up fails, undoing succeeds, and no call
	makes it anew. A declared volume is tried through a twin, whose *BERTH_SOURCE*
	is in the suite's folder;
	but not if its other params have the word "create".

*secrets*
	No secret of _CONFIG_ has turned up in any call's results, memory or records.
	Use one of 6 characters or more, which is no part of a name or path.

*process*
	No call has changed the umask, the working folder or the environment, or has
	ignored SIGCHLD. Only for a driver that shares its process.

*parallel*
	Up to 16 volumes take each step at once, as the thread model allows, and
	provisioned ones share no data. One can go down while the others stay.

*clean-up*
	What the suite set up can be taken away. Listed only if it cannot.

## How it runs

A volume's checks end at its first failure, and *parallel* runs only if nothing has
failed. The kills use ptrace, and are skipped without it. They fall before each of
the calling thread's first 12 system calls that could change anything, then ever
further apart, and once after the call has ended. For a driver whose snapshots take
over a second to try, they thin out sooner. Of the
driver's log, warnings and errors are shown; with *BERTH_DEBUG=1*, all.

The suite has a mount namespace of its own, and a state folder in *$TMPDIR* or
_/var/tmp_. That folder is kept only if cleaning up fails. The targets are on a tmpfs
in it, which the machine's namespace shares, so a daemon of the driver's may do the
mounting; start that daemon in the machine's namespace, or in one that shares
*$TMPDIR* with it. Where the machine's mounts are private, the namespace has copies
of them, so a running berthd cannot close a device until the test ends.

Ctrl-C ends the run after the present check and cleans up; a second one ends
it at once.

# SEE ALSO

*berthctl*(1), *berth.conf*(5), *berthd*(8)
