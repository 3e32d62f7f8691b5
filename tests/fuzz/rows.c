/* SPDX-License-Identifier: MIT */
/* The journal's rows, one on a line as KIND KEY JSON: sifted, they load, and can be mended. */
#include "fuzz.h"

#include "base/text.h"
#include "plan/desired.h"
#include "plan/planner.h"
#include "plan/repair.h"
#include "plan/rows.h"
#include "plan/world.h"

#include <string.h>

static Batch *read_rows(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Batch *batch = batch_new();

    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 3);

        for (unsigned table = 0; g_strv_length(words) == 3 && table < TABLE_COUNT; table++) {
            if (strcmp(words[0], table_name(table)) == 0 &&
                g_hash_table_add(seen, g_strconcat(words[0], " ", words[1], NULL)))
                batch_add(batch, table_name(table), words[1], words[2]);
        }
    }
    return batch;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(Batch) batch = read_rows(text);
    g_autoptr(World) world = world_new("/run/berth", "n1", g_rand_new_with_seed(0));
    g_autoptr(GHashTable) mounted = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) obstacles = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;

    rows_sift(batch);
    if (!rows_load(world, batch, "boot", &error))
        g_error("sifted rows do not load: %s", error->message);
    if (!repair_world(world, &(RepairReport){mounted, notes, obstacles}))
        return 0;
    desired_bind(world);
    for (const Volume *volume = NULL; (volume = world_next_dirty(world)) != NULL;)
        g_assert(plan_next(volume, 0).kind < STEP_RECYCLE);
    return 0;
}
