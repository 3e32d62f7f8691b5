berth-csi(8)

; SPDX-License-Identifier: MIT

# NAME

berth-csi - offer Berth's volumes to Kubernetes, as a CSI plugin

# SYNOPSIS

*berth-csi* [*--endpoint* unix://_PATH_] [*--name* _NAME_] [*--node-id* _NAME_]
\[*--run-dir* _DIR_] [*--node-expansion-only*]

# DESCRIPTION

Serves the Identity, Controller and Node services of the Container Storage
Interface, and kubelet's Registration, on one unix socket. It is a client of this
node's *berthd*(8), which does the work and has all the state. So berth-csi can be
stopped or killed at any moment, and that unmounts nothing. While berthd is away,
calls fail with UNAVAILABLE.

A CSI volume is a claim with the owner *csi*, and its id is the claim's name. That is
the name in the request if Berth can use it, and else is made from it. Any claim or
volume can be published, copied or snapshotted by its name, but only what was made
through CSI can be grown or deleted through it. A snapshot's id is _SOURCE@NAME_.

It stays in the foreground, and logs each call that fails to standard error. It
ignores a request's secrets: Berth's drivers read theirs from files.

# OPTIONS

*--endpoint* unix://_PATH_
	The socket; by default *$CSI_ENDPOINT*, or else _csi.sock_ in the run folder.
	Only its owner can connect. A socket that nothing listens on is replaced.

*--name* _NAME_
	The plugin's name; *csi.berth*. The key of its topology is _NAME_*/node*.

*--node-id* _NAME_
	This node's id, and the value of its topology; the host name.

*--run-dir* _DIR_
	berthd's run folder; *$BERTH_RUN_DIR*, or else _/run/berth_.

*--node-expansion-only*
	Does not offer ControllerExpandVolume. Kubernetes then leaves growth to the
	kubelet of the volume's node, once a Pod uses the volume. A cluster of several
	nodes needs this, as its one resizer reaches only one node's plugin.

*--version*, *--help*
	Print the version, or a summary.

# PARAMETERS

Those that start with *csi.storage.k8s.io/* are Kubernetes' own, and are accepted
everywhere.

For a volume, as in a StorageClass:

*class*
	Berth's class; "default", or that of the source of a copy.

*root_uid*, *root_gid*, *root_mode*
	As for a claim in *berth.conf*(5).

Any other becomes one of the claim's *params*, which its class must allow. A
capability's *fs_type* becomes the claim's *fs*.

For an inline volume, as in a Pod's *volumeAttributes*: *class* and *size*.

For a snapshot, as in a VolumeSnapshotClass:

*live*
	If "true", a folder or block volume that is in use is copied all the same.

*max_freeze*
	The longest that writers may be kept waiting; "10s".

# EXIT STATUS

0 after SIGTERM or SIGINT; 1 if the socket cannot be served; 2 for bad usage.

# FILES

_/etc/berth/csi.env_
	Read by *berth-csi.service*, if it exists. *BERTH_CSI_OPTIONS* in it replaces
	the options, and *CSI_ENDPOINT* the socket.

_/usr/share/doc/berth/kubernetes/_
	Manifests for Kubernetes. _kubernetes.md_, beside that folder, explains them.

# SEE ALSO

*berthd*(8), *berthctl*(1), *berth.conf*(5)
