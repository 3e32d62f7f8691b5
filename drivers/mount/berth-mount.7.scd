berth-mount(7)

; SPDX-License-Identifier: MIT

# NAME

berth-mount - Berth's driver for whatever mount(8) can mount

# EXAMPLE

```
volumes = (
  { name = "scratch"; type = "mount"; at = "/srv/scratch";
    mount_options = [ "size=2G", "mode=1777" ];
    params = { source = "tmpfs"; fstype = "tmpfs"; }; }
);
```

# DESCRIPTION

This driver is for what no other serves: tmpfs, FUSE, an ISO image, or several
subvolumes of one btrfs. A volume is mounted once, by *mount*(8) and its helpers,
however many workloads use it. Berth does not format, check, grow or snapshot it.
There are no classes.

All else goes in *mount_options*; *size*, *root_uid*, *root_gid* and *root_mode* have
no effect. A password there is refused, as it would be among the arguments of a
program; name a file instead, as with *credentials=* or *secretfile=*.

# VOLUME PARAMS

*source* (required)
	What to mount, as in the first field of *fstab*(5): a name, a device, a tag such as
	"UUID=...", an image or a server's path. A path of this machine waits for Berth's
	mounts above it. Paths in options, such as an overlay's layers, do not.

*fstype* (required)
	The type of filesystem, as for *mount -t*.

# FILES IN MEMORY

A tmpfs, ramfs or hugetlbfs *loses its files* when its last mount is removed, at
*berthctl remount --yes*, and at a reboot. It keeps them when berthd restarts.
*berthctl stop* is refused for it, and so is a *remount* without *--yes*. It is the
only kind to which *fs_group* applies.

# SERVERS AND FUSE

A volume counts as on the network if it has the option *\_netdev*, or its type is 9p,
afs, ceph, cifs, davfs, fuse, glusterfs, lustre, nfs, nfs4, smb3, sshfs or virtiofs.
*berthctl drain* then takes it down. If it does not answer within 5 s, it is
_unreachable_. If its FUSE client has died it is _stale_, and Berth replaces its mounts.

# LIMITS

*berthctl adopt* mounts the source a second time, to compare it with the live mount.
So it fails for a filesystem that can be mounted only once, such as ntfs-3g.

*read_only* makes the mount read-only, but not a device, whose journal may be replayed.

# SEE ALSO

*berth.conf*(5), *mount*(8)
