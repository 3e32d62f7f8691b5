/* SPDX-License-Identifier: MIT */
#include "engine/views.h"

#include "base/each.h"
#include "base/text.h"
#include "model/encryption.h"
#include "model/growth.h"
#include "model/snapshot.h"
#include "plan/condition.h"
#include "plan/explain.h"

#include <string.h>

static const char *const mount_states[] = {"unmounted", "uncertain", "mounted"};
static const char *const attach_states[] = {"detached", "uncertain", "attached"};
static const char *const stage_states[] = {"unstaged", "uncertain", "staged"};
const char *const claim_phases[] = {"pending", "bound", "lost", "orphaned"};
static const char *const volume_phases[] = {"available", "bound", "released", "failed"};

bool volume_is_listed(const Volume *volume)
{
    return volume != NULL && volume_current(volume) != NULL &&
           !as_volume(volume->spec != NULL ? volume->spec : volume->active)->temporary;
}

const Volume *listed_volume_of(const World *world, const char *claim)
{
    const Volume *volume = world_volume_of_claim(world, claim);

    return volume_is_listed(volume) ? volume : NULL;
}

bool workload_is_ready(const Workload *workload)
{
    if (workload->unsteady > 0 || workload->spec == NULL)
        return false;
    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        if (mount->volume->needs_verify == VERIFY_AFTER_RESTART)
            return false;
    }
    return true;
}

/* Takes over `text`. */
static void put_own_text(json_t *view, const char *key, char *text)
{
    put_text(view, key, text);
    g_free(text);
}

static void put_size(json_t *view, const char *key, uint64_t size)
{
    put_json(view, key, size != 0 ? json_integer((json_int_t)size) : NULL);
}

static void put_retry(json_t *view, const Failure *failure)
{
    bool waits = failure != NULL && failure->message != NULL && failure->retry_at != 0;

    put_json(view, "retry_in_ms",
             waits ? json_integer(MAX(failure->retry_at - g_get_monotonic_time(), 0) / 1000)
                   : NULL);
}

static const MountSpec *declaration_of(const Mount *mount)
{
    FOR_EACH(const MountSpec, spec,
             mount->want != NULL ? as_workload(mount->workload->spec)->mounts : NULL) {
        if (strcmp(spec->name, mount->name) == 0)
            return spec;
    }
    return NULL;
}

static json_t *view_mount(const World *world, const Mount *mount)
{
    const Spec *volume = volume_current(mount->volume);
    const MountSpec *declared = declaration_of(mount);
    const MountTarget *target =
        mount->state != STATE_NONE || mount->want == NULL ? mount->have : mount->want;
    bool unchecked =
        mount->state == STATE_DONE && mount->volume->needs_verify == VERIFY_AFTER_RESTART;
    json_t *view = json_object();

    put_text(view, "name", mount->name);
    put_text(view, "volume", volume_is_listed(mount->volume) ? volume->name : NULL);
    put_text(view, "claim", declared != NULL ? declared->claim : NULL);
    put_text(view, "snapshot", declared != NULL ? declared->snapshot : NULL);
    put_text(view, "path", target->path);
    put_flag(view, "read_only",
             target->read_only || mount->volume->staged.read_only ||
                 (volume != NULL && spec_is_read_only(volume)));
    put_text(view, "sub_path", target->sub_path);
    put_text(view, "idmap", target->idmap);
    put_text(view, "state", mount_states[unchecked ? STATE_UNCERTAIN : mount->state]);
    put_flag(view, "wanted", mount->want != NULL);
    put_own_text(view, "error", explain_mount(world, mount));
    put_retry(view, mount->failure.message != NULL || mount->state == STATE_DONE
                        ? &mount->failure
                        : volume_failure(mount->volume));
    return view;
}

static void add_group(json_t *groups, json_int_t group)
{
    FOR_EACH_JSON(known, groups) {
        if (json_integer_value(known) == group)
            return;
    }
    push_json(groups, json_integer(group));
}

bool workload_is_stopped(const Workload *workload)
{
    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        if (mount->queued.data != NULL && !mount_is_stopped(mount))
            return false;
    }
    return workload->spec != NULL && workload->unsteady > 0;
}

