/* SPDX-License-Identifier: MIT */
/* What every turn needs to know of a journal that is, or was, damaged. */
#include "engine/recover.h"

#include "engine/private.h"

bool engine_is_damaged(const Engine *engine)
{
    return json_object_get(engine->world->meta, META_DAMAGED) != NULL;
}

char *engine_damage_notice(const Engine *engine)
{
    if (!engine_is_damaged(engine))
        return NULL;
    return g_strdup_printf("%s. Nothing is mounted, unmounted or erased until `berthctl recover`; "
                           "first apply again whatever `berthctl get` no longer shows",
                           get_text(engine->world->meta, META_DAMAGED));
}

/* Marks the step uncertain, so that it checks the existing mount and keeps it if it is right. */
void recover_adopt(World *world, Step *step)
{
    const json_t *strays = json_object_get(world->meta, META_STRAYS);

    if (strays == NULL || (step->kind != STEP_STAGE && step->kind != STEP_PUBLISH))
        return;
    if (g_strcmp0(get_text(strays, "boot"), get_text(world->meta, "boot")) != 0)
        (void)json_object_del(world->meta, META_STRAYS); /* it was there just now */
    else if (json_object_del(json_object_get(strays, "paths"),
                             step->kind == STEP_STAGE ? step->staging : step->target->path) == 0)
        step->before = STATE_UNCERTAIN;
    else
        return;
    world_mark_unsaved(world, TABLE_META, META_STRAYS);
}
