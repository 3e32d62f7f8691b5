/* SPDX-License-Identifier: MIT */
/* What the parts of cluster/ share. All of it belongs to the main thread. */
#pragma once

#include "cluster/cluster.h"
#include "cluster/session.h"
#include "plan/controller.h"
#include "plan/member.h"

enum { CLUSTER_FORMAT = 1 };

/* The keys in etcd. */
#define KEY_VERSION "version"
#define KEY_CONTROLLER "controller"
#define KEYS_LIVE "live/"
#define KEYS_MEMBERS "members/"
#define KEYS_RETIRED "retired/"
#define KEYS_OBJECTS "objects/"
#define KEYS_ATTACHMENTS "attachments/"
#define KEYS_REPORTS "reports/"

typedef struct Cluster Cluster;

/* One attachment record, and the work that is under way on it. */
typedef struct CachedRecord {
    Cluster *cluster;
    char *key;
    AttachmentRecord *record; /* without a revision if etcd has none */
    bool damaged;
    int64_t changed_at;
    GPtrArray *volumes;

    GList dirty, due; /* in the cluster's queues */
    Writer writer;
    bool writing;
    bool yielding, reporting; /* the write gives this node's seat up; tells of `call` */
    bool may_be_mounted;      /* this node's seat may stand for a mount that its journal has lost */
    Timer timer;
    struct DriverCall *call; /* under way, or with a result that is still to be written */
    guint unverified;        /* how many of its seats are still to be asked about */
} CachedRecord;

/* One volume of the cluster, as this node has it. */
typedef struct ClusterVolume {
    char *name;
    CachedRecord *cached;
    Permit permit;
    Step *parked; /* until etcd has what the journal has */
    bool retry;

    /* What the driver said of this node, for `described`. */
    Spec *described;
    json_t *spec, *info;
    Failure failure;
} ClusterVolume;

struct Cluster {
    Daemon *daemon;
    Spec *config;
    char *name, *id;
    char *live_key;
    Session *session;
    Viewer viewer;
    bool synced;           /* every key has been read once */
    bool keys_lost;        /* etcd has lost the cluster's keys, or is another */
    bool online, controls; /* as of the last review */
    bool recovery_checked; /* recovery.c has looked at them */
    int64_t online_since;
    char *trouble;

    /* nodes.c */
    GHashTable *members, *lives; /* from a name to the key's value */
    GHashTable *live, *retired;  /* sets of ids */
    json_t *controller;
    Writer joiner;
    bool joining;
    Timer impatience;
    GHashTable
        *awaited; /* a set of CachedRecord: this node's seat there waits for the controller */
    int64_t progress_at; /* when a record or the controller last changed */

    /* objects.c */
    uint64_t format;
    Change *arriving;
    GHashTable *unusable; /* from an object's key to its value */
    unsigned tried_at;    /* the world's count of changes when those were last tried */

    /* proposals.c */
    GQueue proposals;
    Writer proposer;
    enum { PROPOSER_IDLE, PROPOSER_CHECKING, PROPOSER_CURRENT, PROPOSER_WRITING } proposing;
    unsigned bound_at;
    Change *proposed; /* a client's */
    bool begun;       /* a part of the first proposal may be in etcd */
    bool rebind;
    Timer patience;

    /* desks.c and links.c */
    GHashTable *record_cache, *volumes;
    GHashTable *by_node, *by_volume; /* from an id or a name to a set of CachedRecord */
    GHashTable *giving_up;           /* a set of ClusterVolume */
    GHashTable *in_driver_call;      /* the names of the volumes that a driver is called about */
    GHashTable *calling; /* a set of CachedRecord: a call is under way, by this node or for it */
    GQueue dirty, due;
    unsigned writes;
    Timer verification;

    /* reports.c */
    GHashTable *reports; /* from a workload's name to its reports, by id */
    Writer reporter;
    GPtrArray *reporting;
};

/* A transaction that holds only while this node is live, and if asked, the controller. */
Txn *cluster_txn(const Cluster *cluster, bool as_controller);

#define CLUSTER_TELL(cluster, type, warning, ...)                                                  \
    event_log_add((cluster)->daemon->events, "cluster", "", type, warning, __VA_ARGS__)

