/* SPDX-License-Identifier: MIT */
/* What the parts of cluster/ share. All of it belongs to the main thread. */
#pragma once

#include "cluster/cluster.h"
#include "cluster/keys.h"
#include "cluster/txn.h"
#include "engine/shared.h"
#include "plan/controller.h"
#include "plan/member.h"

/* The most writes in one part of a change. A few of a transaction's are for bookkeeping. */
enum { PART_WRITES = MOST_OPERATIONS - 8 };

/* This node's copy of one attachment record in etcd, and the work that is under way on it. */
typedef struct CachedRecord {
    Cluster *cluster;
    char *key;                /* it starts with KEYS_ATTACHMENTS */
    AttachmentRecord *record; /* empty, with revision 0, if etcd has none */
    bool damaged;             /* etcd's value cannot be read, so it is not acted on */
    int64_t changed_at;
    GPtrArray *volumes; /* of ClusterVolume: those that use this storage */

    GList dirty, due; /* links in the Cluster's queues of these names */
    bool writing;
    bool yielding, reporting; /* the write ends this node's use; has the result of `call` */
    bool may_be_mounted;      /* this node may have a mount that its journal has lost */
    Timer timer;
    struct DriverCall *call; /* under way, or with a result that is still to be written */
    guint unverified;        /* how many attachments are left to check with is_attached */
} CachedRecord;

/* One volume of the cluster, as this node has it. */
typedef struct ClusterVolume {
    char *name;
    CachedRecord *cached;
    Permit permit;
    Step *parked; /* a step that is held back until etcd has what the journal has */
    bool retry;   /* an admin wants the back-off skipped */

    /* What attach needs: the volume `described` as JSON, and the results of node_info for it. */
    Spec *described;
    json_t *spec, *info;
    Failure failure; /* of node_info */
} ClusterVolume;

/* What own-storage.c knows. The keys of each table and JSON object are identities of storage. */
typedef struct OwnStorage {
    GHashTable *owners;   /* to what each node in the view has announced, by the node's name */
    json_t *announced;    /* what this node has */
    json_t *wanted;       /* what it is to announce, with the volume's name */
    json_t *unchecked;    /* likewise, but only with the whole view, if the cluster lacks it */
    json_t *checking;     /* those of them that are being written; NULL if nothing is */
    json_t *passed;       /* those that have been, until the next review */
    GPtrArray *problems;  /* for `status` */
    unsigned reviewed_at; /* the world's count of changes */
    bool settled;         /* only a change of the catalog calls for another review */
    bool compared;        /* what the last review wants has been compared with the view */
    bool needs_all;       /* some storage is unchecked or contested */
} OwnStorage;

/* This node's view of the cluster. Each group of fields belongs to the file that it names. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is only one */
struct Cluster {
    Engine *engine;
    const World *world;
    Spec *config;
    char *name, *id; /* of this node */
    char *live_key, *inbox;
    Session *session;
    bool synced;    /* every key has been read once */
    bool keys_lost; /* etcd has lost the cluster's keys, or is a different etcd */
    bool barred;    /* it has a trouble that is more than a refusal of etcd's, so it does not try to
                       join */
    bool online, is_controller; /* as of the last review */
    bool recovery_checked;      /* recovery_check_attachments has run */
    int64_t online_since;
    char *trouble; /* why this node cannot take part; NULL if nothing is wrong */

    Timer alarm; /* for cluster_wake_at */

    /* nodes.c */
    GHashTable *members, *live_nodes; /* from a node's name to its key's value */
    GHashTable *live, *retired;       /* sets of ids */
    GHashTable *live_names;           /* from the id of a live node to its name */
    json_t *controller;               /* the value of KEY_CONTROLLER; NULL if there is none */
    bool joining;
    GHashTable *awaited;   /* a set of CachedRecord that wait for the controller */
    int64_t progress_at;   /* when a record, the controller or its heartbeat last changed */
    int64_t backlog_since; /* when the controller last had no backlog, or said that it had */

