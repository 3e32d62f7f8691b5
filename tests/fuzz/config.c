/* SPDX-License-Identifier: MIT */
/* The configuration reader. What it accepts must come back from the journal's rows unchanged. */
#include "fuzz.h"

#include "base/each.h"
#include "config/files.h"
#include "model/validate.h"
#include "plan/desired.h"
#include "plan/rows.h"
#include "plan/world.h"

static void check_round_trip(World *world, const Change *change)
{
    g_autoptr(Batch) batch = rows_collect(world, change);
    g_autoptr(World) again = world_new("/run/berth", "n1", g_rand_new_with_seed(0));
    g_autoptr(GError) error = NULL;

    if (!rows_load(again, batch, "boot", &error))
        g_error("an accepted file gave a journal that does not load: %s", error->message);
    FOR_EACH(const Edit, edit, change->edits) {
        const Spec *loaded = catalog_find(again->catalog, edit->after->kind, edit->after->name);

        g_assert(loaded != NULL && spec_equal(loaded, edit->after));
    }
    desired_bind(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(World) world = world_new("/run/berth", "n1", g_rand_new_with_seed(0));
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Manifest) manifest = manifest_new(OWNER_CONFIG);
    g_autoptr(Change) change = change_new(world->catalog);

    config_add_text(manifest, "fuzz.conf", (const char *)data, size, problems);
    change_replace(change, manifest, problems);
    validate_change(change,
                    &(Surroundings){.own_folders = (const char *const[]){"/run/berth", NULL},
                                    .needed_folders = (const char *const[]){"/etc/berth", NULL},
                                    .dangling = SEVERITY_ERROR,
                                    .incomplete = manifest->incomplete},
                    problems);
    json_decref(problems_to_json(problems, false));
    g_assert(!manifest->incomplete || problems_fatal(problems) > 0);
    if (problems_fatal(problems) == 0)
        check_round_trip(world, change);
    return 0;
}
