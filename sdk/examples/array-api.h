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

/* `export` is where that host now finds the LUN. */
berth_status api_map(const Session *session, const char *lun, const char *host,
                     const char *initiator, const char **export);
berth_status api_unmap(const Session *session, const char *lun, const char *host);
berth_status api_is_mapped(const Session *session, const char *lun, const char *host);

/* What the node's transport knows the LUN by, as it would a WWID. NULL without an address. */
const char *api_image(berth_call *call, const char *lun);
