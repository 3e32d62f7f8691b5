/* SPDX-License-Identifier: MIT */
/*
 * Ties this node's volumes to their attachment records: what the node asks for, what the record
 * permits, and which steps must wait for etcd.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "plan/explain.h"
#include "plan/membership.h"
#include "plan/rows.h"

#include <string.h>

static const Spec *effective_spec(const Volume *volume)
{
    return volume->running != NULL && volume->running->spec != NULL ? volume->running->spec
                                                                    : volume_current(volume);
}

/*
 * The key of the volume's record; NULL if it is not the cluster's. Where the driver identifies the
 * storage, the key is that identity, so that two volumes on one device share one record.
 */
static char *key_of(const Volume *volume)
{
    const Spec *spec = volume != NULL ? effective_spec(volume) : NULL;

    if (spec == NULL || !spec_is_shared(spec))
        return NULL;
    if (spec->origin == ORIGIN_PROVISIONING)
        return g_strconcat(KEYS_ATTACHMENTS "new/", volume->name, NULL);
    return spec_has(spec, TRAIT_UNIQUE)
               ? g_strconcat(KEYS_ATTACHMENTS KEYS_STORAGE, spec->storage, NULL)
               : g_strconcat(KEYS_ATTACHMENTS "volume/", volume->name, NULL);
}

static const Volume *volume_of(const Cluster *cluster, const ClusterVolume *clustered)
{
    return world_find_volume(cluster->world, clustered->name);
}

static void launch_parked(const Cluster *cluster, ClusterVolume *clustered, const char *refusal)
{
    g_autoptr(GError) error = NULL;

    if (refusal != NULL)
        error_set(&error, REASON_OTHER, "%s", refusal);
    engine_launch(cluster->engine, g_steal_pointer(&clustered->parked), error);
}

void cluster_volume_forget_node_info(ClusterVolume *clustered)
{
    spec_replace(&clustered->described, NULL);
    replace_json(&clustered->spec, NULL);
    replace_json(&clustered->info, NULL);
    g_free(clustered->failure.message);
    clustered->failure = (Failure){0};
}

void cluster_volume_free(Cluster *cluster, ClusterVolume *clustered)
{
    if (clustered->parked != NULL)
        launch_parked(cluster, clustered, "this node has left the cluster");

    engine_end_membership(cluster->engine, clustered->name);
    if (g_hash_table_remove(cluster->giving_up, clustered))
        record_cache_touch(cluster, cluster->id);
    cached_record_touch(clustered->cached);
    g_ptr_array_remove(clustered->cached->volumes, clustered);
    g_hash_table_remove(cluster->volumes, clustered->name);
    cluster_volume_forget_node_info(clustered);
    g_free(clustered->name);
    g_free(clustered);
}

static void follow_volume(Cluster *cluster, const char *name)
{
    g_autofree char *key = key_of(world_find_volume(cluster->world, name));
    ClusterVolume *clustered = g_hash_table_lookup(cluster->volumes, name);

    if (clustered != NULL && g_strcmp0(clustered->cached->key, key) != 0)
        cluster_volume_free(cluster, g_steal_pointer(&clustered));
    if (key == NULL)
        return;
    if (clustered == NULL) {
        clustered = g_new(ClusterVolume, 1);
        *clustered =
            (ClusterVolume){.name = g_strdup(name), .cached = cached_record_for(cluster, key)};
        g_ptr_array_add(clustered->cached->volumes, clustered);
        g_hash_table_insert(cluster->volumes, clustered->name, clustered);
    }
    cached_record_touch(clustered->cached);
    /* Their reports have the volume's state. */
    FOR_EACH_LINK(const Mount, mount, &volume_of(cluster, clustered)->mounts)
        engine_touch(cluster->engine, TOUCHED_WORKLOADS, mount->workload->name);
    FOR_EACH_VALUE(CachedRecord, cached, g_hash_table_lookup(cluster->by_volume, name))
        cached_record_touch(cached);
}

void cluster_volumes_follow_world(Cluster *cluster)
{
    g_autoptr(GHashTable) names = engine_take_touched(cluster->engine, TOUCHED_VOLUMES);

    FOR_EACH_VALUE(const char, name, names)
        follow_volume(cluster, name);
}

