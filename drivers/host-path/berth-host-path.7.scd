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
submounts. It is never formatted, takes no *fs* or *format*, and its *size* is not
enforced. A class makes a folder of mode 0750 for each claim.

If what is at the path is replaced, its mounts show the old one, and *berthctl
status* says so, until *berthctl remount*. A path that was on a mounted filesystem
is refused while that is not mounted, until *berthctl forget*.

# VOLUME PARAMS

*path* (required)
	What to mount.

*kind*
	What must be there: "directory", the default, "directory-or-create", "file",
	"file-or-create", "socket", "char-device", "block-device" or "any".

# CLASS PARAMS

*pool*
	The folder that holds the volumes; by default one in the state folder.

# SETTINGS

*recycle_min_time*, *recycle_time_per_gib*
	The larger result is the deadline of a recycle; "60s" and "30s".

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
