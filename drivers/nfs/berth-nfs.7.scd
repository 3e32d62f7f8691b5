berth-nfs(7)

; SPDX-License-Identifier: MIT

# NAME

berth-nfs - Berth's driver for NFS exports

# EXAMPLE

```
volumes = (
  { name = "media"; type = "nfs"; access = "many-nodes"; at = "/srv/media";
    mount_options = [ "vers=4.2" ];
    params = { server = "nas.example"; export = "/srv/media"; }; }
);
classes = (
  { name = "shared"; type = "nfs";
    params = { server = "nas.example"; export = "/srv/claims"; }; }
);
claims = ( { name = "uploads"; class = "shared"; at = "/srv/uploads"; } );
```

# DESCRIPTION

A volume is mounted once, by *mount.nfs*(8) from nfs-common, however many
workloads use it. The version, 3 to 4.2, is negotiated unless *mount_options*
gives one. The options are passed in the order written, after *nosharecache*,
which gives each volume a cache of its own, and before *fg,retry=0*, since Berth
does the retrying.

A class makes a folder for each claim on its export, of mode 0755 unless
*root_mode* says otherwise, and can delete or recycle it. A size is not
enforced, and *fs_group* is not applied. Where the server squashes root, the
export must be writable by its anonymous user, and *root_uid* cannot be set.

# PARAMS

*server*
	A host name, or an IPv4 or IPv6 address. A class's volumes follow a change
	of it, at their next mount or *berthctl remount*.

*export*
	The path on the server.

# SETTINGS

*mount_timeout*
	How long one try to mount may take; "30s".

*recycle_min_time*, *recycle_time_per_gib*
	The larger result is the deadline of a recycle; "300s" and "30s".

# SNAPSHOTS

Only the volumes of a class have snapshots. Each is a copy of the tree, in a folder
_.berth-snapshot-ID_ on the class's export. It cannot be taken at one instant, so the
volume must be stopped, or the snapshot *--live*; Berth cannot tell whether another
machine is writing. The server must not squash root, or the copy cannot keep its owners.

A restore makes a whole copy first, and then puts it in place of the volume's folder, so
other machines' mounts of that go stale. A snapshot is reached at the *server* that its
volume had when it was taken.

# WHEN THE SERVER IS AWAY

Every call runs in a process of its own, which is killed at its deadline, so
only that server's volumes wait. A mount that cannot be made is tried again
until it can.

A mounted volume whose server does not answer within 5 s has the health
_unreachable_. It stays mounted, and recovers with the server. If it is removed,
it is unmounted plainly, then by force, then detached; what its users had not
yet written to the server is then lost.

A volume whose folder the server no longer knows is _stale_. Berth replaces its
mounts, and *berthctl status* names the workloads that must be restarted to see
the new ones, until *berthctl retry* _VOLUME_.

# LIMITS

The daemon itself resolves a *sub_path*, once the server has just answered, and
makes a mount point that lies on an NFS mount. If the server goes away in that
moment, that one volume waits until it is back.

# SEE ALSO

*nfs*(5)
