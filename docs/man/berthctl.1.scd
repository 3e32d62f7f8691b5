berthctl(1)

; SPDX-License-Identifier: MIT

# NAME

berthctl - inspect and change the volumes that berthd keeps

# SYNOPSIS

*berthctl* [_OPTION_]... _COMMAND_ [_ARGUMENT_]...

# DESCRIPTION

Every command but *check*, *help*, *driver new*, *driver info* and *driver test*
needs *berthd*(8), and root or the daemon's own user. Without a daemon they fail
at once, and after 5 s if it takes no connection; only *wait* waits for it.
Members of *read_group* (see *berth.conf*(5)) may run the commands that only look.

_KIND_ is *volumes*, *claims*, *classes*, *pools*, *workloads*, *snapshots*,
*drivers*, *attachments* or *nodes*, or its singular. A volume or claim with *at* is also the workload
*volume:*_NAME_ or *claim:*_NAME_, whose one mount is *data*.

bash and zsh complete commands, options and the names of objects.

# COMMANDS

## Inspect

*status* [*--check*]
	The node, and whatever is wrong with its cause. It has the health of each mounted
	volume checked, and waits up to 0.5 s for that, and 1 s more for every 10,000 volumes.
	It says so if a check has not ended by then. Exits 0 whenever the daemon answers.
	A node with over 500 mounts checks only for *--check* and *--json*. Otherwise it
	answers at once with the health of its last check, which it makes every 30 s.

	*--check* makes it a monitoring probe: it exits 1 if there is any problem, and its
	first line is _OK_ or the first problem. Notes, and work that is under way and has
	not failed, are no problem.

*ls*
	A line for each claim, and each volume that no claim has: its size, what is used,
	that in per cent as *df*(1) has it, where it is mounted (_+N_: and in N more places),
	and its health, or why it has none. It waits up to 3 s for folders to be measured.
	Paths and then names lose their middle to fit the terminal, or else 80 columns, so
	scripts should use *--json*.

*get* _KIND_ [_NAME_] [*--cluster*]
	A table. With _NAME_ or *--json*, the space that folders use is measured too.
	For snapshots, _NAME_ is _SOURCE_@_NAME_ for one, or _SOURCE_ for all of its own.
	*get all* has a table for each kind; as JSON, a list under each kind's plural.
	*--cluster* shows only the cluster's objects, each as the node that has it reports it.
	The drivers are always this node's.

*describe* _KIND_ _NAME_ [*--cluster*]
	State, holders, last error, next retry and recent events.
	A volume has the facts that its driver gave as it set it up. A claim has its volume's
	usage, health, facts and events too.

*path* _WORKLOAD_ _MOUNT_
	The mount's path. Fails unless it is mounted.

*events* [*--follow*] [*--since* _N_]
	The event log. Events count from 1 in each run of the daemon. *--follow* prints
	each once and in order, and goes on across restarts. It warns if it has fallen
	so far behind that the daemon no longer has some.

*metrics*
	The metrics, in Prometheus's text format; with *--json*, as the member _text_.

*help* [_COMMAND_]
	Explains a command, with examples.

## Change

*check* [*-f* _FILE_ | *--config* _FILE_] [*--driver-dir* _DIR_]...
	Validates the main file and its _conf.d_, reporting every error. *-f* validates
	one fragment, where outside references and absent drivers only warn.

*plan* [*-f* _FILE_] [*--cluster*]
	Shows what *apply -f* _FILE_ would change; without *-f*, what *reload* would.

*apply* *-f* _FILE_ [*--cluster*] [*--wait*]
	Adds or updates classes, volumes, claims and workloads, all or none. The same
	file twice changes nothing. Here and in *check*, *plan* and *delete*, _FILE_ may
	be JSON; see *berth.conf*(5).

