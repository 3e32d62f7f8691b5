/* SPDX-License-Identifier: MIT */
/* The real core/cluster and engine on three model machines and a model etcd. See
 * docs/simulation.md. */
#pragma once

#include "../sim.h"
#include "cluster/etcd.h"
#include "cluster/state.h"

enum { NODES = 3, LEASE_MS = 6000 };

/* A key's value, or with none its removal. The keys have no prefix. */
typedef struct Pair {
    char *key, *value;
    uint64_t revision, lease;
} Pair;

/* What a backup has. */
typedef struct Store {
    GPtrArray *history; /* of Pair, the oldest first */
    GTree *keys;        /* from each key that exists to its last Pair */
    uint64_t revision;
} Store;

/* What becomes of a transaction that writes, once etcd is out of space. */
typedef enum Space { SPACE_LEFT, SPACE_REFUSES, SPACE_APPLIES_AND_REFUSES } Space;

typedef struct Node {
    const char *name;
    Sim *sim;
    Cluster *cluster;
    EngineHooks plain_hooks; /* those of a machine in no cluster */
    char *own_objects;       /* the rest of its configuration */
    bool down, cut_off;

    /* What a test holds back. */
    bool deaf;             /* its watches bring nothing */
    const char *held_key;  /* its transactions that write such a key do not reach etcd */
    StepKind held_step;    /* such steps do not end */
    StepKind failing_step; /* and these fail */
    bool calls_held;       /* its calls to the driver that are no steps do not end */
} Node;

/* A request of a node's. A watch stays until it is cancelled. */
typedef struct Message {
    Node *node;
    Etcd *client; /* NULL once nobody waits for it; a transaction may still arrive */
    char *path;
    json_t *body, *answer;
    const char *refusal;
    EtcdListener *listener;
    gpointer data;
    uint64_t sent_up_to; /* of a watch: the last revision that it has brought */
} Message;

typedef struct Rig {
    Node nodes[NODES];
    Store store;
    GPtrArray *messages;
    GHashTable *leases; /* from an id to when it runs out, in milliseconds */
    unsigned last_lease;
    unsigned attaches; /* how many calls there have been */
    bool attach_fails;
    Space space;
    size_t part_bytes;
    int64_t now;
    GRand *random;
} Rig;

/* The text of the first two has objects, that of a release is a volume's name, and an upgrade has
 * none. */
typedef enum OrderKind { ORDER_APPLY, ORDER_DELETE, ORDER_RELEASE, ORDER_UPGRADE } OrderKind;

/* A change that an admin has asked of a node. */
typedef struct Order {
    Proposal proposal;
    Node *node;
    OrderKind kind;
    char *text;
    bool answered;
    char *failure;
} Order;

/* rig.c. There is one rig at a time, and a new one has no node started. */
extern Rig *current_rig;
Rig *rig_new(guint32 seed, bool verbose);
void rig_free(Rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)

#define RIG_REQUIRE(rig, ...) REQUIRE((rig)->nodes[0].sim, __VA_ARGS__)

/* Makes the node the one that the stand-ins serve. */
Node *node_enter(Node *node);
Node *node_current(void);
/* Starts a node that is down, with `own_objects`; for one that is up it is a reload. */
void node_start(Node *node);
void node_stop(Node *node, bool reboot);
/* Each takes one thing further, if it can, and then says so. */
bool node_turn(Node *node);
bool node_work(Node *node);
/* Whether the node has the disk at that path open. */
bool node_has(const Node *node, const char *path);

/* Runs until only time could start anything; and the same as so much time passes. */
void rig_settle(Rig *rig);
void rig_run(Rig *rig, unsigned milliseconds);
void rig_pass_time(Rig *rig, unsigned milliseconds);

/* Drains all nodes, resumes a cluster that is halted, and ends the drain. */
void rig_resume(Rig *rig, Node *asked);

/* For the text of objects. */
#define DISK(name, path, keys)                                                                     \
    "{ name = \"" name "\"; type = \"disk\"; params = { path = \"" path "\"; }; " keys " }"
#define USER(name, node, source)                                                                   \
    "{ name = \"" name "\"; node = \"" node "\"; mounts = ( { name = \"m\"; " source " } ); }"

/* Free the order only once it is answered. */
Order *order_give(Node *node, OrderKind kind, const char *text);
void order_free(Order *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Order, order_free)

/* store.c: etcd's keys. */
Store store_new(void);
Store store_copy(const Store *store);
void store_clear(Store *store);
/* The pair as of a revision, or with 0 as it is now; NULL if there is none. */
const Pair *store_find(const Store *store, const char *key, uint64_t revision);
/* A new array of the pairs from `first` up to `end`; with NULL, of `first` alone. */
GPtrArray *store_list(const Store *store, const char *first, const char *end);
/* Writes or removes a key in the next revision, which store_commit ends. */
void store_write(Store *store, const char *key, const char *value, uint64_t lease);
void store_commit(Store *store);
bool key_is_within(const char *key, const char *first, const char *end);

/* gateway.c: etcd's requests and answers. */
void message_free(gpointer data);
/* Has etcd act on the message, or hands the node what has come of it. False if neither is due. */
bool message_advance(Rig *rig, Message *message);
/* Whether a transaction has that start of a key among its `part`, "compare" or "success". */
bool message_names(const Message *message, const char *part, const char *keys);
void leases_expire(Rig *rig);
/* Replaces etcd's data, which ends all leases and connections. */
void rig_restore(Rig *rig, const Store *backup);
