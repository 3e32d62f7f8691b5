/* SPDX-License-Identifier: MIT */
/* What the tests of the cluster's guards share. Each holds something back, to bring a race about.
 */
#pragma once

#include "../../unit/fixture.h"
#include "rig.h"

/* A test whose body has `rig`, and its nodes `a`, `b` and `c`. None is started. */
#define RIG_TEST(name)                                                                             \
    static void name##_on(Rig *rig, Node *a, Node *b, Node *c);                                    \
    static void name(G_GNUC_UNUSED void **state)                                                   \
    {                                                                                              \
        g_autoptr(Rig) rig = rig_new(1, g_getenv("BERTH_DEBUG") != NULL);                          \
        name##_on(rig, &rig->nodes[0], &rig->nodes[1], &rig->nodes[2]);                            \
    }                                                                                              \
    static void name##_on(G_GNUC_UNUSED Rig *rig, G_GNUC_UNUSED Node *a, G_GNUC_UNUSED Node *b,    \
                          G_GNUC_UNUSED Node *c)

#define X_RECORD KEYS_ATTACHMENTS KEYS_STORAGE "disk:/x"
#define X_VOLUME "volumes = ( " DISK("x", "/x", "") " );"
#define X_ON(node) X_VOLUME "workloads = ( " USER("wx", node, "volume = \"x\";") " );"
#define Y_ON(node)                                                                                 \
    "volumes = ( " DISK("y", "/y", "") " ); workloads = ( " USER("wy", node,                       \
                                                                 "volume = \"y\";") " );"
#define NO_WX "workloads = ( { name = \"wx\"; } );"

/* Long enough for a node to come to rest, and for a lease to run out. */
enum { A_WHILE_MS = 2 * LEASE_MS };

/* Starts the first so many nodes, with `a` as the controller, and gives the cluster the volume x.
 */
void start_cluster(Rig *rig, size_t count);
/* Gives the order, and runs until all is quiet. The first requires that it succeeds. */
void carry_out(Node *node, OrderKind kind, const char *text);
void assert_refused(Node *node, OrderKind kind, const char *text, const char *why);
/* Has x filled and then due to be erased. Nothing is run after the claim's deletion is ordered. */
Order *condemn_x(Rig *rig);
Disk *disk_of(const Node *node, const char *path);
const Volume *volume_on(const Node *node, const char *name);
/* The key's value; "" if there is none. */
const char *value_of(const Rig *rig, const char *key);
/* Writes a key as etcdctl would. NULL removes it. */
void put_key(Rig *rig, const char *key, const char *value);
/* Switches the node off, and has `a` declare it out of service once its lease has run out. */
void retire(Rig *rig, Node *node);
/* A Concluded that sets the string at `place` to the failure, or to "done". */
void note_outcome(gpointer place, const char *failure);
/* The node's transaction that is held back must depend on each of the keys, which end in NULL. */
void assert_held_depends_on(const Node *node, const char *const *keys);

/* Lets that transaction take effect, and leaves its answer on the way. */
Message *serve_held(Node *node);

/* Each file's tests. They return how many have failed. */
int test_volumes(void);
int test_calls(void);
int test_changes(void);
int test_members(void);
int test_own_storage(void);
int test_restores(void);
