/* SPDX-License-Identifier: MIT */
/*
 * An etcd that was restored from a backup says that volumes are where they were then, and gives
 * out grants that it has given before. So a node that finds it has gone back halts the cluster:
 * all mounts stay as they are, until an admin has drained the nodes and run `cluster resume`.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"

/*
 * Rows of `meta`. The first two are followed by a tenure, and have the base of the grants and the
 * revision of this node's mark, as last seen in it. The third has the tenure that was seen last.
 */
#define KNOWN_BASE "cluster-base:"
#define KNOWN_MARK "cluster-mark:"
#define LAST_TENURE "cluster-tenure"

/*
 * A row that is followed by a cluster's identity and this node's id. It has the node's `tenure`
 * there, and the revisions of its `member` key and of the `identity`, as last seen.
 */
#define KNOWN_MEMBERSHIP "cluster-member:"

/* A new base is the time, shifted so that revisions cannot keep up with it. A grant has 48 bits. */
enum { BASE_SHIFT = 15 };

const char *halt_tenure(const Cluster *cluster)
{
    const json_t *member = g_hash_table_lookup(cluster->members, cluster->name);

    if (g_strcmp0(get_text(member, "id"), cluster->id) != 0)
        return NULL;
    /* Release 1 wrote none. */
    return get_text(member, "tenure") != NULL ? get_text(member, "tenure") : cluster->id;
}

bool halt_has_joined(const Cluster *cluster)
{
    return get_text(cluster->world->meta, LAST_TENURE) != NULL;
}

static char *membership_row(const Cluster *cluster)
{
    return g_strconcat(KNOWN_MEMBERSHIP, cluster->identity, ":", cluster->id, NULL);
}

static const json_t *known_membership(const Cluster *cluster)
{
    g_autofree char *row = membership_row(cluster);

    return cluster->identity != NULL ? json_object_get(cluster->world->meta, row) : NULL;
}

/*
 * The tenure by which etcd is judged. A cluster that this node has joined, and that has removed
 * nobody since, must know it; a backup from before it joined does not.
 */
static const char *expected_tenure(const Cluster *cluster)
{
    const json_t *membership = known_membership(cluster);

    if (halt_tenure(cluster) != NULL ||
        session_revision(cluster->session, KEY_IDENTITY) > get_number(membership, "identity"))
        return halt_tenure(cluster);
    return get_text(membership, "tenure");
}

static uint64_t member_revision(const Cluster *cluster)
{
    g_autofree char *key = g_strconcat(KEYS_MEMBERS, cluster->name, NULL);

    return session_revision(cluster->session, key);
}

/* A member's key that is merely absent proves nothing, since an admin may have deleted it. */
static bool lacks_last_join(const Cluster *cluster)
{
    uint64_t member = member_revision(cluster);

    return (member != 0 ? member : session_common_revision(cluster->session)) <
           get_number(known_membership(cluster), "member");
}

static void remember_membership(const Cluster *cluster, const char *tenure)
{
    g_autofree char *row = membership_row(cluster);
    json_t *membership = json_object();

    put_text(membership, "tenure", tenure);
    put_number(membership, "member", member_revision(cluster));
    put_number(membership, "identity", session_revision(cluster->session, KEY_IDENTITY));
    engine_put_meta(cluster->engine, row, membership);
}

static uint64_t known(const Cluster *cluster, const char *what)
{
    g_autofree char *row = g_strconcat(what, expected_tenure(cluster), NULL);

    return gateway_get_number(cluster->world->meta, row);
}

static void remember(const Cluster *cluster, const char *what, uint64_t number)
{
    g_autofree char *row = g_strconcat(what, expected_tenure(cluster), NULL);
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, number);

    if (known(cluster, what) != number)
        engine_set_meta(cluster->engine, row, text);
}

void halt_take(Cluster *cluster, const char *name, json_t *value)
{
    if (value != NULL)
        g_hash_table_insert(cluster->halts, g_strdup(name), json_incref(value));
    else
        g_hash_table_remove(cluster->halts, name);
}