*create* *claim* _NAME_ [*--size* _SIZE_] [*--class* _CLASS_] [*--from* _FROM_] [*--old* _FILE_] [*--at* _DIR_]
	Applies one claim with those keys of *berth.conf*(5), and waits. Refused if the
	name is taken. With *--from*, it has its source's mode.
	A time-out cancels nothing: the claim stays, and so does its copying.

*reload* [*--wait*]
	Rereads the configuration. A bad one changes nothing. *--wait* also waits for
	what earlier reloads left undone.

*delete* (_KIND_ _NAME_... | *-f* _FILE_) [*--with-snapshots*] [*--dry-run*] [*--cluster*] [*--wait*]
	Removes what *apply* made, any snapshot, orphaned claim or released volume, or a container
	engine's claim that is named on the command line. Refused while
	others refer to them; an absent name is no error. What the configuration
	declares is removed by editing it and reloading, which never destroys data. It
	returns once the change is journalled; *--wait* also waits for the reclaim.
	*--dry-run* changes nothing, and names what would go, and where the data is that
	would be erased.

	Deleting a claim does what its volume's *reclaim* says: retain keeps the data,
	recycle *empties* the volume, and delete *destroys* it. Deleting a provisioned
	volume that no claim has *destroys* it, whatever its *reclaim*. Deleting a
	workload, a class or a volume that you declared does nothing to the data.

	Deleting a snapshot *destroys* it; that is refused while it is mounted or being
	read. Snapshots outlive their source, unless *--with-snapshots* is given. That
	destroys those of its present life, and none that an earlier claim of the name left.

*wait* [_WORKLOAD_...] [*--gone*]
	Returns once the workloads are ready; an unknown name fails at once. With no
	names, returns once all has converged. It also waits for the daemon to start or
	come back, so it suits boot scripts.

## Snapshots, backups and moves

A _SOURCE_ is a claim or a volume, and a _SNAPSHOT_ is named _SOURCE_@_NAME_. These
commands wait, and on a terminal show their progress. Only *stop* and *start* have a
time limit unless *--timeout* gives one. A time-out or an interrupt calls the work off,
unless it is past undoing; the message says which. None works on a cluster's volumes.

*snapshot* _SOURCE_... [*--name* _NAME_] [*--live*] [*--max-freeze* _TIME_]
	Takes one of each, all frozen together, all or none, and prints their names. A
	snapshot is in the same pool as its source, so it is no backup.

	Its consistency is _frozen_ if the source was flushed and frozen, or down; _crash_
	if it is of one instant, as after a power cut; or else _none_. Berth freezes only a
	filesystem that is wholly the volume's. It refuses a copy that cannot fit in
	*--max-freeze*, and without *--live*, whatever could only be _none_.

*stop* _SOURCE_...
	Takes them down and keeps them so, across reboots. Refused while one is busy.

*start* _SOURCE_...
	Brings them up again, and waits for their mounts.

*restore* _SNAPSHOT_ [*--old* _FILE_]
	Rolls the source back, and grows it to its present size. It must be down. What it
	held is first kept as a snapshot, whose name is printed; if its storage is gone,
	there is none. Nothing changes unless the configured key, or that of *--old*, opens an
	encrypted snapshot; the source ends with the configured one.

*export* (_SOURCE_ | _SNAPSHOT_) [*-o* _FILE_] [*--live*] [*--old* _FILE_]
	Writes a snapshot as a pax archive, compressed with zstd; for a _SOURCE_, one that
	is taken for the purpose. A volume in block mode is one sparse member. _FILE_ is
	opened with your rights, has mode 0600, and appears only when it is whole, in place
	of any that was there. A pipe or device is written directly, and a terminal is refused.
	The archive of an encrypted volume is in the clear, and a warning says so.

*import* _SOURCE_ *-f* _FILE_
	Fills an empty claim or volume from such an archive, or from any tar file, plain or
	compressed. Empty means no entry but _lost+found_. The volume is down meanwhile, so
	it is refused while that is busy. After any failure it is empty as before.

