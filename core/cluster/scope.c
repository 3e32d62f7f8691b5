/* SPDX-License-Identifier: MIT */
/*
 * How much of the cluster this node follows. At rest that is its inbox. It takes the whole view to
 * be the controller, to serve a client who asks about other nodes' objects, and while objects of
 * its own refer to the cluster's.
 */
#include "cluster/state.h"

#include "base/each.h"

/* One command is often followed by another, and reading the whole cluster is dear. */
enum { LINGER_MS = 10000 };

static bool is_own(const Catalog *catalog, Kind kind, const char *name)
{
    const Spec *spec = catalog_find(catalog, kind, name);

    return spec != NULL && !spec_is_shared(spec);
}

static bool is_own_storage(const Catalog *catalog, const char *name)
{
    return name == NULL || is_own(catalog, KIND_VOLUME, name) || is_own(catalog, KIND_CLAIM, name);
}

static bool refers_outside(const Catalog *catalog, const Spec *spec)
{
    FOR_EACH(const MountSpec, mount, as_workload(spec)->mounts) {
        if (mount->snapshot == NULL && !is_own_storage(catalog, mount_source(mount)))
            return true;
    }
    if (spec->kind != KIND_CLAIM)
        return false;

    const Spec *class = catalog_find(catalog, KIND_CLASS, claim_class(spec));
    return !is_own_storage(catalog, as_claim(spec)->volume) ||
           (class != NULL && spec_is_shared(class));
}

/* Nobody else knows of this node's own objects, so what they refer to is in no inbox. */
static bool own_objects_refer_outside(const Catalog *catalog)
{
    static const Kind kinds[] = {KIND_WORKLOAD, KIND_CLAIM};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        FOR_EACH_VALUE(const Spec, spec, catalog_all(catalog, kinds[i])) {
            if (!spec_is_shared(spec) && refers_outside(catalog, spec))
                return true;
        }
    }
    return false;
}

/* After a damaged journal, a node may have mounted what is no longer in its inbox. */
static bool needs_all(const World *world)
{
    return recovery_was_damaged(world) || own_objects_refer_outside(world->catalog);
}

Scope scope_at_start(const World *world)
{
    return needs_all(world) ? SCOPE_CLUSTER : SCOPE_NODE;
}

void cluster_widen(Cluster *cluster)
{
    if (cluster == NULL)
        return;
    cluster->wide_until = clock_now() + LINGER_MS * G_TIME_SPAN_MILLISECOND;
    session_ask_scope(cluster->session, SCOPE_CLUSTER);
    cluster_wake_at(cluster, cluster->wide_until);
}

bool cluster_is_whole(const Cluster *cluster)
{
    return cluster == NULL || (session_asked_scope(cluster->session) == SCOPE_CLUSTER &&
                               session_scope(cluster->session) == SCOPE_CLUSTER &&
                               cluster->adopted_read == session_reads(cluster->session));
}

bool scope_has_inboxes(const Cluster *cluster)
{
    return MAX(cluster->format, cluster->layout) >= FORMAT_WITH_INBOXES;
}

static bool has_work_for_all(const Cluster *cluster)
{
    return cluster->layout < FORMAT_WITH_INBOXES || !cluster->online || cluster->is_controller ||
           cluster->joining || cluster->proposing != PROPOSER_IDLE ||
           cluster->proposals.length > 0 || cluster->pending != NULL || cluster->writes > 0 ||
           g_hash_table_size(cluster->in_driver_call) > 0 ||
           g_hash_table_size(cluster->unusable) > 0;
}

void scope_act(Cluster *cluster)
{
    bool wide = session_asked_scope(cluster->session) == SCOPE_CLUSTER;

    if (wide && has_work_for_all(cluster))
        return;
    if (wide && clock_now() < cluster->wide_until) {
        cluster_wake_at(cluster, cluster->wide_until);
        return;
    }
    if (cluster->scope_checked_at != cluster->world->changes + 1)
        cluster->needs_all = needs_all(cluster->world);
    cluster->scope_checked_at = cluster->world->changes + 1;
    session_ask_scope(cluster->session,
                      cluster->needs_all || cluster->own.needs_all ? SCOPE_CLUSTER : SCOPE_NODE);
}

/*
 * A node that has only its inbox gets records and objects at different times, so it may write only
 * while it has the newest objects. One that writes in the first format must not miss an upgrade.
 */
void scope_guard(const Cluster *cluster, Txn *txn)
{
    g_autofree char *head = inbox_key(cluster->name, KEY_HEAD, "");

    if (session_scope(cluster->session) == SCOPE_NODE)
        txn_guard(txn, head);
    else if (!scope_has_inboxes(cluster))
        txn_guard(txn, KEY_VERSION);
}
