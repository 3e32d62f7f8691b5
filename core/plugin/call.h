/* SPDX-License-Identifier: MIT */
/* One operation of a driver, from its arguments to its results. */
#pragma once

#include "model/observed.h"
#include "model/spec.h"
#include "mount/watch.h"
#include "plugin/driver.h"

/* The order matters: those up to OP_VOLUME_ID do no I/O, and the notifications come last. */
typedef enum DriverOperation {
    OP_CAN_SUPPORT,
    OP_VOLUME_ID,
    OP_NODE_INFO,
    OP_PROVISION,
    OP_ATTACH,
    OP_IS_ATTACHED,
    OP_OPEN,
    OP_FENCE,
    OP_SET_UP,
    OP_EXPAND,
    OP_REFRESH,
    OP_MEASURE, /* health and usage; the host answers where the driver does not */
    OP_TEAR_DOWN,
    OP_CLOSE,
    OP_DETACH,
    OP_RECYCLE,
    OP_DELETE,
    OP_NOTIFY_UP,
    OP_NOTIFY_DOWN,
    OP_NOTIFY_RESET,
} DriverOperation;

/* The `attributes` after OP_NODE_INFO, if the attacher has attach or detach. */
enum { ATTACHER_HAS_CALLS = 1 };

/*
 * One call. The caller fills in the arguments, which stay its own, and zeroes the rest. Drivers see
 * it as the opaque berth_call.
 */
typedef struct berth_call {
    DriverOperation operation;
    Driver *driver;
    const Spec *spec;
    const Spec *config; /* the driver's entry in `drivers`; may be NULL */
    uint64_t size;
    json_t *facts, *memory; /* earlier results, and what the driver remembered; may be NULL */
    const char *node;
    uint64_t epoch;
    bool remote;        /* `node` may be another machine, and `facts` has its node_info */
    const char *target; /* the folder to stage on; for OP_MEASURE, where the files are */
    const char *state_dir;
    bool whole;   /* for OP_MEASURE: the volume is a whole filesystem */
    bool walk;    /* if not, whether to count its files */
    Watch *watch; /* the deadline, cancellation and progress; required */

    /* Results, which call_clear frees. */
    Outcome outcome;
    GError *error;
    json_t *results;
    json_t *remembered;  /* what the driver wants kept with the storage; may be NULL */
    uint32_t attributes; /* the mounter's, or ATTACHER_HAS_CALLS */
    Usage usage;
    Health health;
    char *health_message;

    /* What the host's services hold until the call ends. */
    json_t *settings;
    char *message;
    const char *misuse; /* static; set if a result could not be kept as it was given */
    GPtrArray *strings, *secrets;
    GArray *fds;
} Call;

/*
 * Makes the call, in whichever process the driver runs, and checks its results. Returns whether it
 * was done; if not, `call->error` is set. It blocks, perhaps past the deadline.
 */
bool call_run(Call *call);

/* As call_run, but in this process, and without results_check. The driver must be loaded. */
bool call_run_here(Call *call);

void call_clear(Call *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

/* Takes over `text`, and keeps it until the call ends. */
const char *call_keep(Call *call, char *text);

/* A copy of `text`, for g_free, without the secrets that the call has read. */
char *call_scrub(const Call *call, const char *text);

/* Makes the error, which it takes over, the call's message, and gives the status for it. */
berth_status call_fail(Call *call, berth_status outcome, GError *error);