*move* _CLAIM_ [*--class* _CLASS_] [*--yes*]
	Copies a claim that is down to a new volume of that class, and leaves the old volume
	released, with its data. For a claim of the configuration, change *class* there and
	reload first; *--class* must then agree. Its snapshots follow it, but stay in the old pool.
	A claim or class that
	has gained or lost *encryption* may keep its class. From encrypted to clear takes *--yes*.

## Space

*resize* _SOURCE_ _SIZE_
	Grows a claim or volume, also while it is in use, and waits. _SIZE_ is like *20GiB*,
	or *+1GiB* to add that much. The size in the file that was applied is no shrink
	afterwards. For what the configuration declares, it names the file and line to change.

*trim* [_SOURCE_...]
	Gives the space of deleted files back to thin pools, and says how much. With no names
	it takes every mounted volume. It never touches a thick one, or one that has
	never been mounted.

## Repair

*retry* [_VOLUME_]
	Tries failed steps now. By themselves they are tried again after 0.5 s, rising
	to 2 minutes. The name of the volume's claim does as well.

*remount* _VOLUME_ [*--yes*]
	Takes it down and up, to apply a change that is waiting. Refused while it is
	busy. The name of its claim does as well. A volume in memory, such as a tmpfs,
	*loses its files*, so that needs *--yes*, unless its driver has only such volumes.

*fsck* _SOURCE_ [*--repair* [*--no-snapshot*]]
	Checks the filesystem of a claim or volume that is down, writes nothing, and exits 1
	if it finds damage. *--repair* mends an ext4 or XFS, which *may remove* what is beyond
	that; it first takes a snapshot, where that is cheap. A repair that has begun goes on
	to its end.

*release* _VOLUME_
	Offers a released volume to claims again, with the data that it holds.

*format* _VOLUME_ [*--yes*]
	*Erases* it and makes a new filesystem, within a new header if it is encrypted.
	Needs *--yes*, or its name typed at a
	terminal. Refused while it is mounted or protected, or needs the network on a
	drained node. If it times out or is interrupted before the erase has begun, it is
	called off; a failure or time-out says if the erase had begun.

*rekey* _SOURCE_ *--old* _FILE_
	Makes the configured *key_file* the only key of an encrypted claim or volume, which
	may be in use. _FILE_ is a key that opens it now. If it is interrupted, one of the two
	opens it, and a second run finishes. It lists the snapshots that still need an old key.

*forget* _VOLUME_
	Forgets that Berth created, formatted or identified its storage, so that a
	replaced disk or image is taken as new. Erases nothing. Refused while it is up
	or protected.

*import-fstab* [_FILE_] [*--driver-dir* _DIR_]...
	Prints the configuration for _/etc/fstab_, or _FILE_, and changes nothing. What it
	prints passes *check*, never formats, and has no password. Comments give each line
	that is left out with the reason, the *adopt* commands in order, the lines to
	remove, and how services then wait for their mounts. *--json* gives _text_,
	_volumes_ and _left_out_.

*adopt* _SOURCE_
	Takes over the mount that is already at the *at* of a volume or claim, without
	unmounting it, and waits. It must be of the same source, and read-only only if the
	volume is. Of *mount_options*, those of a bind apply at once, and the rest at the
	next *remount*. *status* reports a line of fstab that still mounts that path.

*unprotect* _CLAIM_
	Ends the protection that *-o protect=true* gave a container engine's volume, which
	can then be removed. Other claims lose theirs where they are declared.

*recover*
	Goes on after the journal was found damaged. berthd has then set it aside, kept
	what it could read, and held still; apply again whatever was lost, and run this.
	It adopts the mounts that are there and erases nothing. Where it would have to
	guess, it refuses and says why.

*drain* [*--undo*]
	Takes every network and cluster volume down, with the volumes that live on
	them, and waits. They stay down until *--undo* or the next boot.

