mount.berth(8)

; SPDX-License-Identifier: MIT

# NAME

mount.berth - mount a Berth volume or claim

# SYNOPSIS

*mount -t berth* [*-o* _OPTIONS_] _NAME_ _PATH_

*mount.berth* _NAME_ _PATH_ [*-fnsv*] [*-o* _OPTIONS_]

In _/etc/fstab_:

```
db  /srv/db  berth  _netdev  0  0
```

# DESCRIPTION

Has *berthd*(8) bring the volume or claim _NAME_ up and mount it at _PATH_, and
returns once it is there. *umount*(8) ends the mount, and the volume goes down
unless something else uses it. The mount outlasts a restart of berthd, and ends
with the boot.

Meanwhile *berthctl get workloads* lists it, as *mount:srv:db* for _/srv/db_, and
the volume cannot be deleted or leave the configuration.

The same mount a second time succeeds and changes nothing, so *mount -a* can be
repeated. Any other mount at that path is refused. A _PATH_ that is missing is
made, and removed again after the umount.

The first failure ends the command, but a volume that needs the network is tried
until the time-out. A command that fails, times out or is killed leaves nothing
mounted.

Under systemd every fstab entry needs *\_netdev*, whatever its storage; see
*berthd*(8). With that or *nofail*, or when systemd runs it, the command waits for
berthd to start.

# MOUNT OPTIONS

*ro*, *rw*
	Whether this mount is read-only. Others of the same volume are not affected.

*sub_path*=_PATH_
	Mounts only this folder of the volume, and makes it if it is missing.

*timeout*=_TIME_
	How long to wait; 80s, which is just less than systemd does.

*run_dir*=_DIR_
	berthd's run folder; *BERTH_RUN_DIR*, or else _/run/berth_.

*nofail*
	A _NAME_ that does not exist is reported, but the exit status is 0.

*defaults*, *auto*, *noauto*, *nouser*, *\_netdev*, *comment*=, *x-*\*, *X-*\*
	Left to *mount*(8) and systemd.

Any other option is an error. Those of the filesystem, and flags such as
*noexec*, belong in the *mount_options* of the volume or its class. *remount* is
not supported.

# OPTIONS

*-o*, *--options* _LIST_
	The mount options, separated by commas.

*-f*, *--fake*
	Checks the name and the options, and mounts nothing.

*-s*, *--sloppy*
	Ignores unknown mount options.

*-v*, *--verbose*
	Says what was done.

*-n*, *--no-mtab*
	Has no effect.

*-h*, *--help*, *-V*, *--version*
	Print the usage or the version.

# EXIT STATUS

*0*
	It is mounted.

*1*
	Bad usage, or a bad option.

*32*
	The mount failed, was refused or timed out, or berthd is not running.

# NOTES

*mount*(8) looks for this program only in _/sbin_. Link it there if Berth is
installed elsewhere.

berthd makes the mount, in its own mount namespace. In a namespace which that
does not reach, the command fails.

The mount table shows the volume's own device and filesystem, so
*umount -a -t berth* matches nothing.

# SEE ALSO

*berthctl*(1), *berthd*(8), *fstab*(5), *mount*(8), *systemd.mount*(5)
