berth-loop-block(7)

; SPDX-License-Identifier: MIT

# NAME

berth-loop-block - Berth's driver for image files

# EXAMPLE

```
volumes = (
  { name = "cache"; type = "loop-block"; size = "2GiB";
    at = "/var/cache/app";
    params = { file = "/data/cache.img"; create = true; }; }
);
classes = (
  { name = "thick"; type = "loop-block"; fs = "xfs";
    params = { pool = "/data/pool"; thick = true; }; }
);
```

# DESCRIPTION

A volume is an image file, attached as a loop device. Its size is enforced, and
can grow while it is in use. An image that something else has attached is refused,
and a missing one is an error. The built-in class *default* uses this driver.

An image that is moved, removed or replaced while it is attached has the health
*missing*, and the volume goes on using it. One that has no name left is lost
once it is detached.

A thick image stays allocated, because its device has discard off. The kernel
keeps that setting for the device's next user, so the image gets a device of its
own, from _/dev/loop1000_ on, which is removed afterwards. On btrfs it is created
without copy-on-write (*chattr +C*), and so has no checksums or compression. An
image that has holes or copy-on-write is *degraded* while its disk is full.

# VOLUME PARAMS

*file* (required)
	The image.

*create*
	If true, a missing image is made, of the volume's *size*: once only, until
	*berthctl forget*.

*thick*
	If true, all of the image's space is reserved. Otherwise it is sparse.

# CLASS PARAMS

*pool*
	The folder that holds the images, as _VOLUME.img_; by default one in the state
	folder.

*thick*
	As for a volume.

# SETTINGS

*recycle_min_time*, *recycle_time_per_gib*
	The larger result is the deadline of a recycle; "60s" and "30s".

# SEE ALSO

*berth.conf*(5), *loop*(4)