static const char *workload_state(const Workload *workload)
{
    if (workload->spec == NULL)
        return "removing";
    if (workload_is_stopped(workload))
        return "stopped";
    return workload_is_ready(workload) ? "ready" : "pending";
}

json_t *view_workload(const World *world, const Workload *workload)
{
    const json_t *own = workload->spec != NULL ? as_workload(workload->spec)->groups : NULL;
    json_t *view = json_object();
    json_t *mounts = json_array();
    json_t *groups = json_array();

    FOR_EACH_JSON(group, own)
        add_group(groups, json_integer_value(group));
    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        const Spec *volume = mount->volume->spec;

        push_json(mounts, view_mount(world, mount));
        if (mount->state == STATE_DONE && volume != NULL && volume->gid != ID_UNSET)
            add_group(groups, volume->gid);
    }
    put_text(view, "name", workload->name);
    put_text(view, "owner", owner_names[workload->owner]);
    put_text(view, "node", workload->owner == OWNER_CLUSTER ? world_node_name(world) : NULL);
    put_text(view, "state", workload_state(workload));
    put_json(view, "groups", groups);
    put_json(view, "holds",
             workload->spec != NULL && workload->spec->origin == ORIGIN_HOLDER
                 ? json_integer(as_workload(workload->spec)->holds)
                 : NULL);
    put_json(view, "mounts", mounts);
    return view;
}

/* A volume with nothing to attach counts as attached while it is staged. */
static StepState attach_state(const Volume *volume)
{
    if (!spec_has(volume_current(volume), TRAIT_ATTACHER))
        return volume->layers[LAYER_STAGE];
    if (volume->layers[LAYER_OPEN] != STATE_NONE)
        return volume->layers[LAYER_OPEN];
    /* An attach that gave no results, with no device to show for it, has attached nothing. */
    return json_object_size(volume->facts[LAYER_ATTACH]) > 0 ||
                   volume->layers[LAYER_ATTACH] != STATE_DONE
               ? volume->layers[LAYER_ATTACH]
               : STATE_NONE;
}

static json_t *view_holders(const Volume *volume)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    json_t *holders = json_array();
    const char *previous = NULL;

    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        if (mount->state != STATE_NONE)
            g_ptr_array_add(names, mount->workload->name);
    }
    g_ptr_array_sort(names, text_order);
    FOR_EACH(const char, name, names) {
        if (name != previous)
            push_json(holders, json_string(name));
        previous = name;
    }
    return holders;
}

static json_t *view_usage(const Usage *usage)
{
    if (!usage->known)
        return NULL;

    json_t *view = json_object();
    put_number(view, "capacity", usage->capacity);
    put_number(view, "used", usage->used);
    put_number(view, "available", usage->available);
    put_number(view, "inodes", usage->inodes);
    put_number(view, "inodes_used", usage->inodes_used);
    return view;
}

static void put_sizes(json_t *view, const Volume *volume)
{
    put_size(view, "actual_size", volume != NULL ? volume_actual_size(volume) : 0);
    put_size(view, "storage_size",
             volume != NULL && volume->storage != NULL ? volume->storage->size : 0);
    put_json(view, "size_enforced",
             volume != NULL ? json_boolean(spec_has(volume_current(volume), TRAIT_ENFORCES_SIZE))
                            : NULL);
}

/* Berth's own keys are left out, as other fields have what matters of them; but for the WWID. */
static json_t *view_facts(const Volume *volume)
{
    json_t *view = json_object();
    const char *key = NULL;
    json_t *value = NULL;

    for (Layer layer = 0; volume != NULL && layer < LAYER_COUNT; layer++) {
        json_object_foreach(volume->facts[layer], key, value) {
            if (!g_str_has_prefix(key, "berth.") || g_str_equal(key, "berth.identity"))
                put_json(view, key, json_incref(value));
        }
    }
    return view;
}

