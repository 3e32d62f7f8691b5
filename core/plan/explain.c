/* SPDX-License-Identifier: MIT */
#include "plan/explain.h"

#include "model/encryption.h"

#include "model/snapshot.h"
#include "plan/world.h"

static const Volume *declared_volume_of(const World *world, const Spec *claim)
{
    const Volume *volume = world_volume_of_claim(world, claim->name);

    return volume != NULL && volume->spec != NULL ? volume : NULL;
}

ClaimPhase claim_phase(const World *world, const Spec *claim)
{
    const Volume *volume = declared_volume_of(world, claim);

    if (claim->origin == ORIGIN_ORPHANED)
        return CLAIM_ORPHANED;
    if (catalog_binding_of(world->catalog, claim->name) == NULL)
        return CLAIM_PENDING;
    if (volume == NULL || volume->missing)
        return CLAIM_LOST;
    return volume_is_provisioning(volume) || as_volume(volume->spec)->from != NULL ? CLAIM_PENDING
                                                                                   : CLAIM_BOUND;
}

VolumePhase volume_phase(const Volume *volume)
{
    if (volume->binding == NULL)
        return VOLUME_AVAILABLE;
    if (as_binding(volume->binding)->claim != NULL)
        return VOLUME_BOUND;
    return volume_reclaim_refusal(volume) != NULL ||
                   volume->failures[BACK_OFF_LIFECYCLE].message != NULL
               ? VOLUME_FAILED
               : VOLUME_RELEASED;
}

Health volume_health(const Volume *volume)
{
    return volume->missing ? HEALTH_MISSING : volume->health;
}

bool volume_has_vanished(const Volume *volume)
{
    return volume->missing && volume->held > 0 && volume->staged.existing &&
           volume->failures[BACK_OFF_UP].message != NULL;
}

const Failure *volume_failure(const Volume *volume)
{
    for (BackOffClass back_off_class = 0; back_off_class < BACK_OFF_COUNT; back_off_class++) {
        if (volume->failures[back_off_class].message != NULL)
            return &volume->failures[back_off_class];
    }
    return NULL;
}

bool volume_is_unremarkable(const Volume *volume)
{
    if (volume->running != NULL || volume->unsettled.length > 0 || volume->spec == NULL ||
        volume->health != HEALTH_HEALTHY || !volume_is_wanted(volume) ||
        !volume_base_is_settled(volume) || volume_failure(volume) != NULL ||
        volume_is_outdated(volume) || volume_is_withheld(volume) ||
        as_volume(volume->spec)->temporary)
        return false;
    if ((volume->binding != NULL && volume_phase(volume) != VOLUME_BOUND) ||
        (volume->size != 0 && !spec_has(volume->spec, TRAIT_ENFORCES_SIZE)))
        return false;
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        if (mount->was_stale || mount->point == POINT_HIDING || mount->failure.message != NULL)
            return false;
    }
    return true;
}

static char *waiting_for(const Mount *blocker)
{
    const MountTarget *place = blocker->have != NULL ? blocker->have : blocker->want;

    return g_strdup_printf("waiting for mount \"%s\" of workload \"%s\", at %s", blocker->name,
                           blocker->workload->name, place->path);
}

char *explain_volume(const Volume *volume)
{
    const Failure *failure = volume_failure(volume);

    if (volume->cluster.wait != NULL && !volume_base_is_settled(volume) &&
        (failure == NULL || !volume_is_up(volume) || !volume_is_descending(volume)))
        return g_strdup(volume->cluster.wait);
    if (failure != NULL)
        return g_strdup(failure->message);
    if (volume_reclaim_refusal(volume) != NULL)
        return g_strdup(volume_reclaim_refusal(volume));
    if (volume->spec == NULL || volume_is_up(volume) || volume_base_is_settled(volume))
        return NULL;
    return explain_unreachable(volume);
}

char *explain_health(const Volume *volume)
{
    /* Either a health check or a set-up may be the first to miss it. The latter knows more. */
    if (volume_has_vanished(volume))
        return g_strconcat(health_name(HEALTH_MISSING), ": ", volume->failures[BACK_OFF_UP].message,
                           NULL);
    if (volume->health == HEALTH_HEALTHY || volume->health == HEALTH_UNKNOWN)
        return NULL;
    return g_strconcat(health_name(volume->health), ": ", volume->health_message, NULL);
}

char *explain_unreachable(const Volume *volume)
{
    if (volume->drained)
        return g_strdup("the node is drained; `berthctl drain --undo` ends that");
    if (volume->spec->served_by == NULL)
        return g_strdup_printf("no working driver serves type \"%s\"; see `berthctl get drivers`",
                               volume->spec->type);
    if (volume_rival(volume) != NULL)
        return g_strdup_printf("waiting for volume \"%s\", which is the same device, to go down",
                               volume_rival(volume)->name);
    return volume_blocker(volume) != NULL ? waiting_for(volume_blocker(volume)) : NULL;
}

char *explain_claim(const World *world, const Spec *claim)
{
    const Spec *binding = catalog_binding_of(world->catalog, claim->name);
    const Volume *volume = declared_volume_of(world, claim);

    if (binding == NULL) {
        const char *reason = g_hash_table_lookup(world->pending, claim->name);

        return reason != NULL && reason[0] != '\0' ? g_strdup(reason) : NULL;
    }
    if (volume == NULL)
        return g_strdup_printf("its volume \"%s\" is no longer declared; declare it again, or "
                               "delete the claim",
                               binding->name);
    return explain_volume(volume);
}

