/* SPDX-License-Identifier: MIT */
/*
 * Exports and imports archives, by running berth-archive (core/archive). That program is confined
 * to the volume, and is killed when the watch is over or the calling thread dies. Its progress, in
 * bytes, goes to watch_advance().
 */
#pragma once

#include "base/error.h"
#include "mount/watch.h"

/*
 * In both functions, `volume` is a folder on a mount of this namespace, which may be O_PATH, or a
 * block device. `stream` is the archive: a pipe, socket or file, which is never rewound.
 */

/*
 * Writes a pax archive, compressed by zstd with a checksum. A device becomes the one sparse member
 * "disk.img". Sockets are left out, as tar has no type for them. After a failure the stream lacks
 * its end, so that no reader takes it for whole. The caller syncs the stream if it is a file.
 */
bool archiver_export(int volume, int stream, Watch *watch, GError **error);

/*
 * Unpacks a tar archive, plain or compressed, into an empty folder, or its only file onto a device
 * that reads as zeroes, and makes that durable. It fails with REASON_INVALID if the archive is cut
 * short or damaged, REASON_DENIED if a member leads outside the volume, and REASON_NO_SPACE if it
 * does not fit. The caller must then empty the volume. The folder's own owner and mode change only
 * once the whole archive has been verified.
 */
bool archiver_import(int volume, int stream, Watch *watch, GError **error);

/* ---- Only for berth-archive */

#define ARCHIVER_PROGRAM "berth-archive"

/* The descriptors that it inherits. */
enum { ARCHIVER_VOLUME = 3, ARCHIVER_STREAM };

/* How its lines on standard output start. What follows is more bytes done, or a Reason and text. */
#define ARCHIVER_PROGRESS "progress "
#define ARCHIVER_ERROR "error "
