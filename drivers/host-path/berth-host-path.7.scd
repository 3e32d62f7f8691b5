berth-host-path(7)

; SPDX-License-Identifier: MIT

# NAME

berth-host-path - Berth's driver for files and folders of this machine

# EXAMPLE

```
volumes = (
  { name = "site"; type = "host-path"; at = "/var/www/site";
    params = { path = "/srv/site"; }; }
);
classes = (
  { name = "folders"; type = "host-path";
    params = { pool = "/srv/pool"; }; }
);
```

# DESCRIPTION

A volume is a file, folder, socket or device, bound as it is, without its
submounts. It is never formatted, takes no *fs* or *format*, and its *size* is
enforced only with *quota*. A class makes a folder of mode 0750 for each claim.

If what is at the path is replaced, its mounts show the old one, and *berthctl
status* says so, until *berthctl remount*. A path that was on a mounted filesystem
is refused while that is not mounted, until *berthctl forget*.

# VOLUME PARAMS

*path* (required)
	What to mount.

*kind*
	What must be there: "directory", the default, "directory-or-create", "file",
	"file-or-create", "socket", "char-device", "block-device" or "any".

*quota*
	If true, the size is enforced; see *QUOTAS*.

# CLASS PARAMS

*pool*
	The folder that holds the volumes; by default one in the state folder.

*quota*
	If true, each new volume's size is enforced.

# SETTINGS

*recycle_min_time*, *recycle_time_per_gib*
	The larger result is the deadline of a recycle; "60s" and "30s".

# QUOTAS

With *quota*, the folder is a project of its filesystem, and its *size* is that
project's hard limit. It can grow while the volume is in use, and usage is read
from the kernel, with no walk. A write past the limit fails with "Disk quota
exceeded" or "No space left on device". Space is not reserved, and snapshots do
not count.

The filesystem must enforce project quotas, or the volume is refused:

XFS
	Mount it with the option *prjquota*. A remount is not enough; for the root
	filesystem, boot with *rootflags=prjquota*.

ext4
	While it is unmounted, run *tune2fs -O project,quota* _DEVICE_. Then mount it
	with the option *prjquota*.

Berth takes project ids from 1073741824 up. It passes over each that has files or
limits, or is in _/etc/projid_ or _/etc/projects_. Files that are there already
join the project before the volume is mounted. A folder that has, or holds, a
project of yours is refused, and left as it is. A delete drops the limit; that of
a declared volume stays when its *quota* is removed.

*Who is exempt.* On ext4, a process with CAP_SYS_RESOURCE, as root has outside
most containers, writes past the limit; on XFS it does not. On both, a file's
owner can take it out of the project with *chattr -p*, unless it runs in a user
namespace. So a quota holds a workload that is careless, but a hostile one only in
a user namespace. Otherwise use *berth-loop-block*(7) or *berth-lvm*(7).

# SNAPSHOTS

A snapshot is a copy of the tree, by reflink where its filesystem can, in a folder
_.berth-snapshot-ID_ beside the volume, which only root can enter. It cannot be taken
at one instant, so the volume must be stopped, or the snapshot *--live*. What is mounted
within the volume is left out. A copy that would not fit is refused.

Only a directory has snapshots, and not one that is a mount point or is declared by a
symbolic link.

A restore makes a whole copy first, and then exchanges it with the volume's directory.
It is refused while anything is mounted within that.

# SEE ALSO

*berth.conf*(5)
