/* SPDX-License-Identifier: MIT */
#include "cluster/state.h"

#include "daemon/engine.h"
#include "model/each.h"
#include "model/schema.h"
#include "plan/condition.h"
#include "plan/explain.h"

#include <berth/driver.h>
#include <string.h>

static const Spec *spec_at_work(const Volume *volume)
{
    return volume->running != NULL && volume->running->spec != NULL ? volume->running->spec
                                                                    : volume_current(volume);
}

/* The record is the device's where the driver can name it, so that two names are no way round. */
static char *key_of(const Volume *volume)
{
    const Spec *spec = volume != NULL ? spec_at_work(volume) : NULL;

    if (spec == NULL || !spec_is_shared(spec))
        return NULL;
    if (spec->origin == ORIGIN_PROVISIONING)
        return g_strconcat("new/", volume->name, NULL);
    return spec_has(spec, TRAIT_UNIQUE) ? g_strconcat("storage/", spec->storage, NULL)
                                        : g_strconcat("volume/", volume->name, NULL);
}

static Volume *volume_of(const Cluster *cluster, const Link *link)
{
    return world_find_volume(cluster->daemon->world, link->name);
}

static void launch_parked(const Cluster *cluster, Link *link, const char *refusal)
{
    g_autoptr(GError) error = NULL;

    if (refusal != NULL)
        error_set(&error, REASON_OTHER, "%s", refusal);
    engine_launch(cluster->daemon, g_steal_pointer(&link->parked), error);
}

static void forget_description(Link *link)
{
    spec_replace(&link->described, NULL);
    replace_json(&link->spec, NULL);
    replace_json(&link->info, NULL);
}

void link_free(Cluster *cluster, Link *link)
{
    if (link->parked != NULL)
        launch_parked(cluster, link, "this node has left the cluster");

    Volume *volume = volume_of(cluster, link);
    if (volume != NULL)
        membership_clear(&volume->cluster);
    if (g_hash_table_remove(cluster->giving_up, link))
        desks_touch(cluster, cluster->id);
    desk_touch(link->desk);
    g_ptr_array_remove(link->desk->links, link);
    g_hash_table_remove(cluster->links, link->name);
    forget_description(link);
    failure_clear(&link->failure);
    g_free(link->name);
    g_free(link);
}

static void follow_volume(Cluster *cluster, const char *name)
{
    g_autofree char *key = key_of(world_find_volume(cluster->daemon->world, name));
    Link *link = g_hash_table_lookup(cluster->links, name);

    if (link != NULL && g_strcmp0(link->desk->key, key) != 0)
        link_free(cluster, g_steal_pointer(&link));
    if (key == NULL)
        return;
    if (link == NULL) {
        link = g_new(Link, 1);
        *link = (Link){.name = g_strdup(name), .desk = desk_for(cluster, key)};
        g_ptr_array_add(link->desk->links, link);
        g_hash_table_insert(cluster->links, link->name, link);
    }
    desk_touch(link->desk);
    FOR_EACH_VALUE(Desk, desk, g_hash_table_lookup(cluster->by_volume, name))
        desk_touch(desk);
}

void links_follow_world(Cluster *cluster)
{
    g_autoptr(GHashTable) names = world_take_touched(cluster->daemon->world, TOUCHED_VOLUMES);

    FOR_EACH_VALUE(const char, name, names)
        follow_volume(cluster, name);
}

static Purpose purpose_of(const Volume *volume)
{
    if (volume_is_provisioning(volume))
        return PURPOSE_PROVISION;
    return volume_reclaim(volume) != RECLAIM_RETAIN ? PURPOSE_RECLAIM : PURPOSE_USE;
}

static json_t *row_of(const Volume *volume)
{
    if (spec_at_work(volume)->origin != ORIGIN_PROVISIONING)
        return storage_to_json(volume->storage);
    return volume->provision != STATE_NONE ? json_pack("{sb}", "provisioning", true) : NULL;
}

static void need_clear(Need *need)
{
    json_decref(need->storage);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Need, need_clear)

/* What keeps the volume from going down, if anything has. */
static char *obstacle_of(const Link *link, const Volume *volume)
{
    FOR_EACH_LINK(const Slot, slot, &volume->unsettled) {
        if (slot->failure.message != NULL)
            return slot->failure.message;
    }
    if (volume_failure(volume) != NULL)
        return volume_failure(volume)->message;
    return link->desk->doubted ? RECOVERY_OBSTACLE : NULL;
}