static json_t *row_of(const Volume *volume)
{
    if (effective_spec(volume)->origin != ORIGIN_PROVISIONING)
        return storage_to_json(volume->storage);
    return volume->provision != STATE_NONE ? json_pack("{sb}", "provisioning", true) : NULL;
}

static void need_clear(Need *need)
{
    json_decref(need->storage);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Need, need_clear)

/* What keeps the volume from going down, if anything has. */
static char *obstacle_of(const ClusterVolume *clustered, const Volume *volume)
{
    FOR_EACH_LINK(const Mount, mount, &volume->unsettled) {
        if (mount->failure.message != NULL)
            return mount->failure.message;
    }
    if (volume_failure(volume) != NULL)
        return volume_failure(volume)->message;
    return clustered->cached->may_be_mounted ? RECOVERY_OBSTACLE : NULL;
}

/* The controller provisions and reclaims through a node attachment, as any user of the storage. */
static Need need_of(const Cluster *cluster, const ClusterVolume *clustered, const Volume *volume)
{
    const Spec *spec = effective_spec(volume);
    Purpose purpose = membership_purpose(volume);
    bool uses = purpose == PURPOSE_USE;
    bool exclusive =
        !uses || spec->access == ACCESS_ONE_NODE || spec->access == ACCESS_ONE_WORKLOAD;
    const Membership *own = &volume->cluster;

    return (Need){
        .ask.node = cluster->name,
        .ask.id = cluster->id,
        .ask.volume = clustered->name,
        .ask.purpose = purpose,
        .ask.exclusive = exclusive,
        .ask.fences =
            uses && exclusive && spec_has(spec, TRAIT_ATTACHER) && !spec_is_read_only(spec),
        .ask.own_calls = !get_flag(as_service(cluster->config)->settings, "controller_attach"),
        .ask.spec = uses ? clustered->spec : NULL,
        .ask.info = uses ? clustered->info : NULL,
        .ask.wanted =
            !volume->drained && (uses ? volume_is_wanted(volume) : cluster->is_controller),
        .ask.obstacle = obstacle_of(clustered, volume),
        .ask.error = volume->running == NULL ? volume->failures[BACK_OFF_LIFECYCLE].message : NULL,
        .up = volume_is_up(volume) || volume->running != NULL || own->unshared != STEP_NONE ||
              clustered->cached->may_be_mounted,
        .grant = own->grant,
        .storage = own->grant != 0 ? row_of(volume) : NULL,
        .base = cluster->base,
        .retry = clustered->retry,
    };
}

/* The node cannot ask for an attachment until node_info has said what attach needs. */
static bool lacks_node_info(const ClusterVolume *clustered, const Volume *volume, const Need *need)
{
    return !need->up && need->ask.wanted && need->ask.purpose == PURPOSE_USE &&
           spec_has(volume->spec, TRAIT_ATTACHER) && clustered->described != volume->spec;
}

void cluster_volume_update_permit(Cluster *cluster, ClusterVolume *clustered)
{
    const Volume *volume = volume_of(cluster, clustered);
    const CachedRecord *cached = clustered->cached;

    engine_review_member(cluster->engine, clustered->name,
                         clustered->permit == PERMIT_LOST ||
                             (cluster->online && !cluster->is_controller));

    g_auto(Need) need = need_of(cluster, clustered, volume);
    if (!cluster->online || cached->damaged)
        clustered->permit = clustered->permit == PERMIT_LOST && need.up ? PERMIT_LOST : PERMIT_NONE;
    else if (!need.up && (cached->yielding || lacks_node_info(clustered, volume, &need)))
        clustered->permit = PERMIT_NONE;
    else
        clustered->permit = member_permit(cached->record, &need);
    set_member(cluster->giving_up, clustered,
               clustered->permit == PERMIT_LOST && need.ask.obstacle == NULL);
    if (!need.ask.wanted)
        cluster_volume_forget_node_info(clustered);
    engine_set_ahead(cluster->engine, clustered->name, member_is_ahead(cached->record, &need));
    cluster->rebind =
        cluster->rebind || (cluster->is_controller && need.ask.purpose != PURPOSE_USE);
}

