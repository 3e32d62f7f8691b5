/* SPDX-License-Identifier: MIT */
/* One operation of a driver, from its arguments to its results. */
#pragma once

#include "model/observed.h"
#include "model/spec.h"
#include "mount/watch.h"
#include "plugin/driver.h"
#include "plugin/operations.h"

/* The `attributes` after OP_NODE_INFO, if the attacher has attach or detach. */
enum { ATTACHER_HAS_CALLS = 1 };

/*
 * The snapshot that a call is about. Take one with OP_ESTIMATE_SNAPSHOT, freeze,
 * OP_CREATE_SNAPSHOT, thaw, OP_FINISH_SNAPSHOT; after any failure but the estimate's, make an
 * OP_DELETE_SNAPSHOT. The call's `spec` is the source, except in a clone, where it is the new
 * volume.
 */
typedef struct CallSnapshot {
    const char *id;     /* up to 64 of a-z 0-9 and - */
    const Spec *source; /* the volume as it was; NULL means the call's `spec` */
    /* To finish, the results of create; later, those of finish, which include them. May be NULL. */
    json_t *facts;
    uint32_t flags; /* to create: the estimate's */
    int64_t until;  /* to create: when the freeze ends, in monotonic microseconds; or 0 */
    bool temporary; /* to clone: a throw-away, which has no class; its `spec` needs no params */
} CallSnapshot;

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
    bool whole;     /* for OP_MEASURE: the volume is a whole filesystem */
    bool walk;      /* if not, whether to count its files */
    bool read_only; /* for OP_MEASURE: its mounter has BERTH_MOUNTER_READ_ONLY */
    CallSnapshot snapshot;
    const char *alias; /* for OP_SET_ALIAS */
    Watch *watch;      /* the deadline, cancellation and progress; required */

    /* Results, which call_clear frees. */
    Outcome outcome;
    GError *error;
    json_t *results;
    json_t *remembered;   /* what the driver wants kept with the storage; may be NULL */
    uint32_t attributes;  /* the mounter's, or ATTACHER_HAS_CALLS */
    bool nothing_to_undo; /* after OP_SET_UP: the mounter has no tear_down, and no helper runs */
    Usage usage;
    Health health;
    char *health_message;
    struct berth_estimate estimate; /* from OP_ESTIMATE_SNAPSHOT */
    struct berth_pool pool;         /* from OP_POOL_USAGE */

    /* What the host's services hold until the call ends. */
    json_t *settings;
    char *message;
    const char *misuse; /* static; set if a result could not be kept as it was given */
    GPtrArray *strings, *secrets;
    json_t *secret_maps; /* a list; may be NULL */
    GArray *fds;
} Call;

/*
 * Makes the call, in whichever process the driver runs, and checks its results. Returns whether it
 * was done; if not, `call->error` is set. It blocks, perhaps past the deadline.
 */
bool call_run(Call *call);

/* As call_run, but in this process, and without results_check. Stubs reach further. */
bool call_run_here(Call *call);

/*
 * The parts of that, for a process that is sent ready-made requests. The host's services work from
 * call_begin to call_end, which sets the outcome, and returns whether it is done. call_invoke sees
 * to init and the driver's thread model.
 */
void call_begin(Call *call);
berth_status call_invoke(Call *call, berth_status (*invoke)(Call *, const struct berth_request *),
                         const struct berth_request *request);
bool call_end(Call *call, berth_status status);

/* Frees the results. */
void call_clear(Call *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

/* The deadline that the driver is told: the watch's, or the end of a freeze if that is sooner. */
int64_t call_deadline(const Call *call);

/* Records how far the call has come. If that is further than before, a patient deadline moves on.
 */
void call_note_progress(Call *call, uint64_t done, uint64_t total);

/* The JSON as a driver sees it. NULL has no keys. */
const berth_values *call_values(const json_t *json);

/* Takes over `text`, and keeps it until the call ends. */
const char *call_keep(Call *call, char *text);

/* A copy of `text`, for g_free, without the secrets that the call has read. */
char *call_scrub(const Call *call, const char *text);

/* Makes the error, which it takes over, the call's message, and gives the status for it. */
berth_status call_fail(Call *call, berth_status outcome, GError *error);

/* These are the host's fail() and fail_errno(): they set the call's message, and give a status. */
berth_status call_refuse(Call *call, berth_status status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
berth_status call_fail_errno(Call *call, int32_t code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Hands the driver's notify an event of type BERTH_EVENT_*. */
void call_notify(Call *call, uint32_t type, const char *volume);
