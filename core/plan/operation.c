/* SPDX-License-Identifier: MIT */
#include "plan/operation.h"

#include "base/text.h"
#include "plan/adoption.h"
#include "plan/world.h"

static char *remount_obstacle(const World *world G_GNUC_UNUSED, const Volume *volume)
{
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        const PathUse *source =
            mount->state != STATE_NONE ? path_holder(mount->had_at.node, true) : NULL;
        g_autofree char *path = source != NULL ? path_of_node(source->node) : NULL;

        if (source != NULL)
            return g_strdup_printf("it is busy: volume \"%s\" is in use, and lives at %s",
                                   source->volume->name, path);
    }
    return NULL;
}

static char *format_obstacle(const World *world, const Volume *volume)
{
    if (volume->held > 0 || volume->spec == NULL)
        return g_strdup("it is mounted, and in use; remove its mounts first");
    if (desired_is_protected(world, volume->name))
        return g_strdup("it is protected; declare it without protect first");
    if (volume->spec->served_by == NULL ||
        (!spec_uses_core_mounter(volume->spec) && volume->spec->encryption == NULL))
        return g_strdup("Berth makes no filesystem on it");
    if (volume->spec->fs == FS_AUTO)
        return g_strdup("its fs is \"auto\"; declare which filesystem to make");
    if (spec_is_read_only(volume->spec))
        return g_strdup("it is read-only");
    if (volume_is_provisioning(volume) || volume_reclaim(volume) != RECLAIM_RETAIN)
        return g_strdup("it is being provisioned or reclaimed");
    if (world->draining && volume_needs_network(volume))
        return g_strdup("the node is drained; `berthctl drain --undo` ends that");
    if (volume_blocker(volume) != NULL || volume_rival(volume) != NULL)
        return g_strdup("its storage cannot be reached now; see `berthctl status`");
    return NULL;
}

const OperationType operation_types[OPERATION_COUNT] = {
    [OPERATION_CHECK_IDLE] = {.name = "remount", .ends_when_down = true},
    [OPERATION_REMOUNT] = {.name = "remount",
                           .obstacle = remount_obstacle,
                           .first = OPERATION_CHECK_IDLE,
                           .tears_down = true,
                           .ends_when_down = true},
    [OPERATION_ADOPT] = {.name = "adopt", .obstacle = adoption_obstacle},
    [OPERATION_FORMAT] = {.name = "format", .obstacle = format_obstacle, .needs_device = true},
};

char *operation_refusal(const World *world, const Volume *volume, Operation operation,
                        const char *trouble)
{
    char *obstacle = operation_types[operation].obstacle(world, volume);

    if (obstacle != NULL)
        return obstacle;
    if (trouble != NULL && volume_is_shared(volume))
        return g_strdup(trouble);
    if (volume->procedure != NULL)
        return g_strdup(
            "it is busy with a snapshot, a copy or a restore; try again when that has ended");
    if (volume->operation != OPERATION_NONE)
        return g_strdup("it is being remounted or formatted already");
    return NULL;
}

void operation_start(World *world, Volume *volume, Operation operation)
{
    const OperationType *type = &operation_types[operation];

    g_clear_pointer(&volume->operation_error, g_free);
    volume->has_new_header = false;
    if (!type->ends_when_down || volume_is_up(volume))
        volume->operation = type->first != OPERATION_NONE ? type->first : operation;
    volume_retry(world, volume);
    volume_changed(world, volume);
}

void operation_abandon(Volume *volume, const char *error)
{
    volume->operation = OPERATION_NONE;
    text_set(&volume->operation_error, error);
}

void operation_withdraw(World *world, Volume *volume, const char *cause)
{
    const char *loss = desired_format_has_begun(volume)
                           ? ", but the format had begun, so the old data is lost"
                           : "; nothing was erased";
    g_autofree char *error = g_strconcat(cause, loss, NULL);

    operation_abandon(volume, error);
    volume_changed(world, volume);
    volume_wake_mounts(world, volume);
}