    /* objects.c */
    uint64_t format, layout; /* as KEY_VERSION and KEY_LAYOUT have it; 0 without the key */
    char *pending;           /* the token of a change that is committed, and not wholly written */
    bool inbox_unfinished;   /* a part of such a change is still to come to this node's inbox */
    GHashTable *incoming; /* objects that are not in the catalog yet: from key to value, or false */
    unsigned
        adopted_read; /* the last of the session's full reads that the catalog has caught up with */
    Change *arriving; /* the edits that objects_adopt is making */
    GHashTable *unusable; /* objects that this node cannot use: from key to value */
    unsigned tried_at;    /* the world's count of changes when those were last tried */

    /* proposals.c */
    GQueue proposals;
    enum {
        PROPOSER_IDLE,
        PROPOSER_WRITING,   /* a transaction is under way */
        PROPOSER_CURRENT,   /* the catalog is known to be up to date */
        PROPOSER_STAGED,    /* one more part of the submission is */
        PROPOSER_COMMITTED, /* it waits for its parts to be written */
    } proposing;
    unsigned bound_at; /* the world's count of changes when the binder last ran */
    struct Submission *submission;
    int64_t troubled_since;
    bool rebind; /* the binder must run again */

    /* parts.c */
    GHashTable *staged; /* from TOKEN/INDEX to that part's writes */
    char *carried;      /* the token of the change that this node carries through */
    bool carrying;      /* a part is being written */
    int64_t parts_moved_at;

    GHashTable *exchanges; /* forward.c */

    /* alarms.c */
    json_t *alarms;     /* NULL if there are none */
    json_t *waiting;    /* what the last survey found */
    int64_t survey_due; /* 0 if nothing has changed since */
    bool publishing;

    /* halt.c */
    uint64_t base;     /* a grant or an epoch is a revision plus this */
    GHashTable *halts; /* from a node's name to its key's value */
    char *identity;    /* the value of KEY_IDENTITY; NULL if there is none */
    bool gone_back;    /* this node has found that etcd is behind what it has seen */
    bool announcing;

    OwnStorage own;

    /* scope.c */
    int64_t wide_until;
    unsigned
        scope_checked_at; /* one more than the world's count of changes, when the next was set */
    bool needs_all;

    /* record-cache.c, volumes.c and calls.c */
    GHashTable *record_cache, *volumes; /* key to CachedRecord; name to ClusterVolume */
    GHashTable *by_node, *by_volume;    /* from an id or a name to a set of CachedRecord */
    GHashTable *giving_up;              /* a set of ClusterVolume: lost, and being taken down */
    GHashTable *in_driver_call;         /* the names of the volumes that a driver is called about */
    GHashTable *calling; /* a set of CachedRecord: a call is under way, by this node or for it */
    GQueue dirty, due;   /* of CachedRecord: to be reviewed; to be acted on */
    unsigned writes;     /* how many records are being written */
    Timer verification;

    /* reports.c */
    GHashTable *reports;  /* from a workload's name to its reports, by id */
    GPtrArray *reporting; /* the workloads whose reports are being written; else NULL */
};

/* A transaction that holds only while this node is live, and if asked, the controller. */
Txn *cluster_txn(const Cluster *cluster, bool as_controller);

/* Commits an admin's transaction, and passes its result on in words. */
void cluster_commit_for_admin(Cluster *cluster, Txn *txn, Concluded *concluded, gpointer data);

/* The present controller's epoch, which is larger than any before. */
uint64_t cluster_epoch(const Cluster *cluster);

/* Asks for a turn no later than `due`. A file that needs a later one asks again in that turn. */
void cluster_wake_at(Cluster *cluster, int64_t due);

/* Logs an event about the cluster itself. */
#define CLUSTER_EVENT(cluster, type, warning, ...)                                                 \
    engine_log((cluster)->engine, "cluster", "", type, warning, __VA_ARGS__)

/*
 * nodes.c: who is live, and who is the controller. Here and below, a *_take function receives a
 * changed key, without its prefix in KEYS_*, and the borrowed value, or NULL if the key has gone.
 * The caller frees any text or AttachmentRecord that is returned.
 */
