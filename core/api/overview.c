/* SPDX-License-Identifier: MIT */
/* The command `ls`: a short row for each claim, and for each volume that no claim has. */
#include "api/freshness.h"

#include "base/each.h"
#include "base/text.h"
#include "engine/views.h"

static json_t *mounted_paths(const Volume *volume)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();

    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        if (mount->state == STATE_DONE)
            g_ptr_array_add(paths, mount->have->path);
    }
    g_ptr_array_sort(paths, text_order);
    g_ptr_array_add(paths, NULL);
    return strv_to_json((const char *const *)paths->pdata);
}

static const char *find_mount_failure(const Volume *volume)
{
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        if (mount->failure.message != NULL)
            return mount->failure.message;
    }
    return NULL;
}

/* Takes over `view`, that of the claim or volume. `volume` is NULL for a claim that has none. */
static json_t *row_from(Kind kind, json_t *view, const Volume *volume)
{
    static const char *const keys[] = {"name",  "phase",  "stopped", "size",         "actual_size",
                                       "usage", "health", "error",   "size_enforced"};
    json_t *row = json_object();

    put_text(row, "kind", kind_name(kind));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        put_json(row, keys[i], json_incref(json_object_get(view, keys[i])));
    if (volume != NULL && get_text(row, "error") == NULL)
        put_text(row, "error", find_mount_failure(volume));
    put_json(row, "paths", volume != NULL ? mounted_paths(volume) : json_array());
    json_decref(view);
    return row;
}

static void answer_ls(Server *server, Request *request)
{
    const World *world = server->world;
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GHashTable) claimed = g_hash_table_new(NULL, NULL);

    FOR_EACH_VALUE(const Spec, claim, catalog_all(world->catalog, KIND_CLAIM)) {
        const Volume *volume = listed_volume_of(world, claim->name);

        g_ptr_array_add(rows, row_from(KIND_CLAIM, view_claim(world, claim), volume));
        g_hash_table_add(claimed, (gpointer)volume);
    }
    FOR_EACH_VALUE(const Volume, volume, world->volumes) {
        if (volume_is_listed(volume) && !g_hash_table_contains(claimed, volume))
            g_ptr_array_add(rows, row_from(KIND_VOLUME, view_volume(volume), volume));
    }
    request_answer(request, views_by_name(server, rows));
}

void query_ls(Server *server, Request *request)
{
    query_after_checking_all(server, request, MEASURE_WALK, answer_ls);
}