/* The controller provisions and reclaims, from a seat like any other. */
static Need need_of(const Cluster *cluster, const Link *link, const Volume *volume)
{
    const Spec *spec = spec_at_work(volume);
    Purpose purpose = purpose_of(volume);
    bool uses = purpose == PURPOSE_USE;
    bool exclusive = !uses || spec->access <= ACCESS_ONE_WORKLOAD;
    const Membership *own = &volume->cluster;

    return (Need){
        .ask.node = cluster->name,
        .ask.id = cluster->id,
        .ask.volume = link->name,
        .ask.purpose = purpose,
        .ask.exclusive = exclusive,
        .ask.fences =
            uses && exclusive && spec_has(spec, TRAIT_ATTACHER) && !spec_is_read_only(spec),
        .ask.own_calls = !get_flag(cluster->config->params, "controller_attach"),
        .ask.spec = uses ? link->spec : NULL,
        .ask.info = uses ? link->info : NULL,
        .ask.wanted = !volume->drained && (uses ? volume_is_wanted(volume) : cluster->controls),
        .ask.obstacle = obstacle_of(link, volume),
        .ask.error = volume->running == NULL ? volume->failures[TRACK_LIFE].message : NULL,
        .up = volume_is_up(volume) || volume->running != NULL || own->unshared != STEP_NONE ||
              link->desk->doubted,
        .grant = own->grant,
        .storage = own->grant != 0 ? row_of(volume) : NULL,
        .retry = link->retry,
    };
}

/* Until the driver has said what attach needs, the node cannot ask for a seat. */
static bool lacks_description(const Link *link, const Volume *volume, const Need *need)
{
    return !need->up && need->ask.wanted && need->ask.purpose == PURPOSE_USE &&
           spec_has(volume->spec, TRAIT_ATTACHER) && link->described != volume->spec;
}

/* The result of a step is dropped once etcd has it, or once it is no longer this node's to tell. */
static void review_results(Cluster *cluster, const Link *link, Volume *volume)
{
    Membership *own = &volume->cluster;
    Purpose made = own->unshared == STEP_PROVISION ? PURPOSE_PROVISION : PURPOSE_RECLAIM;

    if (own->unshared != STEP_NONE && (purpose_of(volume) != made || link->permit == PERMIT_LOST ||
                                       (cluster->online && !cluster->controls)))
        own->unshared = STEP_NONE;
    if (volume->provision != STATE_NONE && volume->running == NULL &&
        !volume_is_provisioning(volume)) {
        volume->provision = STATE_NONE;
        world_mark_unsaved(cluster->daemon->world, TABLE_STATE, volume->name);
    }
    if (own->grant == 0 && volume_is_up(volume))
        own->grant = get_number(volume->facts[LEVEL_ATTACH], BERTH_KEY_GRANT);
}

void link_judge(Cluster *cluster, Link *link)
{
    Volume *volume = volume_of(cluster, link);
    const Desk *desk = link->desk;

    review_results(cluster, link, volume);

    g_auto(Need) need = need_of(cluster, link, volume);
    if (!cluster->online || desk->damaged)
        link->permit = link->permit == PERMIT_LOST && need.up ? PERMIT_LOST : PERMIT_NONE;
    else if (!need.up && (desk->yielding || lacks_description(link, volume, &need)))
        link->permit = PERMIT_NONE;
    else
        link->permit = member_permit(desk->record, &need);
    if (link->permit == PERMIT_LOST && need.ask.obstacle == NULL)
        g_hash_table_add(cluster->giving_up, link);
    else
        g_hash_table_remove(cluster->giving_up, link);
    if (!need.ask.wanted) {
        forget_description(link);
        failure_clear(&link->failure);
    }
    volume->cluster.ahead = member_is_ahead(desk->record, &need);
    cluster->rebind = cluster->rebind || (cluster->controls && need.ask.purpose != PURPOSE_USE);
}

bool link_take_up(const Cluster *cluster, const Link *link)
{
    Volume *volume = volume_of(cluster, link);
    World *world = cluster->daemon->world;
    const Attachment *record = link->desk->record;
    const Seat *seat = attachment_find(record, cluster->id, link->name);
    Membership *own = &volume->cluster;

    if (own->grant != seat->grant && volume->storage != NULL) {
        world_forget(world, volume->storage);
        world_mark_unsaved(world, TABLE_STORAGE, volume->storage->key);
        if (record->storage != NULL && !storage_from_json(volume->storage, record->storage, NULL))
            return false;
    }
    if (own->grant != seat->grant && volume_is_provisioning(volume))
        volume->provision =
            get_flag(record->storage, "provisioning") ? STATE_UNCERTAIN : STATE_NONE;
    own->grant = seat->grant;
    replace_json(&own->facts, json_object());
    put_all(own->facts, seat->facts);
    put_number(own->facts, BERTH_KEY_GRANT, seat->grant);
    put_flag(own->facts, KEY_FENCES, seat->fences);
    return true;
}