void halt_take_base(Cluster *cluster, const char *key, json_t *value)
{
    if (key[0] != '\0')
        return;
    cluster->base = get_number(value, "base");
    engine_touch_all(cluster->engine); /* every report is written anew */
}

void halt_take_identity(Cluster *cluster, const char *key, json_t *value)
{
    if (key[0] == '\0')
        text_set(&cluster->identity, get_text(value, "id"));
}

void halt_write_identity(const Cluster *cluster, Txn *txn)
{
    g_autofree char *id =
        cluster->identity != NULL ? g_strdup(cluster->identity) : g_uuid_string_random();

    txn_guard(txn, KEY_IDENTITY);
    txn_put(txn, KEY_IDENTITY, json_with("id", text_to_json(id)));
}

void halt_add_mark(const Cluster *cluster, Txn *txn)
{
    g_autofree char *key = inbox_key(cluster->name, KEY_MARK, "");

    txn_put(txn, key, json_object());
}

void halt_review(Cluster *cluster)
{
    g_autofree char *key = inbox_key(cluster->name, KEY_MARK, "");
    uint64_t mark = session_revision(cluster->session, key);
    const char *tenure = expected_tenure(cluster);

    /* Another etcd says nothing of the one that knew this node, which may return. */
    if (tenure == NULL) {
        cluster->gone_back = false;
        return;
    }
    /* The revisions that the session has seen are another etcd's, or the cluster has resumed. */
    if (g_strcmp0(get_text(cluster->world->meta, LAST_TENURE), tenure) != 0 ||
        cluster->base > known(cluster, KNOWN_BASE)) {
        session_forget_history(cluster->session);
        cluster->gone_back = false;
    }
    engine_set_meta(cluster->engine, LAST_TENURE, tenure);
    if (cluster->base <= known(cluster, KNOWN_BASE) &&
        (cluster->base < known(cluster, KNOWN_BASE) || mark < known(cluster, KNOWN_MARK) ||
         lacks_last_join(cluster) || session_has_gone_back(cluster->session)))
        cluster->gone_back = true;
    if (cluster->gone_back)
        return;
    remember(cluster, KNOWN_BASE, cluster->base);
    remember(cluster, KNOWN_MARK, mark);
    if (cluster->identity != NULL)
        remember_membership(cluster, tenure);
}

bool halt_is_in_force(const Cluster *cluster)
{
    return cluster->gone_back || g_hash_table_size(cluster->halts) > 0;
}

bool halt_is_from_backup(const Cluster *cluster, uint64_t revision)
{
    return revision != 0 && revision < session_revision(cluster->session, KEY_GRANTS);
}

/* A format that a backup has as begun may have ended since, and must not be made again. */
void halt_review_record(CachedRecord *cached)
{
    AttachmentRecord *record = cached->record;

    if (!halt_is_from_backup(cached->cluster, record->revision) ||
        g_strcmp0(get_text(record->storage, "format"), "begun") != 0)
        return;
    replace_json(&record->storage, json_copy(record->storage));
    put_text(record->storage, "format", "seen");
}

static void announced(gpointer data, TxnResult result G_GNUC_UNUSED)
{
    ((Cluster *)data)->announcing = false;
}

void halt_act(Cluster *cluster)
{
    if (!halt_is_in_force(cluster) || cluster->announcing || !session_is_open(cluster->session))
        return;

    const json_t *own = g_hash_table_lookup(cluster->halts, cluster->name);
    g_autofree char *presence = g_strconcat(KEYS_HALTING, cluster->name, NULL);
    bool drained = nodes_own_drain(cluster) == DRAIN_DONE;
    if (own != NULL && get_flag(own, "drained") == drained &&
        session_holds(cluster->session, presence))
        return;

    g_autofree char *key = g_strconcat(KEYS_HALTED, cluster->name, NULL);
    json_t *value = json_pack("{sssb}", "node", cluster->name, "drained", drained);
    Txn *txn = txn_new(cluster->session);
    put_number(value, "highest",
               known(cluster, KNOWN_BASE) +
                   MAX(known(cluster, KNOWN_MARK), session_highest_revision(cluster->session)));
    txn_guard(txn, KEY_GRANTS);
    txn_put(txn, key, value);
    txn_put_leased(txn, presence, json_object());
    cluster->announcing = true;
    txn_commit(txn, announced, cluster);
}

