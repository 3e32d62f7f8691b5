berth-csi(7)

; SPDX-License-Identifier: MIT

# NAME

berth-csi - Berth's driver for the volumes of a CSI plugin

# EXAMPLE

```
classes = (
  { name = "san"; type = "csi"; fs = "xfs"; size = "10GiB";
    params = { socket = "/run/acme/csi.sock";
               secrets_file = "/etc/berth/acme.secrets";
               parameters = [ "acme.example/pool=fast" ];
               mutable_parameters = { iops = 3000; }; };
    claim_params = { mutable_parameters = [ "iops" ]; }; }
);
claims = (
  { name = "db"; class = "san"; at = "/srv/db";
    params = { mutable_parameters = { iops = 9000; }; }; }
);
volumes = (
  { name = "old"; type = "csi"; at = "/srv/old";
    params = { socket = "/run/acme/csi.sock"; volume_id = "vol-0417";
               context = { portal = "192.0.2.7"; }; }; }
);
```

# DESCRIPTION

This driver uses a storage vendor's plugin for the Container Storage Interface,
versions 1.0 to 1.12, on a node without Kubernetes. For the other direction, Berth's
volumes under Kubernetes, see *berth-csi*(8).

Berth does not start the plugin. Run it as a service, on a unix socket that only
root can reach. It mounts within _/run/berth/volumes_, so a plugin in a container
needs that folder at the same path with shared propagation, as in
*-v /run/berth/volumes:/run/berth/volumes:rshared*.

A volume is staged and published once on a node, and bound into its workloads
from there. *fs* and *mount_options* go to the plugin, which does the formatting,
so Berth's own rule for blank devices does not protect such a volume. Without *fs*
the plugin chooses. With *mode = "block"* the workloads get the device.

*root_uid*, *root_gid* and *root_mode* are set at the first mount of a provisioned
volume, if it is empty. *fs_group* is applied unless the access is for many nodes.

# PARAMS

A map is a group, or a list of "key=value" if a key has a dot or a slash.

*socket*
	The plugin's socket: a path, with or without _unix://_ before it. Required.

*controller_socket*
	The socket of the plugin's controller, if that is a process of its own.

*secrets_file*
	A file of _KEY=VALUE_ lines, or one JSON object of strings if a value has several
	lines. Blank lines and those that start with # are skipped; quotes and spaces after
	the = are part of the value. It is read for each call, and sent with every call that
	takes secrets. Messages show _[secret]_ in place of any of its values.

*parameters*
	A map for making a volume, as in a StorageClass. Leave out the keys that start with
	_csi.storage.k8s.io/_, which are for Kubernetes.

*mutable_parameters*
	A map, as in a VolumeAttributesClass. A change reaches a volume that is in use. CSI
	cannot take a key back, so one that is removed keeps its last value.

*snapshot_parameters*
	A map for taking a snapshot, as in a VolumeSnapshotClass.

*volume_id*
	Only for a volume, and required: the plugin's id, Kubernetes's _volumeHandle_.

*context*
	Only for a volume: a map, Kubernetes's _volumeAttributes_. It is journalled and
	shown, as is what the plugin answers to an attach, so it must hold no secret.

A class's volumes follow a change of *socket*, *controller_socket*, *secrets_file* and
*snapshot_parameters* at their next mount or *berthctl remount*.

# CAPABILITIES

The plugin is asked at each step, so it can be upgraded at any time.

*CREATE_DELETE_VOLUME*
	Classes work. Without it, only declared volumes do.

*PUBLISH_UNPUBLISH_VOLUME*, *STAGE_UNSTAGE_VOLUME*
	A volume is attached, and staged, before it is published.

*VOLUME_ACCESSIBILITY_CONSTRAINTS*
	A new volume is asked for in this node's topology.

*EXPAND_VOLUME*
	A larger *size* grows the volume. If the plugin can do that only offline, the
	volume must be a provisioned one, and stopped.

*MODIFY_VOLUME*
	*mutable_parameters* work.

*CREATE_DELETE_SNAPSHOT*, *CLONE_VOLUME*
	Snapshots and clones work. With only the second, a clone is kept as the snapshot,
	which takes a stopped volume or *--live*. With neither, *from* and *export* copy the
	files of a stopped volume.

*LIST_VOLUMES*
	Berth knows whether a volume is new or adopted. Without it, one counts as new
	unless this node made it; a copy is still never written over its files.

*GET_VOLUME_STATS*
	The usage is the plugin's, and not the kernel's.

*VOLUME_CONDITION*, *GET_VOLUME*
	A volume is *degraded* if the plugin finds it abnormal, and *missing* if it is gone.

*GET_CAPACITY*
	*berthctl get pools* has a row for each set of *parameters*. CSI tells only what is
	free, so that is also the capacity.

Where a size or a param needs what the plugin lacks, *berthctl status* says so.

Access *one-node* and *one-workload* are asked for as SINGLE_NODE_WRITER, *many-readers* as
MULTI_NODE_READER_ONLY, and *many-nodes* as MULTI_NODE_MULTI_WRITER.

A filesystem is flushed for a snapshot, but not frozen, so one of a volume in use is
*crash* consistent. CSI cannot roll back, so *berthctl restore* copies the files.

# FAILURES

Every step that fails is tried again. A call has done nothing if there was no plugin
at the socket, or if it was refused with one of these codes:

```
INVALID_ARGUMENT   ALREADY_EXISTS      RESOURCE_EXHAUSTED
NOT_FOUND          PERMISSION_DENIED   FAILED_PRECONDITION
OUT_OF_RANGE       UNAUTHENTICATED     UNIMPLEMENTED
```

After a deadline, a lost connection or any other code, the step is _uncertain_: it is
redone or undone, and meanwhile no workload gets the volume. ABORTED means that an
earlier call is still under way, so the call is first repeated for some seconds.

While the plugin is down, what is mounted stays, and other drivers go on. Its volumes
are *degraded*, and *berthctl status* names the socket. A FUSE mount that died with the
plugin is replaced once that is back.

# SETTINGS

*call_timeout*
	The longest wait for one answer; "10m". A step's calls together also have the
	driver's *timeout*, 2 minutes by default, unless it takes or deletes a snapshot.

```
drivers = ( { name = "csi"; timeout = "20m"; settings = { call_timeout = "15m"; }; } );
```

# LIMITS

CSI has no fencing, so in a cluster a volume leaves a node that does not answer only once
that is declared out of service. Every node needs the plugin at the same socket. There is
no *reclaim = "recycle"*. After *berthctl move* into such a class, a reinstalled machine
does not find the volume by its claim's name.

A volume is named _NODE-CLAIM_ at the plugin, and one of that name is adopted. So machines
that share storage need different node names, or one can delete the other's volumes.

# SEE ALSO

*berth.conf*(5), *berthctl*(1), *berth-csi*(8)
