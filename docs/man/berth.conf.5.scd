berth.conf(5)

; SPDX-License-Identifier: MIT

# NAME

berth.conf - Berth's volumes, classes, claims and workloads

# SYNOPSIS

_/etc/berth/berth.conf_++
_/etc/berth/conf.d/\*.conf_

# DESCRIPTION

One line gives a filesystem of 1 GiB at _/srv/db_:

```
claims = ( { name = "db"; size = "1GiB"; at = "/srv/db"; } );
```

A *volume* is a piece of storage. A *class* is a recipe for making volumes. A
*claim* asks for storage, and binds to a free volume or to a new one of its class.
A *workload* is a named user of volumes.

```
node = { name = "web1"; };
drivers = ( { name = "loop-block"; timeout = "5m"; } );

classes = (
  { name = "small"; type = "loop-block"; fs = "xfs";
    reclaim = "retain"; params = { thick = true; }; }
);
volumes = (
  { name = "site"; type = "host-path";
    params = { path = "/srv/site"; }; }
);
claims = ( { name = "db"; class = "small"; size = "10GiB"; } );
workloads = (
  { name = "shop"; fs_group = 999;
    mounts = ( { name = "data"; claim = "db"; },
               { name = "img"; volume = "site"; sub_path = "img";
                 read_only = true; at = "/srv/img"; } ); }
);
```

*berthd*(8) reads the main file, then those of _conf.d_ in name order, skipping
names that start with a dot. Lists add up across files; a group such as *node* may
be given once. With no file, and none ever accepted, the daemon starts empty. An
unknown key, a wrong type, a duplicate or a dangling reference is an error with
its file and line, and a configuration with any error changes nothing.

*berthctl apply* takes files with *classes*, *volumes*, *claims* and *workloads*. An
object has one owner, such as _config_ or _api_ (apply), and only its owner changes
or removes it. Any object may refer to any other.

# SYNTAX

