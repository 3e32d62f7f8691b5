berth-btrfs(7)

; SPDX-License-Identifier: MIT

# NAME

berth-btrfs - Berth's driver for btrfs subvolumes

# EXAMPLE

```
volumes = (
  { name = "site"; type = "btrfs"; at = "/var/www/site";
    params = { path = "/data/site"; }; }
);
classes = (
  { name = "subvolumes"; type = "btrfs"; params = { pool = "/data/pool"; }; }
);
claims = (
  { name = "db"; class = "subvolumes"; size = "10GiB"; at = "/srv/db"; }
);
```

# DESCRIPTION

A volume is a subvolume of a btrfs that is mounted already, and is bound as it
is. It takes no *fs* or *format*. A class makes a subvolume of mode 0750 for each
claim, and a delete removes it at once. A delete or a recycle also removes the
subvolumes within it, read-only ones too. The driver runs no program.

# VOLUME PARAMS

*path* (required)
	The subvolume, which must exist. A plain folder is refused.

# CLASS PARAMS

*pool* (required)
	The folder on btrfs that holds the subvolumes.

# SETTINGS

*recycle_min_time*, *recycle_time_per_gib*
	The larger result is the deadline of a recycle; "60s" and "30s".

# QUOTAS

A volume's *size* is the limit of its qgroup, and can grow while it is in use. It
holds root too. It counts what the volume refers to on the disk: its metadata, and
its data after compression, shared or not. Snapshots do not count, and space is
not reserved. Usage is read from the qgroup, with no walk. As for the limit, new
data counts at once, and what was overwritten or deleted counts until the next
commit, which is every 30 s or at *sync*(1). *df*(1) shows the whole filesystem.

All that needs quotas, which cost the whole filesystem some speed, most of all
when it has many snapshots. So Berth never turns them on. Until you do, volumes
work with no limit, and each that has a size is _degraded_, which *berthctl
status* explains. After this command, they get their limits within 30 s:

```
btrfs quota enable /data
```

btrfs stops counting when its quotas become inconsistent, as they can when a large
subvolume is deleted. The volumes are then _degraded_ until *btrfs quota rescan*.

*Who is exempt.* Anyone who can write to a volume can make a subvolume within it,
which has a qgroup of its own, with no limit. So the size holds a workload that is
careless, but not one that is hostile.

# SNAPSHOTS

Snapshots, clones and restores are btrfs's own: instant, with shared blocks. A
snapshot needs no freeze. That of a volume in use shows one instant, and has the
consistency _crash_. It is a read-only subvolume in a folder _.berth-snapshot-ID_
beside the volume, which only root can enter. A clone onto another filesystem is
a copy of the files.

A volume has no snapshots while it holds another subvolume, which they would leave
out, nor if its path is a mount point or a symbolic link. A restore puts a new
subvolume, with a new id, in the volume's place.

# SEE ALSO

*berth.conf*(5), *btrfs-quota*(8), *btrfs-subvolume*(8)
