/* SPDX-License-Identifier: MIT */
/* The array's management interface: the part to replace with calls to a real one. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

/* It lasts for one call, so a changed password takes effect at once. */
typedef struct Session {
    berth_call *call;
    const char *address;
} Session;

berth_status api_log_in(berth_call *call, Session *session);

/* `bytes` is the least size on the way in, and the real size on the way out. */
berth_status api_create(const Session *session, const char *lun, uint64_t *bytes, bool *existed);
berth_status api_grow(const Session *session, const char *lun, uint64_t *bytes);
berth_status api_delete(const Session *session, const char *lun);

/* These work on a LUN that is in use. `labels` is a line of KEY=VALUE for each. */
berth_status api_check_iops(const Session *session, uint64_t iops);
berth_status api_tune(const Session *session, const char *lun, uint64_t iops, const char *labels);

/* A snapshot is made at one instant. Making one that exists, or deleting none, is no error. */
berth_status api_snapshot(const Session *session, const char *lun, const char *id, uint64_t *bytes);
berth_status api_delete_snapshot(const Session *session, const char *id);

/* Gives the LUN, new or not, the snapshot's contents and size. */
berth_status api_restore(const Session *session, const char *id, const char *lun, uint64_t *bytes);

/* Whether the LUN exists, and if so its size and whether it was restored from that snapshot. */
bool api_find(const Session *session, const char *lun, const char *id, uint64_t *bytes,
              bool *restored);

/* `export` is where that host now finds the LUN. */
berth_status api_map(const Session *session, const char *lun, const char *host,
                     const char *initiator, const char **export);
berth_status api_unmap(const Session *session, const char *lun, const char *host);
berth_status api_is_mapped(const Session *session, const char *lun, const char *host);

/* What the node's transport knows the LUN by, as it would a WWID. NULL without an address. */
const char *api_image(berth_call *call, const char *lun);
