/* SPDX-License-Identifier: MIT */
/* The cluster's real planners on model nodes, etcd and storage. See docs/simulation.md. */
#pragma once

#include "base/each.h"
#include "plan/controller.h"
#include "plan/member.h"

enum { NODES = 3, VOLUMES = 2, NOBODY = -1 };

/* What the admin has declared of a volume. */
typedef struct Wish {
    bool wanted[NODES];
    bool exclusive, read_only;
    bool doomed; /* it is to be reclaimed */
} Wish;

/* All of etcd at one revision, which is its place in the fleet's history. */
typedef struct Keys {
    const AttachmentRecord *records[VOLUMES];
    Wish wishes[VOLUMES];
    uint64_t wished_at;
    uint64_t notices[NODES][VOLUMES]; /* the revision of each; 0 if there is none */
    uint64_t live[NODES];             /* the key's revision; 0 if there is none */
    uint64_t leases[NODES];           /* that hold those keys */
    uint64_t joined_at[NODES];
    bool retired[NODES];
    int controller;
    uint64_t epoch, controller_lease;
} Keys;

typedef enum TxnKind { TXN_JOIN, TXN_ELECT, TXN_RECORD, TXN_RECLAIMED, TXN_DROP_NOTICE } TxnKind;

/* It holds if the keys that it is guarded by are still as at `view`. */
typedef struct Txn {
    TxnKind kind;
    int node, volume;
    uint64_t view, lease;
    uint64_t seen; /* the revision of the record as its writer had it */
    bool as_controller;
    bool reporting;         /* it tells of a call */
    int absent;             /* a node that must not have come back */
    AttachmentRecord *next; /* one that is empty removes the record */
    bool decided, held;
    uint64_t shown_at;
} Txn;

/* How far a node has a volume up. */
typedef enum Height { HEIGHT_DOWN, HEIGHT_TAKEN, HEIGHT_OPEN, HEIGHT_MOUNTED } Height;

typedef enum Work { WORK_NONE, WORK_OPEN, WORK_FORMAT, WORK_MOUNT, WORK_ERASE } Work;

typedef enum Progress { PROGRESS_NONE, PROGRESS_BEGUN, PROGRESS_ENDED } Progress;

/* One volume on one node. */
typedef struct Part {
    /* In the journal. */
    Height height;
    Wish terms; /* under which it went up */
    uint64_t grant;
    json_t *row;

    Work work;
    bool parked; /* until etcd has the row */
    bool erased; /* and etcd has not been told */
    Txn *write;
    int64_t changed_at;

    Progress progress; /* of the call to the driver */
    AttachmentRecord *called;
    CallResult result;
} Part;

typedef struct Node {
    char name[2];
    bool off, paused, cut_off;
    uint64_t lease; /* 0 while it has no session */
    uint64_t view;
    int64_t online_since;
    Txn *operation; /* a write that is of no record */
    bool at_rest;   /* it has only the records that it has notices of, as they were then */
    bool own_calls;
    bool is_far;        /* its writes are long on their way */
    uint64_t lapsed_at; /* the revision at which it last lost its key */
    Part parts[VOLUMES];
} Node;

/* A piece of storage as it really is. */
typedef struct Lun {
    char name[2];
    bool has_calls, can_fence;
    bool attached[NODES];
    uint64_t fence; /* no smaller grant writes, or fences */
    bool has_data;
    bool raced;         /* a call took effect after its order had been taken back */
    bool untold[NODES]; /* and, for that node, its caller died before it could tell */
    bool forced;        /* force_detach_after has taken it, so nothing is promised */
} Lun;

typedef struct Fleet {
    guint32 seed;
    GRand *random;
    bool verbose;
    unsigned fault_percent;
    int64_t now, wake_at; /* in milliseconds */
    uint64_t force_after;
    GArray *history;    /* of Keys */
    GPtrArray *records; /* every one that it has had */
    GPtrArray *txns;    /* on their way to etcd, or back */
    uint64_t last_lease;
    json_t *spec;
    GHashTable *live, *retired; /* for the ControllerInput */
    Node nodes[NODES];
    Lun luns[VOLUMES];
    unsigned long writes, calls, fencings, stale;
} Fleet;

unsigned fleet_pick(Fleet *fleet, unsigned count);
bool fleet_chance(Fleet *fleet, unsigned percent);
void fleet_log(const Fleet *fleet, const char *format, ...) G_GNUC_PRINTF(2, 3);
_Noreturn void fleet_fail(const Fleet *fleet, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define REQUIRE(fleet, condition, ...) ((condition) ? (void)0 : fleet_fail(fleet, __VA_ARGS__))

/* etcd.c. A pointer to Keys lasts until the next revision is made. */
uint64_t etcd_revision(const Fleet *fleet);
const Keys *etcd_at(const Fleet *fleet, uint64_t revision);
const Keys *etcd_now(const Fleet *fleet);
/* Makes the next revision, for the caller to change. */
Keys *etcd_advance(Fleet *fleet);
/* Takes over `txn.next`. */
Txn *etcd_send(Fleet *fleet, int node, Txn txn);
void etcd_decide(Fleet *fleet, Txn *txn);
void etcd_expire(Fleet *fleet, int node);
void txn_free(gpointer txn);

/* node.c. Those that give a flag say whether anything happened. */
bool node_is_online(const Fleet *fleet, int node);
const AttachmentRecord *node_record(const Fleet *fleet, int node, int volume);
bool node_connect(Fleet *fleet, int index);
void node_disconnect(Fleet *fleet, int index);
bool node_catch_up(Fleet *fleet, int index, uint64_t revision);
/* With `impatient`, it takes the place of a controller that is there. */
bool node_elect(Fleet *fleet, int index, bool impatient);
bool node_write(Fleet *fleet, int index, int volume);
bool node_step(Fleet *fleet, int index, int volume);
void node_verify(Fleet *fleet, int node, int volume);
void node_crash(Fleet *fleet, int index, bool reboot);

/* storage.c: what takes effect there, and the rules that it must keep. */
bool storage_call(Fleet *fleet, int node, int volume);
bool storage_work(Fleet *fleet, int node, int volume);
void storage_check(const Fleet *fleet);
