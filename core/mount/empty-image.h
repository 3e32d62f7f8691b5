/* SPDX-License-Identifier: MIT */
/* Proves that a loop device is blank without reading it, which takes half as long as mkfs does. */
#pragma once

#include "mount/device.h"

/*
 * Whether the kernel says that this is a loop device whose image has no block at all, so that each
 * of its bytes is zero. False if anything fails or is in doubt; the device must then be read.
 */
bool device_has_empty_image(const Device *device);