/*
 * A node that was not drained when it last spoke, and has gone since, counts as silent. During a
 * halt its live key proves nothing, as that may have come back with the backup.
 */
static bool is_silent(const Cluster *cluster, const char *name)
{
    g_autofree char *presence =
        g_strconcat(halt_is_in_force(cluster) ? KEYS_HALTING : KEYS_LIVE, name, NULL);

    return session_revision(cluster->session, presence) == 0;
}

static bool says_drained(const Cluster *cluster, const char *name)
{
    return halt_is_in_force(cluster)
               ? get_flag(g_hash_table_lookup(cluster->halts, name), "drained")
               : nodes_drain_of(cluster, name) == DRAIN_DONE;
}

/* Adds those of `nodes` that have not said that they are drained, and are silent or are not. */
static void add_undrained(const Cluster *cluster, GHashTable *nodes, bool silent, GPtrArray *names)
{
    FOR_EACH_VALUE(const json_t, node, nodes) {
        const char *name = get_text(node, "node");

        if (name != NULL && !says_drained(cluster, name) && is_silent(cluster, name) == silent &&
            (nodes == cluster->members || !g_hash_table_contains(cluster->members, name)))
            g_ptr_array_add(names, (gpointer)name);
    }
}

/* NULL if there are none. A node that joined after the backup is among the halts alone. */
static char *list_nodes(const Cluster *cluster, bool silent)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    add_undrained(cluster, cluster->members, silent, names);
    add_undrained(cluster, cluster->halts, silent, names);
    return nodes_list(names);
}

static bool may_resume(const Cluster *cluster, bool forced, GError **error)
{
    g_autofree char *undrained = list_nodes(cluster, false);
    g_autofree char *silent = forced ? NULL : list_nodes(cluster, true);

    if (!session_is_open(cluster->session))
        return error_set(error, REASON_OTHER, "%s", cluster_trouble(cluster));
    if (!halt_is_in_force(cluster) && !forced)
        return error_set(
            error, REASON_OTHER,
            "the cluster is not halted; if etcd was restored all the same, drain every "
            "node, and add --yes");
    if (undrained != NULL)
        return error_set(
            error, REASON_IN_USE,
            "these nodes may still use the cluster's volumes: %s; run `berthctl drain` "
            "on each",
            undrained);
    return silent == NULL ||
           error_set(error, REASON_IN_USE,
                     "nothing has been heard from these nodes: %s; start and drain them, or add "
                     "--yes if each is switched off or drained for certain",
                     silent);
}

bool cluster_resume(Cluster *cluster, bool forced, Concluded *concluded, gpointer data,
                    GError **error)
{
    uint64_t base = (uint64_t)(g_get_real_time() / G_USEC_PER_SEC) << BASE_SHIFT;

    if (!may_resume(cluster, forced, error))
        return false;
    base = MAX(base, cluster->base + session_highest_revision(cluster->session));
    FOR_EACH_VALUE(const json_t, halt, cluster->halts)
        base = MAX(base, get_number(halt, "highest"));

    Txn *txn = txn_new(cluster->session);
    txn_guard(txn, KEY_GRANTS);
    txn_guard_since(txn, KEYS_HALTED, session_common_revision(cluster->session));
    txn_remove_all(txn, KEYS_HALTED);
    txn_remove_all(txn, KEYS_HALTING);
    txn_put(txn, KEY_GRANTS, json_with("base", json_integer((json_int_t)base + 1)));
    cluster_commit_for_admin(cluster, txn, concluded, data);
    return true;
}