Files are UTF-8, in libconfig's syntax: *key = value;*, groups in *{ }*, and lists
in *( )* or *[ ]*, where a last comma is allowed. Comments are *#*, *//* and
*/\* \*/*. There is no *@include*, and a string ends on its line.

A name
	1 to 128 of A-Z a-z 0-9 \_ . -, starting with a letter or digit. Every object
	needs a *name*. Volumes and claims share one set of names.

A flag
	*true* or *false*, without quotes.

A user or a group
	A number, or a name in quotes: 999 or "postgres". A name is looked up whenever its
	file is read, on the node that reads it, and the object keeps the number. If the
	name is unknown, or the name service does not answer in 3 s, as may happen at
	boot, berthd warns and uses the number that the name had last. If it never had
	one, that is an error.

A size
	"10GiB", "1.5G" or "500MB". G, Gi and GiB are powers of 1024, GB of 1000;
	likewise K, M, T and P, in either case. With no unit, bytes.

A duration
	"500ms", "30s", "1m30s", "2h" or "1d".

A permission mode
	"0750".

A path
	Absolute, and without "..".

A file that starts with *{* is JSON, with the same lists and keys:

```
{ "claims": [ { "name": "db", "size": "1GiB", "at": "/srv/db" } ] }
```

# NODE

*name*
	What new volumes are named after. The default is the host name.

# DRIVERS

A driver is loaded whether or not *drivers* lists it. Each bundled one has a page
with its params and settings; see *SEE ALSO*.

*isolate*
	If true, it runs in a supervised process of its own, where a crash or a hang
	harms only its own volumes. A program, _NAME.driver_, always does.

*log_level*
	How much of what the driver logs is kept: "error", "warning", "info" (the default)
	or "debug". A reload changes it.

*timeout*
	The deadline of each step of its volumes; "2m". Formatting, checking and
	mounting a device, growing, and *fs_group* get 6 hours regardless.

*settings*
	A group of the driver's own settings.

# VOLUMES

*type* (required), *params*
	The kind of storage, and a group of its driver's params. A param that is a map is a
	group too, or a list like *[ "example.com/key=value" ]*, which allows any key. Two volumes that are
	the same device are an error.

*driver*
	Which driver, where several support the type.

*size*
	Raise it to grow the volume online. It never shrinks.

*class*
	Offers it to the claims of that class, which needs no class object. Without
	one, it binds only by name.

*access*
	"one-node", the default: any number of this node's workloads.++
"one-workload": one workload at a time; the next waits.++
"many-readers": read-only, for everyone.++
"many-nodes": writable from several nodes; for nfs and smb, and for iscsi in block mode.

*mode*
	"filesystem", the default; or "block", where a workload's path is the device
	itself, which is never formatted.

*fs*
	"ext4", the default, "xfs" or "btrfs". A device that holds another is refused.
	Or "auto", which mounts the filesystem that is there, and never formats, not even
	for *berthctl format*. It is not for a class. Of other filesystems than those three,
	only ext2 and ext3 are checked and grown.

*format*
	"if-blank", the default, or "never". A device is blank if it has no signature
	or partition table, is zero in its first and last MiB, and has never been seen
	with a filesystem. Anything else is refused with the reason, until *berthctl
	format* erases it.

*mount_options*
	One to an item: [ "nodev", "noatime" ]. It cannot hold opposites, nor the
	options that change what is mounted: bind, move, remount, loop, offset,
	sizelimit, nofail, helpers, propagation, X-mount.\* and verity.\*.

	A host path, or any volume in block mode, takes only ro, rw, nosuid, nodev,
	noexec, noatime, nodiratime, relatime, strictatime, nosymfollow and defaults.

*read_only*
	If true, every mount is read-only, and the device too.

*reclaim*
	"retain", the default; or "recycle", to empty it when its claim is deleted.
	"delete" acts only on provisioned volumes.

*gid*
	A group that is added to the *groups* reported for the workloads that mount it.

*protect*
	If true, *berthctl delete* is refused.

*at*
	Short for a workload *volume:*_NAME_ with one mount, *data*, at this path.
	A mount point that Berth makes is immutable, so that it takes no writes while
	its mount is gone. Files in one that exists already are hidden by the mount,
	which *plan*, *apply* and *status* warn of.

*root_uid*, *root_gid*, *root_mode*
	The root folder's owner and mode. They are set once, when Berth creates it.

*snapshots*
	A schedule; see *SNAPSHOTS*.

*encryption*
	A group with *key_file*, the absolute path of a file whose exact bytes are the
	key. The device is encrypted with LUKS2, if it is blank or is encrypted already.
	It needs a driver that gives a device. The header takes 2 MiB of *size*.

*selinux_context*
	Labels all its files by the mount option _context_, like
	"system_u:object_r:container_file_t:s0". It needs a filesystem of the volume's
	own, and where the kernel cannot label it, the volume is not mounted.

# CLASSES

*type* (required), *params*, *driver*
	As for a volume, with the driver's class params.

*size*
	The size of a claim that gives none.

*reclaim*
	What deleting a claim does to its volume: "delete", the default, "retain" or
	"recycle".

*fs*, *mount_options*, *gid*, *root_uid*, *root_gid*, *root_mode*
	Given to its volumes.

*snapshots*
	The schedule of its volumes whose claims have none; see *SNAPSHOTS*.

*max_size*, *max_total*
	The most for one claim, and for all of them together with the released volumes
	that keep their data. More is refused, whoever asks. So is a claim without a size,
	if the class gives none.

*grow*
	For its volumes whose claims have none; see *GROWTH*.

*encryption*, *selinux_context*
	For its volumes whose claims have none. They follow its *key_file* and context; see
	*rekey* in *berthctl*(1). A volume stays encrypted, or in the clear, until it is moved.

*claim_params*
	The params that a claim may set for itself, each with its limits: *true* for any
	value, a list of the values allowed, or a range for a number, size or duration. For a
	list param the list has the items allowed, and for a map the keys.

```
claim_params = { iops = { min = 100; max = 5000; }; tier = [ "flash" ]; };
```

The built-in class *default* is loop-block, ext4 and 1 GiB, in the state folder.
Declare a class of that name to replace it. A class's volumes follow its present
*reclaim*, *mount_options* and changeable params; its other keys count only when a volume is made.

A _pool_ that you name in a class's params must exist. Berth marks it at first
use, and a pool that has lost its mark, as when its disk is not mounted, is an
error.

# CLAIMS

*size*
	The least that will do; by default its class's. Raise it to grow a provisioned
	volume.

*class*
	Where its volume comes from; "default".

*volume*
	The one volume that it takes.

*access*, *mode*
	What the volume must offer.

*protect*
	If true, *berthctl delete* is refused.

*at*
	Short for a workload *claim:*_NAME_ with one mount, *data*, at this path.

*root_uid*, *root_gid*, *root_mode*
	For a new volume; by default its class's.

*from*
	What its new volume is a copy of: a snapshot, a claim or volume, or a folder's
	absolute path. *size* and *class* then default to the source's; with another class,
	the files are copied. The claim is pending until the copy is whole, and only until
	then is the source needed, and kept from deletion. It never takes a free volume, and
	storage that it adopts is left as it is. It cannot go with *volume*, and *mode*
	must be the source's.

*old_key_file*
	The key of the snapshot in *from*, if the configured key does not open that.

*encryption*, *selinux_context*
	As for a volume; by default its class's. It takes only a volume that has the same.

*fs*
	The filesystem of its volume, if that has a device: "ext4", "xfs" or "btrfs". By
	default a new volume has its class's. A clone keeps that of its source, unless
	this names another; its files are then copied.

*params*
	Params of its own, over its class's, as far as the class's *claim_params* allow. A
	map adds to the class's. Such a claim never takes a free volume. Once it is bound,
	only a param that *berthctl driver info* calls changeable can change; one that is
	removed goes back to the class's value, or to the default.

*labels*
	A group of strings, such as *{ team = "shop"; }*. Berth only keeps and shows them.

*snapshots*
	A schedule; see *SNAPSHOTS*.

*grow*
	Has it grow by itself; see *GROWTH*.

A claim takes the volume it names; else the smallest free volume of its class that
fits its size, access and mode; else a new one. A volume that a workload names is
not free, and a bound one is reached only through its claim. Once bound, a claim
cannot change its volume or mode. One whose *class* is changed in the configuration
waits for *berthctl move*, and *berthctl status* says so.

A claim never takes a volume that its own mount would hide. A new or changed claim
is refused if its class has only such volumes, or if the volume that would be made
for it is too small for the class's *fs*. One that was accepted before and has not
changed gets a warning.

A new volume is named _NODE-CLAIM_. Storage of that name that is in the pool
already is adopted, so a reinstalled machine finds its data. If the name is taken,
or the class recycles, it gets a random suffix.

To rename a claim, give the new one the old one's *volume*. Without that, a new
claim at an orphan's *at* stays pending and says why.

# WORKLOADS

*mounts*
	A list of mounts.

*fs_group*
	A group that is given the volumes' files, with read and write, and setgid on
	folders. It applies to writable volumes that Berth formats or provisions, never
	to a host path that you declared.

*fs_group_policy*
	"on-root-mismatch", the default, skips a volume whose root is right already; or
	"always".

*groups*
	A list of groups, reported in *berthctl get workloads --json* for whatever starts
	the workload.

*node*
	In a cluster, the node that it is on. Applied with another, it moves.

## Mounts

*name* (required)
	Unique within the workload.

*volume*, *claim* or *snapshot* (required)
	What to mount. A snapshot, like "db@monday", is always read-only.

*at*
	Where; by default _/run/berth/workloads/WORKLOAD/MOUNT_.

*read_only*
	In block mode, a read-only mount of a writable volume shows a read-only loop
	device on top of the volume's.

*sub_path*
	A file or folder within the volume, created if missing. It cannot leave the
	volume.

*idmap*
	"0:100000:65536" shows the 65,536 users and groups from 0 on the disk as those
	from 100000. Where the kernel cannot do that, the mount is refused.

*mount_options*
	For this mount alone, on top of its volume's: "ro", "nosuid", "nodev", "noexec",
	"nosymfollow", "noatime", "nodiratime", "relatime" or "strictatime".

Berth creates a missing *at*, and removes it afterwards if it is empty. It refuses
one that:

- is, or passes through, a symbolic link;
- is the path of another mount;
- would hide /, /proc, /sys, /dev, /etc, /usr, /bin, /sbin, /lib, /lib64, Berth's
  own folders or its own source;
- lies within /proc, /sys or Berth's own folders.

A path beneath another mount's *at* (a nested *at*, a pool, a source) waits for that
mount, and is let go before it.

# GROWTH

```
claims = ( { name = "db"; size = "10GiB"; at = "/srv/db";
             grow = { above = "80%"; by = "25%"; up_to = "100GiB"; }; } );
```

The group *grow* has a mounted volume resized as it fills. Growth that its pool or its
class cannot back is not made, and *berthctl status* says so. After growth, as after
*berthctl resize*, any *size* from the declared one to the present one changes nothing.

*above*
	How full it may be, in space or inodes; "80%".

*by*
	A step, as a percentage of its present size or as a size; "25%". A step is at least
	16 MiB, and as many are taken at once as bring it back to *above*.

*up_to* (required)
	The size that it never passes by itself.

# SNAPSHOTS

```
claims = (
  { name = "db"; size = "10GiB"; at = "/srv/db";
    snapshots = { every = "1h"; keep = 24; }; },
  { name = "test"; from = "db@monday"; at = "/srv/test"; }
);
```

The group *snapshots* is a schedule. A claim's comes before that of its volume or
class. An orphaned claim and a released volume have none.

*every* (required)
	How often to take one; at least "1s".

*keep*
	How many of the schedule's own snapshots to keep. The oldest are *destroyed*, but only
	after a new one has succeeded. Without it all are kept, with a warning.

*max_freeze*, *live*
	As *--max-freeze* and *--live* of *berthctl snapshot*; "10s" and false.

If a *from* or a mount names a source that is not there, as on a reinstalled machine,
the configuration is accepted with a warning, and that object waits. *berthctl apply*
refuses it. A claim that is a copy of a snapshot and names its *class* adopts the copy
that an earlier installation made; without a *class* it waits. A cluster's objects can
have none of these keys.

# CLUSTER

```
cluster = { endpoints = [ "http://127.0.0.1:2379" ]; };
```

With this group the node shares the objects of *berthctl apply --cluster* with the
other nodes that have it. Such a workload names its *node*. A volume or class of
a driver that is not for a network needs *shared* = true in its *params*.

A new volume of the node's own, on a device or image, is set up only once etcd has
said that the cluster has none there. With *shared* = false in its *params*, it does
not wait for an etcd that is away.

*endpoints* (required)
	The URLs of etcd, which are tried in turn.

*prefix*
	Of the cluster's keys in etcd; "/berth/".

*name*
	New volumes are named after it; "cluster". Give every node the same.

*ca_file*, *cert_file*, *key_file*
	For https: the authority to trust in place of the system's, and this node's
	certificate and key, all as PEM.

*user*, *password_file*
	For an etcd with authentication: a user who may read and write the *prefix*, and a
	file whose one line is the password.

*lease*
	How long a node may be silent before it counts as gone, in whole seconds; "10s".

*controller_attach*
	If false, this node makes its own attach and detach calls, when the controller
	allows them; true.

*verify_every*
	How often drivers are asked what is still attached; "1m".

*force_detach_after*
	*Unsafe*, and off unless given. Takes a volume that cannot be fenced from a
	node that is gone, this long after another first wanted it. If that node is
	only cut off, both write. The controller's setting counts.

# DOCKER

```
docker = { socket = "/run/docker/plugins/berth.sock"; };
```

*socket* (required)
	Where to serve Docker and Podman as a volume plugin. Only root may connect.

# METRICS

```
metrics = { listen = "127.0.0.1:9469"; };
```

*listen* (required)
	A numeric address and a port, at which anyone may read _/metrics_ over HTTP.

Both groups follow a reload. If berthd cannot listen, it warns, says so in
*berthctl status*, and tries again at the next reload.

# CONTROL

```
control = { read_group = "adm"; };
```

*read_group* (required)
	A group's name or number. Its members may run *berthctl status*, *ls*, *get*,
	*describe*, *path*, *events*, *metrics* and *wait*, and nothing else. They see all
	names, paths, params and mount options, but no secret. It follows a reload.

# WHAT A CHANGE DOES

- A mount whose source, *at*, *read_only*, *sub_path*, *idmap* or *mount_options* changes is
  mounted anew.
- A host path's mounts follow its params by themselves.
- A change of *params*, *fs*, *mode*, *mount_options*, *selinux_context* or *read_only* on a mounted
  volume with a device waits for *berthctl remount*; *berthctl status* says so.
- A param that the driver calls modifiable changes while the volume is in use. Until
  that has succeeded it is tried again, and *berthctl status* says why.
- With a larger *size*, device and filesystem grow while in use.
- A workload or volume that leaves the files is unmounted, and the data stays.
- A claim that leaves the files is unmounted and orphaned. Declared again, it has
  its data back.

No edit destroys data, though a lower *keep* lets the next scheduled snapshot prune more,
and the files of a tmpfs go with its volume or its last mount.
A folder in which another volume or a pool lives is neither
recycled nor deleted.

# LIMITS

- A file: 32 MiB, and 2,000,000 values. One object: 500,000 values. A group counts as two.
- Objects in the configuration, or in one applied file: 200,000.
- Keys in a group: 256. Depth of nesting: 16.
- A path or other string: 4,095 bytes, with no control characters.
- A size: 1 KiB to 1,024 PiB. A duration: a year.
- The smallest filesystem: ext4 1 MiB, btrfs 109 MiB, XFS 300 MiB.
- The smallest size that btrfs grows to: 256 MiB.
- Errors reported at once: 200.

# SEE ALSO

*berthctl*(1), *berthd*(8), *berth-block*(7), *berth-btrfs*(7), *berth-csi*(7),
*berth-host-path*(7), *berth-iscsi*(7), *berth-loop-block*(7), *berth-lvm*(7),
*berth-mount*(7), *berth-nfs*(7), *berth-smb*(7)
