berth-smb(7)

; SPDX-License-Identifier: MIT

# NAME

berth-smb - Berth's driver for Windows and Samba shares

# EXAMPLE

```
volumes = (
  { name = "scans"; type = "smb"; at = "/srv/scans";
    params = { server = "nas.example"; share = "office"; path = "scans";
               user = "backup"; password_file = "/etc/berth/nas.password"; }; }
);
classes = (
  { name = "shared"; type = "smb"; root_uid = 33;
    params = { server = "nas.example"; share = "office"; path = "claims";
               user = "backup"; password_file = "/etc/berth/nas.password"; }; }
);
claims = (
  { name = "uploads"; class = "shared"; at = "/srv/uploads"; }
);
```

# DESCRIPTION

A volume is a share, or a folder on one. It is mounted once, by *mount.cifs*(8)
from cifs-utils, however many workloads use it. The version is negotiated unless
*mount_options* gives one. The options are passed in the order written, after
*hard*, with which writers wait for a server that is away, and *nosharesock*,
which gives each volume a connection of its own. For symbolic links, add
*mfsymlinks*.

The password is read at each mount, and handed over on standard input. It is in
no argument list, and not in the mount table. So *mount_options* take no
*password*, *username* or *credentials*, and a password is refused if it is part
of the user's name, the share's path or the like.

All files belong to the user who logs in. On this machine they appear as
*root_uid*, *root_gid* and *root_mode* say: by default as root's, with mode 0755.
A size is not enforced, and *fs_group* is not applied.

A class makes a folder for each claim in its *path*, which must exist, and can
delete or recycle it. A server ignores case, so a name with capitals gets a hash
at its end.

# PARAMS

A class's volumes follow a change of any but *share* and *path*, at their next
mount or *berthctl remount*.

*server* (required)
	A host name, or an IPv4 or IPv6 address. A port goes in *mount_options*.

*share* (required)
	The share's name.

*path*
	A folder on the share, with slashes or backslashes; by default its top.

*user*
	Who logs in; by default a guest.

*domain*
	That user's domain or workgroup.

*password_file*
	A file that holds the password alone, on one line.

# SETTINGS

*mount_timeout*
	How long one try to mount may take; "30s".

*recycle_min_time*, *recycle_time_per_gib*
	The larger result is the deadline of a recycle; "300s" and "30s".

# SNAPSHOTS

Only the volumes of a class have snapshots. Each is a copy of the tree, in a
folder _.berth-snapshot-ID_ beside the volume, which all who may read that folder
on the server can see. It keeps contents and times, but no Windows permissions or
streams. It cannot be taken at one instant, so the volume must be stopped, or the
snapshot *--live*; Berth cannot tell whether another machine is writing.

A restore makes a whole copy first, and then puts it in place of the volume's
folder. A snapshot is reached with the params that its volume had when it was
taken.

# WHEN THE SERVER IS AWAY

All is as in *berth-nfs*(7), with the same limits. Only that server's volumes
wait. They are _unreachable_, stay mounted, recover with the server, and can be
removed meanwhile. A mount whose folder is gone is _stale_, and is replaced.

The kernel asks the server about a file that has just been changed, even when told
not to. So while a process has such a file open, a search for the holders of any
volume can wait for the server, and with it a delete.

After a change of the password, run *berthctl remount*, since the kernel logs in
again with the one that it was given.

# SEE ALSO

*berth.conf*(5), *berth-nfs*(7), *mount.cifs*(8)
