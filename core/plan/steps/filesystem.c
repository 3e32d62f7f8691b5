/* SPDX-License-Identifier: MIT */
/* The steps that look for a filesystem on a device, and make one. plan/format.h has the rule. */
#include "plan/steps/common.h"

#include "base/text.h"

static Stored stored_by(const Spec *volume)
{
    return volume->encryption != NULL ? STORED_ENCRYPTED : STORED_UNKNOWN;
}

static void finish_probe(World *world, Step *step)
{
    const FormatHistory *history = &step->volume->storage->history;
    const char *uuid = step->result.contents.uuid;

    if (!step_is_done(step)) {
        step_fail_set_up(world, step);
        return;
    }
    step->volume->verdict = step->result.verdict;
    if (step->result.verdict != VERDICT_MOUNT ||
        (format_was_made(history) && strcmp(history->uuid, uuid) == 0))
        return;
    if (format_was_made(history) && history->uuid[0] != '\0')
        world_emit(world, KIND_VOLUME, step->volume->name, "replaced", true,
                   "its filesystem is now %s, and was %s", uuid, history->uuid);

    Storage *storage = step_edit_storage(world, step);
    storage->history = (FormatHistory){
        .state = FORMAT_SEEN, .stored = stored_by(step->spec), .rekeyed = history->rekeyed};
    g_strlcpy(storage->history.uuid, uuid, sizeof storage->history.uuid);
}

void make_uuid(GRand *random, char *uuid, size_t size)
{
    guint32 bits[4];

    for (size_t i = 0; i < G_N_ELEMENTS(bits); i++)
        bits[i] = g_rand_int(random);
    g_snprintf(uuid, size, "%08x-%04x-4%03x-%04x-%04x%08x", bits[0], bits[1] >> 16U,
               bits[1] & 0xfffU, 0x8000U | (bits[2] >> 18U), bits[2] & 0xffffU, bits[3]);
}

/* The volumes that may keep data anywhere on a device, even in what looks like a blank part. */
static GPtrArray *list_raw_volumes(const World *world, const Spec *except)
{
    GPtrArray *raw = spec_array_new();

    FOR_EACH_VALUE(const Spec, volume, catalog_all(world->catalog, KIND_VOLUME)) {
        const char *source = volume->sources != NULL ? volume->sources[0] : NULL;

        if (source != NULL && strcmp(volume->name, except->name) != 0 &&
            (volume->mode == MODE_BLOCK ||
             (spec_has(volume, TRAIT_MOUNTER) && path_within(source, "/dev"))))
            g_ptr_array_add(raw, spec_ref(volume));
    }
    return raw;
}

void step_begin_format(World *world, Step *step)
{
    FormatHistory *history = &step_edit_storage(world, step)->history;
    const char *device = get_text(step->facts, "berth.identity");

    if (history->state != FORMAT_BEGUN)
        make_uuid(world->random, history->uuid, sizeof history->uuid);
    history->state = FORMAT_BEGUN;
    history->stored = stored_by(step->spec);
    g_strlcpy(history->device, device != NULL ? device : "", sizeof history->device);
    g_strlcpy(step->uuid, history->uuid, sizeof step->uuid);
    if (!spec_is_provisioned(step->spec) && step->spec->sources != NULL &&
        step->spec->sources[0] != NULL)
        step->raw_volumes = list_raw_volumes(world, step->spec);
}

static void finish_format(World *world, Step *step)
{
    Storage *storage = step_edit_storage(world, step);

    if (!step_is_done(step)) {
        if (step->result.outcome != OUTCOME_UNCERTAIN)
            storage->history = step->history;
        step_fail_set_up(world, step);
        return;
    }
    storage->history.state = FORMAT_MADE;
    storage->size = storage->fitted = step->result.contents.size;
    step->volume->verdict = VERDICT_MOUNT;
    if (step->forced) {
        storage_clear_marks(storage);
        step->volume->operation = OPERATION_NONE;
    }
    STEP_EMIT(world, step, "formatted", "formatted as %s", filesystem_names[step->spec->fs]);
}

const StepType probe_step = {.name = "probe", .finish = finish_probe};

const StepType format_step = {
    .name = "format", .begin = step_begin_format, .finish = finish_format, .length = LENGTH_LONG};

static void begin_identify(G_GNUC_UNUSED World *world, Step *step)
{
    g_strlcpy(step->uuid, step->volume->storage->fresh_uuid, sizeof step->uuid);
}

static void finish_identify(World *world, Step *step)
{
    if (!step_is_done(step)) {
        step_fail_set_up(world, step);
        return;
    }

    Storage *storage = step_edit_storage(world, step);
    g_clear_pointer(&storage->fresh_uuid, g_free);
    if (step->result.contents.uuid[0] != '\0')
        g_strlcpy(storage->history.uuid, step->result.contents.uuid, sizeof storage->history.uuid);
}

/* Gives a clone's filesystem a UUID of its own, so that it mounts beside its source. */
const StepType identify_step = {
    .name = "identify", .begin = begin_identify, .finish = finish_identify, .length = LENGTH_LONG};