/* `volume` is NULL for a claim that has none. */
static void put_condition(json_t *view, const Volume *volume)
{
    put_text(view, "health", health_name(volume != NULL ? volume_health(volume) : HEALTH_UNKNOWN));
    put_json(view, "facts", view_facts(volume));
    put_text(view, "health_message", volume != NULL ? volume->health_message : NULL);
    put_json(view, "usage", volume != NULL ? view_usage(&volume->usage) : NULL);
}

/* What volumes and classes have in common. */
static json_t *view_storage_spec(const Spec *spec)
{
    json_t *view = json_object();

    put_text(view, "name", spec->name);
    put_text(view, "owner", owner_names[spec->owner]);
    put_text(view, "type", spec->type);
    put_text(view, "driver", spec->served_by);
    put_json(view, "params", spec->params != NULL ? spec_params(spec) : json_object());
    put_text(view, "fs", spec_uses_core_mounter(spec) ? filesystem_names[spec->fs] : NULL);
    put_json(view, "mount_options", strv_to_json((const char *const *)spec->mount_options));
    put_flag(view, "encrypted", spec->encryption != NULL);
    put_text(view, "key_file", key_file_of(spec));
    put_text(view, "selinux_context", spec->selinux_context);
    put_text(view, "reclaim", reclaim_names[spec->reclaim]);
    return view;
}

json_t *view_volume(const Volume *volume)
{
    const Spec *spec = volume->spec != NULL ? volume->spec : volume->active;
    json_t *view = view_storage_spec(spec);

    put_text(view, "class", spec->class_name);
    put_text(view, "access", access_names[spec->access]);
    put_text(view, "mode", mode_names[spec->mode]);
    put_flag(view, "read_only", spec_is_read_only(spec));
    put_flag(view, "protect", spec->protect);
    put_flag(view, "stopped", volume->stopped);
    put_size(view, "size", MAX(volume->size, spec->size));
    put_sizes(view, volume);
    put_text(view, "phase", volume_phases[volume_phase(volume)]);
    put_text(view, "claim", volume->binding != NULL ? as_binding(volume->binding)->claim : NULL);
    put_text(view, "attach", attach_states[attach_state(volume)]);
    put_text(view, "stage", stage_states[volume->layers[LAYER_STAGE]]);
    put_flag(view, "in_use", volume_is_wanted(volume) || volume_is_up(volume));
    put_json(view, "holders", view_holders(volume));
    put_text(view, "device", get_text(volume->facts[LAYER_OPEN], "berth.device"));
    put_text(view, "unlocked_device", get_text(volume->facts[LAYER_UNLOCK], KEY_UNLOCKED));
    put_condition(view, volume);
    put_text(view, "step", volume->running != NULL ? step_type(volume->running->kind)->name : NULL);
    put_json(view, "progress", NULL);
    put_own_text(view, "pending_change", explain_pending_change(volume));
    put_own_text(view, "error", explain_volume(volume));
    put_retry(view, volume_failure(volume));
    return view;
}

/* A clone that names no class has its source's. */
static const char *class_of(const Spec *claim, const Volume *volume)
{
    if (claim->class_name == NULL && as_claim(claim)->from != NULL && volume != NULL)
        return volume_current(volume)->class_name;
    return claim_class(claim);
}

static json_t *view_amount(Amount amount)
{
    return amount.percent != 0 ? json_sprintf("%u%%", (unsigned)amount.percent)
                               : json_integer((json_int_t)amount.bytes);
}

static json_t *view_growth(const Growth *growth)
{
    if (growth == NULL)
        return NULL;
    return json_pack("{so so sI}", "above", view_amount(growth->above), "by",
                     view_amount(growth->by), "up_to", (json_int_t)growth->up_to);
}

