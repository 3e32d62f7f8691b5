/* SPDX-License-Identifier: MIT */
/*
 * `move` copies a claim to a new volume of another class. That volume is temporary until one commit
 * binds it, so before then a crash or a failure only has it deleted.
 */
#include "model/claim-params.h"
#include "model/encryption.h"
#include "model/feasible.h"
#include "model/limits.h"
#include "model/snapshot.h"
#include "plan/binder.h"
#include "plan/desired.h"
#include "plan/procedures/common.h"

static const Spec *claim_of(const World *world, const Procedure *procedure)
{
    return catalog_find(world->catalog, KIND_CLAIM, procedure->request.names[0]);
}

static bool lock_claim(World *world, Procedure *procedure)
{
    if (!procedure_lock_named(world, procedure, procedure->request.names))
        return false;
    procedure->source = procedure_locked(procedure, 0);
    return claim_of(world, procedure) != NULL ||
           procedure_fail(procedure, REASON_INVALID,
                          "it is a volume, and only a claim can move; `berthctl create claim NAME "
                          "--from %s` copies it",
                          procedure->request.names[0]);
}

/* The class to move to; NULL if the procedure has failed. */
static const Spec *find_class(const World *world, Procedure *procedure)
{
    const Spec *claim = claim_of(world, procedure);
    const char *asked = procedure->request.class_name;
    const Spec *old = procedure->source->spec;
    bool may_stay = encryption_awaits_move(world->catalog, claim, old);
    const char *own = claim->class_name == NULL && may_stay ? old->class_name : claim->class_name;
    const char *name = asked != NULL ? asked : own;
    const Spec *class = catalog_find(world->catalog, KIND_CLASS, name);
    bool in_files = claim->owner == OWNER_CONFIG && claim->origin != ORIGIN_ORPHANED;
    bool inherits = claim->class_name == NULL && as_claim(claim)->from != NULL;
    const char *declared = inherits ? old->class_name : claim_class(claim);
    g_autofree char *why = class != NULL
                               ? why_cannot_provision(claim, class)
                               : catalog_hint(world->catalog, KIND_CLASS, name != NULL ? name : "");

    if (in_files && as_claim(claim)->volume != NULL)
        procedure_fail(procedure, REASON_INVALID,
                       "the config files tie it to its volume; replace its volume = with a class "
                       "there, and reload");
    else if (name == NULL || (g_strcmp0(name, old->class_name) == 0 && !may_stay))
        procedure_fail(procedure, REASON_INVALID, "it has that class already; %s",
                       in_files ? "change its class in the config files, and reload"
                                : "name another with --class");
    else if (class == NULL)
        procedure_fail(procedure, REASON_NOT_FOUND, "there is no class \"%s\"%s", name, why);
    else if (in_files && g_strcmp0(name, declared) != 0)
        procedure_fail(
            procedure, REASON_INVALID,
            "the config files give it class \"%s\"; write class = \"%s\" there, and reload",
            declared, name);
    else if (spec_is_shared(class))
        procedure_fail(procedure, REASON_UNSUPPORTED, "class \"%s\" is the cluster's", name);
    else if (why != NULL)
        procedure_fail(procedure, REASON_UNSUPPORTED, "%s", why);
    return procedure->status.error == NULL ? class : NULL;
}

static bool draft_target(World *world, Procedure *procedure)
{
    const Spec *claim = claim_of(world, procedure);
    const Spec *class = find_class(world, procedure);
    Volume *source = procedure->source;

    if (class == NULL || !procedure_check_lasting(procedure, source))
        return false;
    if (spec_has(class, TRAIT_EPHEMERAL))
        return procedure_fail(procedure, REASON_UNSUPPORTED,
                              "class \"%s\" keeps data only while it is mounted", class->name);
    if (source->spec->encryption != NULL && key_file_wanted(claim, class) == NULL &&
        !procedure->request.may_decrypt)
        return procedure_fail(procedure, REASON_DENIED,
                              "it is encrypted, and in class \"%s\" its data would be in the "
                              "clear; confirm that with --yes",
                              class->name);
    if (source->held > 0)
        return procedure_fail(procedure, REASON_IN_USE,
                              "it is mounted; run `berthctl stop %s` first", claim->name);

    g_autoptr(Change) change = change_new(world->catalog);
    g_autoptr(Binder) binder =
        binder_new(change, world_node_name(world), world->volumes, world->random);
    g_autoptr(Spec) draft = binder_draft_move(binder, claim, class);
    uint64_t size =
        MAX(source->size, spec_has(source->spec, TRAIT_ATTACHER) ? volume_actual_size(source) : 0);
    draft->size = size != 0 ? size_for_copy(source->spec, size, draft) : draft->size;

    g_autofree char *cycle = why_cannot_mount(world->catalog, claim, draft);
    if (cycle != NULL)
        return procedure_fail(procedure, REASON_INVALID, "its new volume %s", cycle);
    g_autofree char *excess = why_over_limit(
        class, draft->size, size_add(class_total(world->catalog, class), draft->size));
    if (excess != NULL)
        return procedure_fail(procedure, REASON_NO_SPACE, "%s", excess);
    procedure->target = desired_add_temporary(world, draft);
    procedure_lock(world, procedure, procedure->target);
    procedure_need(world, source, NEED_STAGED);
    return true;
}

