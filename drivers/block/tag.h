/* SPDX-License-Identifier: MIT */
/* Devices that are named by a tag, such as UUID=..., as in fstab. libblkid finds them, not udev. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

/* Whether the param is a tag, and not a path. */
bool is_tag(const char *device);

/* Whether it is a UUID or PARTUUID, which unlike a label names one filesystem or partition. */
bool tag_is_unique(const char *device);

/* The tag as it is compared: a UUID in lower case. */
const char *tag_normalise(berth_call *call, const char *tag);

/*
 * Gives the one device that has the tag. If `known`, which may be NULL, still has it, then no other
 * device is read.
 */
berth_status tag_find(berth_call *call, const char *tag, const char *known, const char **path);