*node* (*evacuate* _NODE_ *--to* _NODE_ | *out-of-service* _NODE_ | *remove* _NODE_)
	*evacuate* moves all of a cluster's node's workloads, or none, to a node that is
	live, and waits for them. With *--dry-run* it only lists them.

	*out-of-service* declares that a node is switched off, so that its volumes can go to
	others without fencing. A node that still runs *can corrupt them*. Refused while
	it holds its lease; it is in service again once it has joined.

	*remove* forgets a node. Refused while it holds its lease, and while it has a volume
	in use and is not out of service. Workloads that name it stay.

*cluster* (*upgrade* | *resume* [*--yes*])
	*upgrade* brings the keys of a cluster of release 1 to the present format. Refused
	while any node last ran that release, which cannot join afterwards.

	*resume* ends the halt that follows a restore of etcd. Refused until every node is
	drained; *--yes* is your word that those not heard from are off.

## Drivers

*driver* *new* _NAME_
	Writes the folder _NAME_: a working driver _NAME.c_ of type _NAME_, a _Makefile_
	and _test.conf_. With *--language python*, _NAME.driver_ and _test.conf_.

*driver* *info* _FILE_
	Prints the driver's version, capabilities, settings and params. Here and in
	*driver test*, _FILE_ is a shared object, or a program whose name ends in _.driver_.

*driver* *test* _FILE_ *-f* _CONFIG_
	Runs the conformance suite of *berth-driver*(7), which *writes to the volumes*
	in _CONFIG_. Exits 0 if all passed, and 1 if not. *--only* _CHECKS_ and *--skip*
	_CHECKS_ choose among the checks, by names with commas between them. *--list* prints
	those names, and needs no _FILE_ or _CONFIG_.

*driver* *restart* _DRIVER_
	Has the daemon load the file of a driver anew that is isolated, a program, or has a
	process for each call. Its mounts stay.

# OPTIONS

Options may stand anywhere before a *--*.

*-f*, *--file* _FILE_
	A file of objects, as in *berth.conf*(5), or an archive to import; *-* is standard input.

*--config* _FILE_
	The main file; _/etc/berth/berth.conf_.

*--driver-dir* _DIR_
	Look for drivers only here, as *berthd*(8) does; may be repeated.

*--language* _LANGUAGE_
	That of a new driver: _c_, the default, or _python_.

*--cluster*
	The objects are the cluster's, and are kept in etcd.

*--wait*
	Return once all that this command set off is done, down to detach and reclaim.
	The commands other than *apply*, *reload* and *delete* always wait.

*--dry-run*
	For *delete* and *node evacuate*: change nothing, and list what would be done.

*--check*
	For *status*: exit with 1 if there is any problem.

*--to* _NODE_
	For *node evacuate*: the node that takes the workloads.

*--only* _CHECKS_, *--skip* _CHECKS_, *--list*
	For *driver test*: make only these checks, or all but these, with commas between
	their names; or list the checks. See *berth-driver*(7).

*--gone*
	Wait until the workloads are wholly unmounted. An uncertain mount is not gone.

*--follow*
	Go on printing events as they happen.

*--since* _N_
	Only the events after number _N_.

*--yes*
	Erase without asking, let a remount erase a tmpfs, or let a move decrypt.

*--old* _FILE_
	The key that it had before the configured one.

*--undo*
	End a drain.

*--with-snapshots*
	Destroy a claim's or volume's snapshots with it.

*--name* _NAME_
	The part of a snapshot's name after the @; the time in UTC, like 20261227-060000.

*--live*
	Accept a snapshot of data that changes while it is copied.

*--max-freeze* _TIME_
	The longest that writers are held up; 10 s.

*-o*, *--output* _FILE_
	The archive to write; *-*, the default, is standard output. *--json* needs a _FILE_.

*--size* _SIZE_, *--class* _CLASS_, *--from* _FROM_, *--at* _DIR_
	The claim's keys of those names.