void nodes_take_live(Cluster *cluster, const char *name, json_t *value);
void nodes_take_member(Cluster *cluster, const char *name, json_t *value);
void nodes_take_retired(Cluster *cluster, const char *id, json_t *value);
void nodes_take_controller(Cluster *cluster, const char *key, json_t *value);
void nodes_take_heartbeat(Cluster *cluster, const char *key, json_t *value);

/* The name of the live node with that id, which may be NULL; NULL if there is none. */
const char *nodes_live_name(const Cluster *cluster, const char *id);

/* Has the controller's transaction tell all nodes that it is at work, if it has long had a backlog.
 */
void nodes_add_heartbeat(Cluster *cluster, Txn *txn);

/* Sorts the names of nodes, and joins the first of them for a message; NULL if there are none. */
char *nodes_list(GPtrArray *names);
/* NULL unless another node holds this one's name. */
char *nodes_explain_refusal(const Cluster *cluster);
/* Makes the transaction fail if the node has joined or left meanwhile, or has done both. */
void nodes_guard(Txn *txn, const char *name);
/* How far `berthctl drain` has come with the cluster's volumes. */
typedef enum Drain { DRAIN_NONE, DRAIN_BEGUN, DRAIN_DONE } Drain;

/* That of this node; and that which a live node has announced. `name` may be NULL. */
Drain nodes_own_drain(const Cluster *cluster);
Drain nodes_drain_of(const Cluster *cluster, const char *name);

/* Joins, announces a drain, or takes or resigns the controller's role, if any of that is due. */
void nodes_act(Cluster *cluster);
void nodes_await_controller(Cluster *cluster, CachedRecord *cached, bool awaited);

/* objects.c: volumes, classes, claims, bindings and workloads, as they arrive. */
void objects_take(Cluster *cluster, const char *key, json_t *value);
void objects_take_version(Cluster *cluster, const char *key, json_t *value);
void objects_take_layout(Cluster *cluster, const char *key, json_t *value);
/* Hands the objects that have arrived to the engine, and updates `synced` and `keys_lost`. */
void objects_adopt(Cluster *cluster);
char *objects_key(Kind kind, const char *name);
/* 0 if the view does not have the object. */
uint64_t objects_revision(const Cluster *cluster, Kind kind, const char *name);
/*
 * A new array that says why each of `unusable` is. With `hidden`, it has only those that an object
 * of this node's own hides.
 */
GPtrArray *objects_explain_unusable(const Cluster *cluster, bool hidden);

/* own-storage.c: the storage of the nodes' own volumes, which the cluster's must not have. */
void own_storage_init(Cluster *cluster);
void own_storage_clear(Cluster *cluster);
void own_storage_take(Cluster *cluster, const char *node, const char *storage, json_t *value);
/* The first bars or frees this node's volumes; the second writes to etcd. */
void own_storage_review(Cluster *cluster);
void own_storage_act(Cluster *cluster);
bool own_storage_is_busy(const Cluster *cluster);
/* Names a volume on that storage of a node other than `except`, which may be NULL; or gives NULL.
 */
char *own_storage_describe_owner(const Cluster *cluster, const char *storage, const char *except);
/* Adds a problem if the edit puts a volume of the cluster on another node's own storage. */
void own_storage_vet(const Cluster *cluster, const Edit *edit, Problems *problems);

/* forward.c: requests that are passed to the controller. forward_take gets the key with its node.
 */
GHashTable *forward_table_new(void);
void forward_take(Cluster *cluster, const char *key, json_t *value);
void forward_act(Cluster *cluster);
void forward_abandon(Cluster *cluster);

/* alarms.c: what is wrong anywhere in the cluster. */
void alarms_take(Cluster *cluster, const char *key, json_t *value);
void alarms_note_change(Cluster *cluster);
void alarms_act(Cluster *cluster);