/* nodes.c: who is live, and who is the controller. */
void nodes_init(Cluster *cluster);
void nodes_clear(Cluster *cluster);
void nodes_take_live(Cluster *cluster, const char *name, json_t *value);
void nodes_take_member(Cluster *cluster, const char *name, json_t *value);
void nodes_take_retired(Cluster *cluster, const char *id, json_t *value);
void nodes_take_controller(Cluster *cluster, const char *key, json_t *value);
/* NULL unless another node holds this one's name. */
char *nodes_explain_refusal(const Cluster *cluster);
/* The transaction fails if the node has come or gone, even if it has done both. */
void nodes_guard(Txn *txn, const char *name);
void nodes_act(Cluster *cluster);
void nodes_await_controller(Cluster *cluster, CachedRecord *cached, bool awaited);

/* objects.c: volumes, classes, claims, bindings and workloads, as they arrive. */
void objects_init(Cluster *cluster);
void objects_clear(Cluster *cluster);
void objects_take(Cluster *cluster, const char *key, json_t *value);
void objects_take_version(Cluster *cluster, const char *key, json_t *value);
void objects_adopt(Cluster *cluster);
char *objects_key(Kind kind, const char *name);
uint64_t objects_revision(const Cluster *cluster, Kind kind, const char *name);
char *objects_explain_unusable(const Cluster *cluster, const char *key);

/* proposals.c: changes to them, a client's or the binder's. */
void proposals_init(Cluster *cluster);
void proposals_clear(Cluster *cluster);
void proposals_act(Cluster *cluster);

/* desks.c: the attachment records. */
void record_cache_init(Cluster *cluster);
void record_cache_clear(Cluster *cluster);
void record_cache_take(Cluster *cluster, const char *key, json_t *value);
CachedRecord *cached_record_for(Cluster *cluster, const char *key);
void cached_record_touch(CachedRecord *cached);
/* Those that have a seat or a call of the node; with NULL, all. */
void record_cache_touch(Cluster *cluster, const char *id);
void cached_record_wake_at(CachedRecord *cached, int64_t due);
void record_cache_review(Cluster *cluster);
void record_cache_act(Cluster *cluster);

/* links.c: this node's volumes, and what the records permit them. */
void cluster_volumes_follow_world(Cluster *cluster);
/* The last holder's knowledge of the storage replaces this node's. */
bool cluster_volume_take_up(const Cluster *cluster, const ClusterVolume *clustered);
void cluster_volume_free(Cluster *cluster, ClusterVolume *clustered);
void cluster_volume_judge(Cluster *cluster, ClusterVolume *clustered);
void cluster_volume_enforce(Cluster *cluster, ClusterVolume *clustered);
/* False if the step was refused, which changes the volume. */
bool cluster_volume_release_step(Cluster *cluster, ClusterVolume *clustered);
AttachmentRecord *cluster_volume_plan(Cluster *cluster, ClusterVolume *clustered);

/* calls.c: the driver calls that are no step of a local volume. */
void calls_describe_node(CachedRecord *cached, ClusterVolume *clustered, const Spec *spec);
/* Starts the call that is due, if any; or gives the record that tells of one that has ended. */
AttachmentRecord *calls_plan(CachedRecord *cached);
void calls_abandon(CachedRecord *cached);
/* When the seat's call will have taken longer than its driver may. */
int64_t calls_deadline(const CachedRecord *cached, const NodeAttachment *attachment);
/* Keeps `calling` up to date. */
void calls_review(CachedRecord *cached);
void calls_schedule_checks(Cluster *cluster);

/* causes.c: why a volume waits. NULL if nothing is wrong. */
char *causes_explain_wait(const Cluster *cluster, const ClusterVolume *clustered, bool to_use);

/* recovery.c: after a damaged journal, this node may have more mounted than it knows. */
#define RECOVERY_OBSTACLE                                                                          \
    "its journal was damaged, so a mount may be left there; use the volume on that node once "     \
    "more, or reboot it"
void recovery_note_damage(World *world);
/* Whether the volume is to be left as it is until etcd has been read. */
bool recovery_holds(const Cluster *cluster, const Volume *volume);
void recovery_check_attachments(Cluster *cluster);
void recovery_review(CachedRecord *cached);

/* reports.c: what each node tells of the cluster's workloads. */
void reports_init(Cluster *cluster);
void reports_clear(Cluster *cluster);
void reports_take(Cluster *cluster, const char *key, json_t *value);
void reports_act(Cluster *cluster);
