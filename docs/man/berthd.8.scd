berthd(8)

; SPDX-License-Identifier: MIT

# NAME

berthd - keep a machine's volumes as its configuration says

# SYNOPSIS

*berthd* [_OPTION_]...

# DESCRIPTION

berthd attaches, formats, mounts, grows and reclaims the volumes that
*berth.conf*(5) and *berthctl*(1) declare. It runs as root, in the machine's own
mount namespace. It stays in the foreground and logs to standard error. If
that is not being read, it holds back 8 MiB, then drops lines and later says how
many.

Stopping it unmounts nothing, and the next start adopts what is mounted. If the
configuration is bad at start, the last accepted one stays in force. While it reads
its journal at start, one thread has a nice value that is 15 lower, if that is allowed.

# OPTIONS

*--config* _FILE_
	The main file, with _conf.d_ beside it; _/etc/berth/berth.conf_.

*--state-dir* _DIR_
	The journal, the default pools, and the records and logs of drivers and their
	helpers; _/var/lib/berth_.

*--run-dir* _DIR_
	The sockets, and the mounts that have no *at*; _/run/berth_.

*--driver-dir* _DIR_
	Load drivers only from here; may be repeated. The default is
	_LIBDIR/berth/drivers_ and _/usr/local/lib/berth/drivers_.

*--once*
	Converge, report and exit.

*-h*, *--help*; *--version*
	Print that, and exit.

# SIGNALS

*SIGHUP*
	Read the configuration again. A bad one changes nothing.

*SIGTERM*, *SIGINT*
	Give running steps 2 s, and exit.

# SYSTEMD

## berthd.service

It is ready once berthd has read its configuration, which may be before the
volumes are mounted. *systemctl reload berthd* fails, and changes nothing, if the
configuration is bad. If berthd crashes, or its main loop stalls for 3 minutes,
it is restarted.

A stop or restart ends berthd alone. Mounts stay, and so do FUSE helpers, which
systemd then logs as left-over processes. A filesystem that is frozen for a
snapshot is thawed at once by *berth-freeze*, a helper that berthd runs outside
the service's control group.

Do not add *PrivateTmp=*, *ProtectSystem=* or their like. They give berthd a mount
namespace of its own, from which no mount reaches the machine.

berthd starts after the local filesystems and does not wait for the network: a
network volume is tried until it works. If a pool, a source or an *at* is on a
network filesystem from _/etc/fstab_, add *RequiresMountsFor=*_PATH_ with
*systemctl edit berthd*.

## berth-workload@NAME.service

It starts once the workload _NAME_ is ready, so a service can wait for its
volumes:

```
[Unit]
Requires=berth-workload@claim:db.service
After=berth-workload@claim:db.service
```

Write the name as it is, not through *systemd-escape*(1). An unknown name fails at
once, and a workload that is not ready fails after 5 minutes; to change that,
give the unit *Environment=TIMEOUT=1h*. Stopping the unit unmounts nothing, and
restarting berthd restarts no service.

The unit ends when the workload is wholly unmounted, so a service that starts
later waits for it anew. To have a running service stopped then, give it
*BindsTo=* in place of *Requires=*. A *berthctl remount* can stop it too.

## berth-trim.timer

Runs *berthctl trim* once a day, through *berth-trim.service*, so that thin volumes give the
space of deleted files back to their pools.

## berth-shutdown.service

berthd.service starts it. When the machine shuts down, it runs *berthctl drain*:
after the services that wait for a workload have stopped, and before berthd,
iscsid, multipathd and the network do. It waits for up to 90 s, and needs berthd
to be running. Stopping it at any other time does nothing. Starting it undoes a
drain.

A service that uses a network volume without waiting for its workload, as through
fstab, needs *After=berth-shutdown.service* to keep the volume until it has
stopped. If the drain needs a server on this machine, such as the only etcd, give
this unit an *After=* for it.

## fstab

Give an entry of type *berth* the option *\_netdev*, whatever its storage:

```
db  /srv/db  berth  _netdev  0  0
```

Without that or *nofail*, systemd wants it mounted before berthd can start, and
the boot fails. Do not add *x-systemd.requires=berthd.service*, with which a
restart of berthd would unmount it.

# ENVIRONMENT

*BERTH_DEBUG*
	If set, each driver's *log_level* is _debug_ where it would be _info_.

*NOTIFY_SOCKET*, *WATCHDOG_USEC*
	Set by the service manager; see *sd_notify*(3). No child inherits them.

# EXIT STATUS

*0*
	Stopped; with *--once*, converged.

*1*
	Could not start; with *--once*, something failed.

*2*
	Bad usage, or a bad configuration with no earlier one to fall back on; with
	*--once*, any bad configuration.

# SEE ALSO

*berthctl*(1), *berth.conf*(5), *berth-driver*(7), *mount.berth*(8)