/* halt.c: an etcd that was restored from a backup. Call halt_review before the view is acted on. */
void halt_take(Cluster *cluster, const char *name, json_t *value);
void halt_take_base(Cluster *cluster, const char *key, json_t *value);
void halt_take_identity(Cluster *cluster, const char *key, json_t *value);
void halt_review(Cluster *cluster);
bool halt_is_in_force(const Cluster *cluster);
void halt_act(Cluster *cluster);
/* Whether a key of that revision was written before the last `cluster resume`. */
bool halt_is_from_backup(const Cluster *cluster, uint64_t revision);
void halt_review_record(CachedRecord *cached);

/* Has the transaction leave a trace, by which this node can later tell that etcd has lost it. */
void halt_add_mark(const Cluster *cluster, Txn *txn);

/*
 * What names this node's time as a member, from the first join until it is removed. Revisions are
 * comparable only within one. NULL if etcd does not know this node.
 */
const char *halt_tenure(const Cluster *cluster);
/* Whether this node has ever been a member of a cluster. */
bool halt_has_joined(const Cluster *cluster);
/*
 * Has the transaction write KEY_IDENTITY, with a new value if there is none. The key's revision
 * tells a node that was removed from one that etcd has forgotten.
 */
void halt_write_identity(const Cluster *cluster, Txn *txn);

/* scope.c: how much of the cluster this node follows. */
Scope scope_at_start(const World *world);
bool scope_has_inboxes(const Cluster *cluster);
void scope_act(Cluster *cluster);

/* Adds the guard that a write of a record or report needs in this scope. */
void scope_guard(const Cluster *cluster, Txn *txn);

/* inboxes.c. `writes` is an object from each key to its new value, or to null for its removal. */
void inboxes_take(Cluster *cluster, const char *key, json_t *value);
char *inbox_key(const char *node, const char *keys, const char *rest);
char *inbox_object_key(const char *node, Kind kind, const char *name);

/* Among the writes, the removal of KEYS_REPORTS is that of all the keys beneath it. */
void txn_put_all(Txn *txn, json_t *writes);

/* A new set of the nodes whose inboxes the change, which is in force, may concern; or of all. */
GHashTable *inboxes_find_concerned(const Change *change, bool all);
/* A new table from each of those nodes' names to the set of Specs that it needs. */
GHashTable *inboxes_survey(const Catalog *catalog, GHashTable *nodes);

/* Adds what takes the inboxes from a survey, or from NULL, to another. Each head follows its
 * copies. */
void inboxes_add_copies(json_t *writes, GHashTable *before, GHashTable *after);

/* Adds a notice of the record under `key` for each node that is in it. `record` may be NULL. */
void inboxes_add_notices(json_t *writes, const Cluster *cluster, const char *key,
                         const AttachmentRecord *record);

/* parts.c: changes that take several transactions. parts_split gives a new list of `writes`. */
json_t *parts_split(json_t *writes);
void parts_stage(Txn *txn, const char *token, const json_t *parts, size_t index);
void parts_take(Cluster *cluster, const char *name, json_t *value);
void parts_act(Cluster *cluster);

/* upgrade.c: from the first format to the present one. NULL unless a node is too old for that. */
char *upgrade_explain_refusal(const Cluster *cluster);

/* Whether the next change also upgrades: as the first of a new cluster, or because it was `asked`.
 */
bool upgrade_is_due(const Cluster *cluster, bool asked);
void upgrade_add_writes(const Cluster *cluster, json_t *writes);

/* Makes the commit fail if a record or a node has changed since the writes were listed. */
void upgrade_guard(Txn *txn, uint64_t revision);

/* proposals.c: changes to them, a client's or the binder's. */
void proposals_act(Cluster *cluster);
void proposals_reject_all(Cluster *cluster, const char *why);

/* record-cache.c: the attachment records. */
void record_cache_init(Cluster *cluster);
void record_cache_clear(Cluster *cluster);
void record_cache_take(Cluster *cluster, const char *key, json_t *value);
/* An empty set of CachedRecord. */
GHashTable *record_set_new(void);