*--repair*
	Put right what *fsck* finds.

*--no-snapshot*
	Take no snapshot before the repair.

*--timeout* _TIME_
	Such as *30s*, *5m*, a number of seconds or *infinity*; 2 minutes. On *apply*, *reload* and
	*delete* it implies *--wait*. On commands that do not wait, it limits the wait
	for the daemon's answer. A time-out cancels only a *format* and the commands
	for snapshots, backups and moves. It lists what is not done and why.

*--run-dir* _DIR_
	berthd's run folder; *$BERTH_RUN_DIR*, or else _/run/berth_.

*--json*
	Print JSON; see *OUTPUT*.

*-h*, *--help*; *--version*
	Print that, and exit.

# OUTPUT

Results go to standard output; errors and warnings always go to standard error.
On a terminal a line shows a wait's progress, and colour is used unless *NO_COLOR*
is set. Tables are for people. With *--json*:

_get_
	An array of objects, also with a _NAME_.

_plan, apply, create, reload, delete, release_
	{ changed, changes: [ { kind, name, action } ] }, also if the wait times out.

_events_
	An array; with *--follow*, one object on each line.

_check_
	{ ok, errors, warnings }

_snapshot_; _restore_; _move_
	{ snapshots }; { kept }; { volume, released }

_driver info_
	{ name, version, summary, file, types, capabilities, access, flags, threads,
	settings, class_params, volume_params }

_driver test_
	{ ok, passed, failed, skipped, checks: [ { subject, contract, promise, result,
	message } ] }

_any other_
	The *result* of its request.

_a failure with no result_
	{ ok: false, code, reason, errors }; the code is the protocol's, or *no-daemon*.

_protocol.md_, in Berth's documentation, has the objects, results and codes.

# STATES

A volume reaches a workload in four steps, undone in reverse: attach, open, stage
and publish. A step that was cut short is _uncertain_: it is redone if wanted and
undone if not, and is never handed to a workload.

A workload
	is _pending_ while some mount is not as declared; _ready_ when every mount is in
	place; _removing_ when it is no longer declared and something is still mounted.

A mount
	is _unmounted_, _uncertain_ or _mounted_.

A volume
	is _available_ when no claim has it, and workloads may name it; _bound_ when a
	claim has it; _released_ when its claim was deleted, and it is being reclaimed
	or is retained until *release* or *delete*; _failed_ when it could not be
	reclaimed.

	Its storage is _detached_, _uncertain_ or _attached_. It is _in use_ while a
	workload wants it or it is not yet wholly down.

A claim
	is _pending_ while it has no volume, or no whole copy of its *from*;
	_bound_ when it has; _lost_ when its volume
	or that volume's storage is gone, and it is never given an empty one instead;
	_orphaned_ when it has left the files, and keeps its data until it is declared
	again or deleted.

A snapshot
	is _creating_, _ready_, _failed_ or _deleting_. Only a ready one can be used; the
	last two go once their storage is deleted.

A driver
	is _ready_ or _failed_, by whether it loaded and started.

# EXIT STATUS

*0*
	Done.

*1*
	Failed, refused, not found or timed out; no permission; or output that could
	not be written.

*2*
	Bad usage, bad configuration, a file that cannot be read, or *format* without
	confirmation.

*3*
	No daemon, or one that does not answer.

# EXAMPLES

After an edit of the configuration:

```
berthctl check && berthctl plan && berthctl reload --wait
```

Start a program once its volumes are there:

```
berthctl wait shop --timeout 1m &&
    exec shop --data "$(berthctl path shop data)"
```

Get yesterday's data back, and copy today's to another machine:

```
berthctl stop db && berthctl restore db@yesterday && berthctl start db
berthctl export db | ssh web2 berthctl import db -f -
```

# SEE ALSO

*berthd*(8), *berth.conf*(5), *berth-driver*(7)
