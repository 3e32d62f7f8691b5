/* SPDX-License-Identifier: MIT */
/*
 * What mount/freeze.c and its freezer, berth-freeze, agree on. Each message is one int64_t:
 *
 *   freezer: an errno, once it has flushed the filesystem
 *   berthd:  the deadline, in monotonic microseconds
 *   freezer: an errno, once it has frozen the filesystem
 *   berthd:  shuts its end down, or dies
 *   freezer: 0 if the freeze held, ETIMEDOUT if the deadline came first, or the errno of the thaw
 *
 * The record is a file named after the filesystem's device, and locked as long as either process
 * has it open. It holds the boot's id while the freezer may have the filesystem frozen, and is
 * empty otherwise.
 */
#pragma once

#define FREEZER_PROGRAM "berth-freeze"
#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

/* The descriptors that the freezer inherits. */
enum { FREEZER_SOCKET = 3, FREEZER_FILESYSTEM, FREEZER_RECORD };
