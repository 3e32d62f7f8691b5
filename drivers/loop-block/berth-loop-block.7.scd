berth-loop-block(7)

; SPDX-License-Identifier: MIT

# NAME

berth-loop-block - Berth's driver for image files

# EXAMPLE

```
volumes = (
  { name = "cache"; type = "loop-block"; size = "2GiB";
    at = "/var/cache/app";
    params = { file = "/data/cache.img"; create = true; }; }
);
classes = (
  { name = "thick"; type = "loop-block"; fs = "xfs";
    params = { pool = "/data/pool"; thick = true; }; }
);
```

# DESCRIPTION

A volume is an image file, attached as a loop device. Its size is enforced, and
can grow while it is in use. An image that something else has attached is refused,
and a missing one is an error. The built-in class *default* uses this driver.

An image that is moved, removed or replaced while it is attached has the health
*missing*, and the volume goes on using it. One that has no name left is lost
once it is detached.

On ext4 and XFS the device uses direct I/O, so the page cache holds the data once,
as the volume's files. Elsewhere it holds the image as well: on other filesystems,
on a disk with 4 KiB logical sectors or with *stable_writes*, and on recent kernels
for an XFS image that has shared blocks when it is attached. The column DIO of
*losetup --list* tells which it is.

A thick image stays allocated, because its device has discard off. The kernel
keeps that setting for the device's next user, so the image gets a device of its
own, from _/dev/loop1000_ on, which is removed afterwards. On btrfs it is created
without copy-on-write (*chattr +C*), and so has no checksums or compression. An
image that has holes or copy-on-write is *degraded* while its disk is full.

# VOLUME PARAMS

*file* (required)
	The image.

*create*
	If true, a missing image is made, of the volume's *size*: once only, until
	*berthctl forget*.

*thick*
	If true, all of the image's space is reserved. Otherwise it is sparse.

# CLASS PARAMS

*pool*
	The folder that holds the images, as _VOLUME.img_; by default one in the state
	folder.

*thick*
	As for a volume.

# SETTINGS

*recycle_min_time*, *recycle_time_per_gib*
	The larger result is the deadline of a recycle; "60s" and "30s".

# SNAPSHOTS

A snapshot is a copy of the image, in a folder _.berth-snapshot-ID_ beside it, which
only root can enter. An image that is declared by a symbolic link can have none.

Where the image's filesystem has reflinks, as XFS and btrfs do, snapshots, clones and
restores are instant and share their blocks. Elsewhere each is a sparse copy, and
writers wait while a snapshot is made. A copy that would not fit is refused.

A thick image shares no blocks, so each of its snapshots takes the space of its data.
Where there are reflinks, writers wait only for one, which is then copied.

A restore replaces the image with a new file of the same owner and mode, and needs room
for both until then. Leave the other entries that start with _.berth-_ alone: they are
the clones of mounted snapshots, and the links by which a reinstalled machine finds a
moved claim.

# SEE ALSO

*berth.conf*(5), *loop*(4)