bool cluster_volume_adopt_record(const Cluster *cluster, const ClusterVolume *clustered,
                                 bool afresh)
{
    const AttachmentRecord *record = clustered->cached->record;

    return engine_adopt_record(cluster->engine, clustered->name, record,
                               record_find(record, cluster->id, clustered->name), afresh);
}

void cluster_volume_apply_permit(Cluster *cluster, ClusterVolume *clustered)
{
    const Volume *volume = volume_of(cluster, clustered);
    bool idle =
        !volume_is_up(volume) && volume->running == NULL && volume->cluster.unshared == STEP_NONE;
    bool in_driver_call = g_hash_table_contains(cluster->in_driver_call, clustered->name) ||
                          recovery_holds(cluster, volume);
    Permit permit = clustered->permit;

    if (permit == PERMIT_GIVEN && idle && g_hash_table_size(cluster->giving_up) > 0) {
        permit = PERMIT_NONE;
    } else if (permit == PERMIT_GIVEN && idle &&
               !cluster_volume_adopt_record(cluster, clustered, false)) {
        clustered->cached->damaged = true;
        permit = clustered->permit = PERMIT_NONE;
    }

    g_autofree char *wait =
        causes_explain_wait(cluster, clustered, membership_purpose(volume) == PURPOSE_USE);
    engine_set_permit(cluster->engine, clustered->name, permit, in_driver_call, wait);
}

bool cluster_takes_step(Cluster *cluster, Step *step)
{
    ClusterVolume *clustered =
        cluster != NULL ? g_hash_table_lookup(cluster->volumes, step->volume->name) : NULL;

    if (clustered == NULL || step_type(step->kind)->observes || step_type(step->kind)->teardown)
        return false;
    clustered->parked = step;
    return true;
}

/*
 * `berthctl release` is allowed while a reclaim's attachment shows an error. So a new attempt waits
 * until the old error has been cleared in etcd.
 */
static bool shows_error(const Cluster *cluster, const ClusterVolume *clustered)
{
    const NodeAttachment *attachment =
        record_find(clustered->cached->record, cluster->id, clustered->name);

    return attachment != NULL && attachment->purpose != PURPOSE_USE && attachment->error != NULL;
}

bool cluster_volume_release_step(Cluster *cluster, ClusterVolume *clustered)
{
    const Volume *volume = clustered->parked != NULL ? clustered->parked->volume : NULL;
    const char *refusal = NULL;

    if (volume == NULL)
        return true;
    Reclaim reclaim = step_type(clustered->parked->kind)->reclaim;
    if (volume->cluster.permit != PERMIT_GIVEN)
        refusal = volume->cluster.wait != NULL ? volume->cluster.wait : "etcd is away";
    else if (reclaim != RECLAIM_RETAIN && reclaim != volume_reclaim(volume))
        refusal = "it is no longer to be erased";
    else if (reclaim != RECLAIM_RETAIN &&
             halt_is_from_backup(cluster, objects_revision(cluster, KIND_BINDING, volume->name)))
        refusal = "it was to be erased when etcd's backup was taken, and may hold data since; "
                  "`berthctl release` calls that off, and it can then be deleted anew";
    else if (volume->cluster.ahead || shows_error(cluster, clustered))
        return true;
    /* The catalog lacks a change that is being written, and that may call the erase off. */
    if (refusal == NULL && reclaim != RECLAIM_RETAIN && cluster->pending != NULL)
        return true;
    launch_parked(cluster, clustered, refusal);
    return refusal == NULL;
}

AttachmentRecord *cluster_volume_plan(Cluster *cluster, ClusterVolume *clustered)
{
    const Volume *volume = volume_of(cluster, clustered);
    g_auto(Need) need = need_of(cluster, clustered, volume);

    if (lacks_node_info(clustered, volume, &need)) {
        calls_describe_node(clustered->cached, clustered, volume->spec);
        return NULL;
    }
    clustered->retry = false;
    return member_plan(clustered->cached->record, &need);
}

void cluster_retry(Cluster *cluster, const char *volume)
{
    FOR_EACH_VALUE(ClusterVolume, clustered, cluster != NULL ? cluster->volumes : NULL) {
        if (volume == NULL || strcmp(volume, clustered->name) == 0) {
            clustered->retry = true;
            clustered->failure.retry_at = 0;
            cached_record_touch(clustered->cached);
        }
    }
}