/* Adds an empty record if the cache has none. */
CachedRecord *cached_record_for(Cluster *cluster, const char *key);
/* Queues the record for the next review. */
void cached_record_touch(CachedRecord *cached);
/* Touches the records in which node `id` has an attachment or a call; with NULL, all. */
void record_cache_touch(Cluster *cluster, const char *id);
void cached_record_wake_at(CachedRecord *cached, int64_t due);
/* The first updates the permits of the touched records' volumes; the second writes to etcd. */
void record_cache_review(Cluster *cluster);
void record_cache_act(Cluster *cluster);

/* volumes.c: this node's volumes, and what the records permit them. */
void cluster_volumes_follow_world(Cluster *cluster);
/*
 * Copies the grant, and what the last holder knew of the storage, from the record to the volume.
 * The record must have this node's attachment. False if its storage row cannot be read.
 */
bool cluster_volume_adopt_record(const Cluster *cluster, const ClusterVolume *clustered,
                                 bool afresh);

/* Drops the results of node_info, or its failure. */
void cluster_volume_forget_node_info(ClusterVolume *clustered);
void cluster_volume_free(Cluster *cluster, ClusterVolume *clustered);
/* The first works out the permit from the record; the second passes it on to the planner. */
void cluster_volume_update_permit(Cluster *cluster, ClusterVolume *clustered);
void cluster_volume_apply_permit(Cluster *cluster, ClusterVolume *clustered);
/* Launches the parked step, if any, once it may run. False if it was refused instead. */
bool cluster_volume_release_step(Cluster *cluster, ClusterVolume *clustered);
/* The record as this node wants it to be next; NULL if nothing is to change. */
AttachmentRecord *cluster_volume_plan(Cluster *cluster, ClusterVolume *clustered);

/* calls.c: driver calls that are not steps: node_info, attach, detach and is_attached. */
void calls_describe_node(CachedRecord *cached, ClusterVolume *clustered, const Spec *spec);
/* Returns the next record if a call's result is to be written. Else starts a due call, if any. */
AttachmentRecord *calls_plan(CachedRecord *cached);
/* Drops the record's call. One that is running goes on, and its result is discarded. */
void calls_abandon(CachedRecord *cached);
/* When the attachment's call will have taken longer than its driver may. */
int64_t calls_deadline(const CachedRecord *cached, const NodeAttachment *attachment);
/* Keeps `calling` up to date. */
void calls_review(CachedRecord *cached);
void calls_schedule_checks(Cluster *cluster);

/* causes.c: why a volume waits. NULL if nothing is wrong. */
char *causes_explain_wait(const Cluster *cluster, const ClusterVolume *clustered, bool to_use);

/* What keeps the attachment from going on, which it owns; NULL if nothing is known. */
const char *causes_of_attachment(const Cluster *cluster, const NodeAttachment *attachment);

/* recovery.c: after a damaged journal, this node may have more mounted than it knows. */
#define RECOVERY_OBSTACLE                                                                          \
    "its journal was damaged, so a mount may be left there; use the volume on that node once "     \
    "more, or reboot it"
void recovery_note_damage(Engine *engine);

/* Whether that happened in this boot. */
bool recovery_was_damaged(const World *world);
/* Whether the volume is to be left as it is until etcd has been read. */
bool recovery_holds(const Cluster *cluster, const Volume *volume);
void recovery_check_attachments(Cluster *cluster);
void recovery_review(CachedRecord *cached);

/* reports.c: the state of the cluster's workloads, as each node publishes it. */
void reports_take(Cluster *cluster, const char *key, json_t *value);
void reports_act(Cluster *cluster);

/* The revision of the workload as that node gets it, which its report names; 0 if it gets none. */
uint64_t reports_revision(const Cluster *cluster, const char *node, const char *workload);

/* The report of the workload's own node, if that is live and has seen it as it is now; else NULL.
 */
json_t *reports_find(const Cluster *cluster, const Spec *workload);

/* What a report says of one of its volumes, and what is wrong in that. Each takes and may give
 * NULL. */
json_t *reports_volume_state(const json_t *report, const char *volume);
const char *reports_explain_state(const json_t *state);