json_t *view_claim(const World *world, const Spec *claim)
{
    const Spec *binding = catalog_binding_of(world->catalog, claim->name);
    const Volume *volume = listed_volume_of(world, claim->name);
    json_t *view = json_object();

    put_text(view, "name", claim->name);
    put_text(view, "owner", owner_names[claim->owner]);
    put_text(view, "engine", desired_engine_of(world, claim));
    put_text(view, "phase", claim_phases[claim_phase(world, claim)]);
    put_text(view, "volume", binding != NULL ? binding->name : NULL);
    put_text(view, "class", class_of(claim, volume));
    put_text(view, "access", access_names[claim->access]);
    put_text(view, "mode", mode_names[claim->mode]);
    put_flag(view, "protect", claim->protect);
    put_flag(view, "encrypted",
             key_file_of(volume != NULL ? volume_current(volume) : claim) != NULL);
    put_flag(view, "stopped", volume != NULL && volume->stopped);
    put_text(view, "at", claim->at);
    put_text(view, "from", as_claim(claim)->from);
    put_text(view, "fs",
             volume != NULL && spec_uses_core_mounter(volume_current(volume))
                 ? filesystem_names[volume_current(volume)->fs]
                 : NULL);
    put_json(view, "params", claim->params != NULL ? spec_params(claim) : json_object());
    put_json(view, "labels",
             as_claim(claim)->labels != NULL ? json_incref(as_claim(claim)->labels)
                                             : json_object());
    /* A cluster's claim is resized through its volume. */
    bool follows =
        volume != NULL && (claim->size == 0 ||
                           (spec_is_shared(claim) && spec_is_provisioned(volume_current(volume))));
    put_size(view, "size", follows ? volume->size : claim->size);
    put_json(view, "grow", view_growth(claim->grow));
    put_sizes(view, volume);
    put_json(view, "holders", volume != NULL ? view_holders(volume) : json_array());
    put_condition(view, volume);
    put_own_text(view, "pending_change", explain_move(world, claim));
    put_own_text(view, "error", explain_claim(world, claim));
    return view;
}

json_t *view_snapshot(const World *world, const Spec *snapshot)
{
    const SnapshotSpec *own = as_snapshot(snapshot);
    const Volume *stand_in = world_find_volume(world, snapshot->name);
    const Failure *failure = stand_in != NULL ? volume_failure(stand_in) : NULL;
    g_autoptr(GDateTime) created =
        g_date_time_new_from_unix_utc((gint64)(own->created / G_USEC_PER_SEC));
    bool taken = own->state == SNAPSHOT_READY || own->state == SNAPSHOT_DELETING;
    json_t *view = json_object();

    put_text(view, "name", snapshot->name);
    put_text(view, "source", own->source);
    put_text(view, "volume", own->volume);
    put_text(view, "owner", snapshot_owner_names[own->owner]);
    put_text(view, "state", snapshot_state_names[own->state]);
    put_own_text(view, "created",
                 created != NULL ? g_date_time_format(created, "%Y-%m-%dT%H:%M:%SZ") : NULL);
    put_size(view, "size", snapshot->size);
    put_flag(view, "encrypted", own->taken_of->encryption != NULL);
    put_json(view, "used", taken ? json_integer((json_int_t)own->used) : NULL);
    put_text(view, "consistency", taken ? consistency_names[own->consistency] : NULL);
    put_text(view, "error", failure != NULL ? failure->message : NULL);
    return view;
}

json_t *view_class(const Spec *class)
{
    json_t *view = view_storage_spec(class);

    put_size(view, "size", class->size);
    put_json(view, "claim_params",
             as_class(class)->claim_params != NULL ? json_incref(as_class(class)->claim_params)
                                                   : json_object());
    put_size(view, "max_size", as_class(class)->max_size);
    put_size(view, "max_total", as_class(class)->max_total);
    put_json(view, "grow", view_growth(class->grow));
    put_flag(view, "built_in", class->origin == ORIGIN_BUILT_IN);
    return view;
}

json_t *view_attachment(const World *world, const Volume *volume)
{
    if (!spec_has(volume_current(volume), TRAIT_ATTACHER) || attach_state(volume) == STATE_NONE)
        return NULL;

    json_t *view = json_object();
    put_text(view, "volume", volume->name);
    put_text(view, "node", world_node_name(world));
    put_text(view, "state", attach_states[attach_state(volume)]);
    put_flag(view, "in_use", volume_is_wanted(volume) || volume->layers[LAYER_OPEN] != STATE_NONE);
    return view;
}