/* An order to erase must not lie in wait. */
static void review_errand(Volume *volume)
{
    if (volume->errand != ERRAND_FORMAT || volume->cluster.wait == NULL)
        return;
    volume->errand = ERRAND_NONE;
    seat_set_text(&volume->errand_error, volume->cluster.wait);
}

void link_enforce(Cluster *cluster, Link *link)
{
    World *world = cluster->daemon->world;
    Volume *volume = volume_of(cluster, link);
    Membership *own = &volume->cluster;
    bool idle = !volume_is_up(volume) && volume->running == NULL && own->unshared == STEP_NONE;
    bool lent = g_hash_table_contains(cluster->lent, link->name) || recovery_holds(cluster, volume);
    Permit permit = link->permit;

    if (permit == PERMIT_GIVEN && idle && g_hash_table_size(cluster->giving_up) > 0) {
        permit = PERMIT_NONE;
    } else if (permit == PERMIT_GIVEN && idle && !link_take_up(cluster, link)) {
        link->desk->damaged = true;
        permit = link->permit = PERMIT_NONE;
    }

    g_autofree char *wait = causes_explain_wait(cluster, link, purpose_of(volume) == PURPOSE_USE);
    if (permit == own->permit && lent == own->lent && g_strcmp0(wait, own->wait) == 0 &&
        (wait == NULL || volume->errand != ERRAND_FORMAT))
        return;
    if (permit == PERMIT_LOST && own->permit != PERMIT_LOST)
        world_emit(world, KIND_VOLUME, volume->name, "lost", true, "%s", wait);
    if (permit != own->permit)
        volume_retry(world, volume);
    own->permit = permit;
    own->lent = lent;
    seat_set_text(&own->wait, wait);
    review_errand(volume);
    volume_wake_slots(world, volume);
    volume_changed(world, volume);
}

bool cluster_takes_step(Daemon *daemon, Step *step)
{
    Link *link = daemon->cluster != NULL
                     ? g_hash_table_lookup(daemon->cluster->links, step->volume->name)
                     : NULL;

    if (link == NULL || !step_is_journalled(step->kind) ||
        (step->kind >= STEP_UNPUBLISH && step->kind <= STEP_DETACH))
        return false;
    link->parked = step;
    return true;
}

/* While a seat to erase shows no error, `berthctl release` is refused; so the error goes first. */
static bool shows_error(const Cluster *cluster, const Link *link)
{
    const Seat *seat = attachment_find(link->desk->record, cluster->id, link->name);

    return seat != NULL && seat->purpose != PURPOSE_USE && seat->error != NULL;
}

bool link_release_step(Cluster *cluster, Link *link)
{
    const Volume *volume = link->parked != NULL ? link->parked->volume : NULL;
    const char *refusal = NULL;

    if (volume == NULL)
        return true;
    if (volume->cluster.permit != PERMIT_GIVEN)
        refusal = volume->cluster.wait != NULL ? volume->cluster.wait : "etcd is away";
    else if (link->parked->kind >= STEP_RECYCLE &&
             volume_reclaim(volume) !=
                 (link->parked->kind == STEP_DELETE ? RECLAIM_DELETE : RECLAIM_RECYCLE))
        refusal = "it is no longer to be erased";
    else if (volume->cluster.ahead || shows_error(cluster, link))
        return true;
    launch_parked(cluster, link, refusal);
    return refusal == NULL;
}

Attachment *link_plan(Cluster *cluster, Link *link)
{
    const Volume *volume = volume_of(cluster, link);
    g_auto(Need) need = need_of(cluster, link, volume);

    if (lacks_description(link, volume, &need)) {
        calls_describe_node(link->desk, link, volume->spec);
        return NULL;
    }
    link->retry = false;
    return member_plan(link->desk->record, &need);
}

void cluster_retry(Daemon *daemon, const char *volume)
{
    FOR_EACH_VALUE(Link, link, daemon->cluster != NULL ? daemon->cluster->links : NULL) {
        if (volume == NULL || strcmp(volume, link->name) == 0) {
            link->retry = true;
            link->failure.retry_at = 0;
            desk_touch(link->desk);
        }
    }
}
