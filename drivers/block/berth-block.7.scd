berth-block(7)

; SPDX-License-Identifier: MIT

# NAME

berth-block - Berth's driver for local disks

# EXAMPLE

```
volumes = (
  { name = "archive"; type = "block"; fs = "xfs"; at = "/srv/archive";
    params = { device = "/dev/disk/by-id/wwn-0x5000c500a1b2c3d4"; }; }
);
```

# DESCRIPTION

A volume is a disk, a partition or a logical volume. There are no classes. A disk
that is mounted, is swap or belongs to another device is refused until it is
free, or its mount is taken over by *berthctl adopt*.
So is one that overlaps another writable volume, as a disk does its partitions.

Berth remembers the disk's identity, and refuses another disk at that path until
*berthctl forget*.

# VOLUME PARAMS

*device* (required)
	The device; best a name in _/dev/disk/by-id_. Or, as in *fstab*(5), "UUID=...",
	"LABEL=...", "PARTUUID=..." or "PARTLABEL=...".

# TAGS

Berth reads every device to find a tag, and needs no udev. If two have it, as a disk
and its copy do, the volume is refused and both are named. A device that belongs to
another, such as a path of a multipath device, does not count.

A UUID or PARTUUID is followed to whichever disk has it. A label is not: like a path,
it is refused on another disk until *berthctl forget*. *berthctl format* gives a
filesystem a new UUID and no label.

# SEE ALSO

*berth.conf*(5)