char *explain_pending_change(const Volume *volume)
{
    if (!volume_is_outdated(volume) || volume_is_descending(volume))
        return NULL;

    g_autoptr(json_t) keys = spec_differences(volume->active, volume->spec);
    g_auto(GStrv) names = json_to_strv(keys);
    g_autofree char *list = g_strjoinv(", ", names);
    const char *loss = spec_has(volume->active, TRAIT_EPHEMERAL) ? ", which erases its files" : "";
    const char *consent = spec_has(volume->active, TRAIT_IN_MEMORY) ? " --yes" : "";
    return g_strdup_printf("it is in use, so the change to %s waits for `berthctl remount %s%s`%s",
                           names[0] != NULL ? list : "its driver", volume->name, consent, loss);
}

static char *explain_beneath(const PathNode *node)
{
    const PathUse *source = path_holder(node, true);
    const PathUse *target = path_holder(node, false);
    g_autofree char *path = source != NULL ? path_of_node(source->node) : NULL;

    if (source != NULL)
        return g_strdup_printf("volume \"%s\" is in use and lives at %s; remove it, or run "
                               "`berthctl remount %s`",
                               source->volume->name, path, source->volume->name);
    return target != NULL ? waiting_for(target->mount) : NULL;
}

static char *explain_missing_volume(const World *world, const Volume *volume)
{
    const Spec *claim = catalog_find(world->catalog, KIND_CLAIM, volume->name);
    g_autofree char *why = claim != NULL ? explain_claim(world, claim) : NULL;

    if (strchr(volume->name, '@') != NULL &&
        snapshot_find_ready(world->catalog, volume->name) == NULL)
        return g_strdup_printf("there is no snapshot \"%s\"; `berthctl get snapshots` lists them",
                               volume->name);
    if (volume->snapshot != NULL)
        return NULL;
    if (claim == NULL)
        return g_strdup_printf("there is no volume or claim \"%s\"", volume->name);
    return why != NULL ? g_strdup_printf("claim \"%s\": %s", claim->name, why) : NULL;
}

char *explain_mount(const World *world, const Mount *mount)
{
    const Volume *volume = mount->volume;

    if (mount->failure.message != NULL)
        return g_strdup(mount->failure.message);
    if (mount_must_leave(mount))
        return explain_beneath(mount->had_at.node);
    if (mount->want == NULL || mount->state == STATE_DONE)
        return NULL;
    if (volume->spec == NULL)
        return explain_missing_volume(world, volume);
    if (volume->stopped)
        return g_strdup_printf("\"%s\" is stopped; `berthctl start %s` ends that",
                               volume_label(volume), volume_label(volume));
    if (volume_is_withheld(volume) || !volume_is_staged(volume))
        return explain_volume(volume);
    if (!volume_may_advance(volume))
        return g_strdup(volume->cluster.wait);
    if (!volume_can_publish(volume))
        return explain_pending_change(volume);
    if (mount_rival(mount) != NULL)
        return g_strdup_printf("access is \"one-workload\", and workload \"%s\" has the volume",
                               mount_rival(mount)->workload->name);
    if (mount_blocker(mount) != NULL)
        return waiting_for(mount_blocker(mount));
    return explain_beneath(mount->wanted_at.node);
}

char *explain_hidden_files(const Mount *mount)
{
    if (mount->state != STATE_DONE || mount->point != POINT_HIDING)
        return NULL;
    return g_strdup_printf("mount \"%s\": %s was not empty; its files are hidden while this is "
                           "mounted, and a bind mount of the folder above shows them",
                           mount->name, mount->have->path);
}

static char *explain_encryption(const World *world, const Spec *claim, const Spec *volume)
{
    if (!encryption_awaits_move(world->catalog, claim, volume))
        return NULL;
    return g_strdup_printf("its volume stays %s, with its data; the change to encryption waits for "
                           "`berthctl stop %s` and `berthctl move %s`",
                           volume->encryption != NULL ? "encrypted" : "in the clear", claim->name,
                           claim->name);
}

char *explain_move(const World *world, const Spec *claim)
{
    const Volume *volume = declared_volume_of(world, claim);

    if (volume == NULL || volume_is_provisioning(volume) || claim->origin == ORIGIN_ORPHANED)
        return NULL;
    if (claim->class_name == NULL || g_strcmp0(claim->class_name, volume->spec->class_name) == 0)
        return explain_encryption(world, claim, volume->spec);
    return g_strdup_printf(
        "the change to class \"%s\" waits for `berthctl stop %s` and `berthctl move %s`",
        claim->class_name, claim->name, claim->name);
}

char *explain_no_snapshots(const Spec *volume)
{
    if (spec_is_shared(volume))
        return g_strdup("a cluster's volume can have no snapshots");
    if (volume->served_by == NULL)
        return g_strdup_printf("no working driver serves type \"%s\"; see `berthctl get drivers`",
                               volume->type);
    if (spec_has(volume, TRAIT_SNAPSHOT))
        return NULL;
    return g_strdup_printf("the %s driver takes no snapshots; `berthctl export` copies the volume "
                           "while it is stopped, or with --live",
                           volume->served_by);
}