static bool copy(World *world, Procedure *procedure)
{
    return procedure_run(world, procedure, procedure->target, STEP_COPY);
}

static void put_edits(Change *change, const Procedure *procedure, const Spec *claim,
                      const Spec *class)
{
    const Volume *old = procedure->source;
    g_autoptr(Spec) volume = spec_copy(procedure->target->spec);
    g_autoptr(Spec) binding = spec_copy(old->binding);
    g_autoptr(Spec) moved = spec_copy(claim);

    volume->as.volume.temporary = false;
    volume->access = binder_access(claim, class);
    volume->reclaim = class->reclaim;
    params_follow_modifiable(volume, class, claim);
    change_put(change, volume);
    params_change_claim(change, old->spec, claim, NULL);
    change_mark_released(change, old->binding, old->spec, RECLAIM_RETAIN);
    g_free(binding->name);
    binding->name = g_strdup(volume->name);
    change_put(change, binding);
    snapshots_move(change, old->name, volume->name);
    if (claim->owner == OWNER_CONFIG && claim->origin != ORIGIN_ORPHANED)
        return;
    g_free(moved->class_name);
    moved->class_name = g_strdup(class->name);
    g_clear_pointer(&moved->as.claim.volume, g_free);
    change_put(change, moved);
}

/* A `resize` during the copy was held only to the limits of the old class. */
static bool still_fits(const World *world, Procedure *procedure, const Spec *claim,
                       const Spec *class)
{
    uint64_t drafted = procedure->target->spec->size;
    g_autofree char *excess =
        claim->size > drafted
            ? why_over_limit(class, claim->size,
                             size_add(class_total(world->catalog, class), claim->size - drafted))
            : NULL;

    return excess == NULL ||
           procedure_fail(procedure, REASON_NO_SPACE, "it has grown meanwhile, and %s", excess);
}

static void warn_of_snapshots(const World *world, Procedure *procedure)
{
    static const char own[] =
        "its snapshots stay in the old pool, so keep that for as long as you need them";

    if (catalog_lookup(world->catalog, INDEX_SNAPSHOTS, procedure->source->name) == NULL)
        return;

    g_autofree char *earlier = procedure->status.warning;
    procedure->status.warning =
        earlier != NULL ? g_strjoin("; ", earlier, own, NULL) : g_strdup(own);
}

static bool switch_over(World *world, Procedure *procedure)
{
    g_autoptr(Spec) claim = spec_ref(claim_of(world, procedure));
    const Spec *class = find_class(world, procedure);
    Volume *target = procedure->target;
    const char *alias = as_volume(target->spec)->alias;
    g_autoptr(Change) change = change_new(world->catalog);

    if (class == NULL || strcmp(class->name, target->spec->class_name) != 0)
        return procedure_fail(procedure, REASON_OTHER, "its class was changed meanwhile");
    if (!still_fits(world, procedure, claim, class))
        return false;
    if (alias != NULL && spec_has(target->spec, TRAIT_ALIAS)) {
        volume_edit_storage(world, target)->alias_due = true;
    } else {
        procedure->status.warning =
            g_strdup_printf("a reinstalled machine will not find volume \"%s\" by the claim's "
                            "name; note its params from `berthctl describe volume %s`",
                            target->name, target->name);
    }
    warn_of_snapshots(world, procedure);
    desired_set_stopped(world, target, procedure->source->stopped);
    put_edits(change, procedure, claim, class);
    desired_adopt_unsaved(world, change);
    world_emit(world, KIND_CLAIM, claim->name, "moved", false,
               "moved to volume \"%s\"; volume \"%s\" is released, with its data", target->name,
               procedure->source->name);
    g_ptr_array_add(procedure->status.made, g_strdup(target->name));
    g_ptr_array_add(procedure->status.made, g_strdup(procedure->source->name));
    return true;
}

static const Phase move_phases[] = {lock_claim, draft_target, phase_check_empty,
                                    copy,       switch_over,  NULL};
const ProcedureType move_procedure = {.verb = "move", .phases = move_phases, .lengthy = true};

static bool set_alias(World *world, Procedure *procedure)
{
    return procedure_run(world, procedure, procedure->target, STEP_ALIAS);
}

static const Phase alias_chore_phases[] = {set_alias, NULL};
const ProcedureType alias_chore = {.verb = "make it the one that a reinstalled machine adopts",
                                   .phases = alias_chore_phases};
