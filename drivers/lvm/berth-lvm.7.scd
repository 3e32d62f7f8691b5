berth-lvm(7)

; SPDX-License-Identifier: MIT

# NAME

berth-lvm - Berth's driver for logical volumes

# EXAMPLE

```
volumes = (
  { name = "archive"; type = "lvm"; at = "/srv/archive";
    params = { vg = "data"; lv = "archive"; }; }
);
classes = (
  { name = "thick"; type = "lvm"; params = { vg = "data"; }; },
  { name = "thin"; type = "lvm";
    params = { vg = "data"; thin_pool = "pool"; }; }
);
claims = (
  { name = "db"; class = "thin"; size = "10GiB"; at = "/srv/db"; }
);
```

# DESCRIPTION

A volume is a logical volume. Its size is enforced, is rounded up to whole
extents, and can grow while it is in use. The driver needs *lvm*(8) from lvm2,
and for thin pools also *thin_check*(8). It works with udev and without. The
group and the thin pool are yours to make:

```
vgcreate data /dev/sdb
lvcreate --thinpool pool --size 100G data
```

Berth activates a volume when it needs it, so the group may be inactive at boot,
and deactivates it afterwards. A declared volume that was active stays so. One
that is mounted, is swap or is beneath another device is refused until it is
free. So is a group whose disk is itself a writable volume.

A class names each logical volume after its volume, and gives it the tag
_berth.volume_. Berth touches no other logical volume unless it is declared: a
claim whose name is taken by one waits, and says so. A name that LVM would refuse
is shortened, and gets a hash. A declared volume is never deleted.

No volume shows the data of an earlier one. A thick volume is zeroed as it is
made, and so are the extents that it grows onto. On a disk that cannot zero by
itself, that takes as long as writing them. A thin pool must zero its chunks, as
it does by default. A striped, mirrored or cached volume is yours to extend;
Berth then grows its filesystem.

# VOLUME PARAMS

*vg* (required)
	The volume group.

*lv* (required)
	The logical volume.

# CLASS PARAMS

*vg* (required)
	The volume group that holds the volumes.

*thin_pool*
	A thin pool in that group. Without it, the volumes are thick.

# SETTINGS

*recycle_min_time*, *recycle_time_per_gib*
	The larger result is the deadline of a recycle; "60s" and "30s".

# POOLS

*berthctl get pools* shows a group as _VG_, and a thin pool, with its data and
its metadata, as _VG/POOL_. A thin pool has figures only while it is active.

A thin pool may promise more than it has. Once its data or metadata is full,
writes wait and then fail. Each of its volumes is then _degraded_, with the
pool's name and the command that extends it, and the pool gives no new volume or
snapshot. *lvmthin*(7) tells how to have it extended by itself.

# SNAPSHOTS

Only thin volumes have snapshots. Snapshots, clones and restores are instant, and
share their chunks. A snapshot is an inactive, read-only logical volume,
_berth+snapshot+ID_; leave those whose names start with _berth+_ alone. A clone
into another pool is a copy of the files.

LVM itself freezes ext4 and XFS, one at a time, so two such volumes that are
mounted cannot be taken at one instant.

A restore replaces the logical volume with one of the same name and tags, which
has a new UUID. A volume with snapshots of the old kind, which have a size of
their own, is neither restored nor deleted, as they would go with it.

# SEE ALSO

*berth.conf*(5), *lvm*(8), *lvmthin*(7)
