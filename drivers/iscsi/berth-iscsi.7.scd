berth-iscsi(7)

; SPDX-License-Identifier: MIT

# NAME

berth-iscsi - Berth's driver for the LUNs of an iSCSI target

# DESCRIPTION

A volume of type *iscsi* is a LUN that exists already. The driver logs in
through open-iscsi and makes that one LUN appear. Berth formats it if it is
blank and mounts it, or in block mode hands over the device.

It needs *iscsiadm*(8) and a running *iscsid*(8), from the package open-iscsi.
Berth uses the folder of node records that iscsiadm reads, _/etc/iscsi/nodes_ or
_/var/lib/iscsi/nodes_, and leaves the other alone. With open-iscsi 2.1.10 a
login takes three seconds, as its iscsid does not report one that succeeds.

Several portals also need udev and *multipathd*(8), from multipath-tools.

# EXAMPLE

Put the secret in a file that only root can read:

```
install -D -m 600 /dev/stdin /etc/berth/secrets/san
```

Then declare the volume, and run *berthctl reload --wait*:

```
volumes = (
  { name = "san0"; type = "iscsi"; at = "/srv/san0";
    params = { portals = [ "san.example:3260" ];
               iqn = "iqn.2026-01.example:t1"; lun = 1;
               chap_user = "web1";
               chap_secret_file = "/etc/berth/secrets/san"; }; }
);
```

# PARAMS

*portals* (required)
	A list of up to 32 addresses of the target, each _HOST_, _HOST_:_PORT_ or
	\[_IPV6-ADDRESS_]:_PORT_. The default port is 3260.

*iqn*, *lun* (required)
	The target's name and the disk's number. Two volumes with the same pair
	are a configuration error, whatever their portals.

*chap_user*, *chap_secret_file*
	How this machine proves who it is. The file is read at each login. It holds
	one line of at most 255 bytes, with no space at either end.

*mutual_chap_user*, *mutual_chap_secret_file*
	How the target must prove who it is. These need *chap_user*.

*iface*
	An interface from *iscsiadm -m iface*. The default is *default*.

*min_paths*
	How many portals must work for the volume to be opened. The default is 1.
	A volume that is open stays so when it has fewer.

# SESSIONS

The volumes of a target share one session for each portal and iface, made with
the credentials of the first. Berth logs out after the last, also if it was
restarted meanwhile, and after an open that failed. Releasing a volume flushes
and deletes its disk.

A session that Berth did not open is used and left as it was. One of Berth's
own stays while another disk of it is mounted or belongs to another device.

No discovery is done. Time-outs come from _iscsid.conf_. While a session lasts,
its secrets are in open-iscsi's node record, with mode 0600, and never in an
argument list or in Berth's state. At logout a record that Berth made is
removed, and one that was there before is restored.

# IDENTITY

Berth remembers the LUN's WWID, and refuses another disk at that number. If the
change is meant, run *berthctl forget* _VOLUME_. A LUN without a WWID is refused.

# SEVERAL PORTALS

Berth uses the multipath map, never one of its members, even while only one
portal works. If multipathd makes no map by itself, the driver asks for one. How
long writes wait when a path fails is set in *multipath.conf*(5).

# GROWTH

Grow the LUN on the target, then raise the volume's *size*. Berth rescans every
path, resizes the map and grows the mounted filesystem. No path may be down.

# FENCING

In a cluster, the node that gets a volume with one writer shuts the earlier
holders out before it reads or mounts anything. A machine of its own takes no
reservation.

The node registers every path with a SCSI-3 key, 0xbe27 followed by its grant in
48 bits, takes a _write exclusive, registrants only_ reservation, and preempts
and aborts every smaller key. A node that was shut out can still read, but each
of its writes fails, and it gets in again only after closing the volume.

A node changes nothing if it finds a larger key, or a key or a reservation that
is not Berth's. The target must keep reservations across its restart (APTPL);
one that cannot counts as unable to fence. Linux's target needs the folder _pr_
in its _dbroot_, and an ACL for each node: without one it restores a reservation
only when its holder logs in.

A path that loses its connection is still registered when it comes back. One
that is down when the node fences is left out until the volume is next opened.
Sessions that others open to the target must not scan the LUN: multipath would
use their disks, on which writes fail. The node does not fence while its map has
such a disk, and reports one that comes later.

Closing a volume keeps the reservation, since an earlier holder may yet wake. So
a LUN that leaves its cluster, moves to a new etcd or becomes *many-nodes* must
be cleared, and Berth refuses to write to it until then. Make sure that no node
has it mounted. Declare it on one machine with *mode = "block"* and
*read_only = true*, and give one of its disks, not a multipath map, to
*sg_persist*(8) from sg3-utils:

```
sg_persist --out --register-ignore --param-sark=1 /dev/sdX
sg_persist --out --clear --param-rk=1 /dev/sdX
```

# HEALTH

*degraded*
	Some portals do not work. The message names them. Or the map of a fenced
	volume has a disk that is not registered.

*unreachable*
	None works. iscsid keeps trying to connect.

*missing*
	The session or the disk was removed from this machine.

# ERRORS

*unreachable*, *no such host*
	Nothing accepts a connection at the portal, or its name is unknown.

*wrong CHAP user or secret*
	The target refused the credentials or this initiator's name.

*no such target*
	Check *iqn*. Linux's target does not tell an unknown name from one that is
	unavailable for now, so this may come only when the login times out.

*no such LUN*
	The login worked, but the target shows this initiator no such disk.

*iscsid is not running*
	Start it. Berth tries again by itself.

# LIMITS

The driver makes no LUNs, so it serves no class. Outside a cluster, nothing shuts
another machine out.

A portal that was down when the volume was opened is not tried again until the
volume is next opened, as by *berthctl remount*.

Write a portal the same way in every volume: a name and its address are not
known to be one portal.

Do not run a discovery of a target, or update its node records, while Berth is
logged in. iscsiadm rewrites the record, and Berth then leaves it behind.

# SEE ALSO

*berthd*(8), *berthctl*(1), *iscsiadm*(8), *multipath*(8), *sg_persist*(8)
