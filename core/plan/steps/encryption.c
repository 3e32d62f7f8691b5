/* SPDX-License-Identifier: MIT */
/* The steps on a device's LUKS header. plan/format.h has the rule for when one may be written. */
#include "plan/steps/common.h"

#include "base/text.h"
#include "model/encryption.h"
#include "plan/procedures/common.h"

static void finish_probe_header(World *world, Step *step)
{
    const FormatHistory *history = &step->volume->storage->history;

    if (!step_is_done(step)) {
        step_fail_set_up(world, step);
        return;
    }
    step->volume->verdict = step->result.verdict;
    if (step->result.verdict != VERDICT_UNLOCK)
        return;
    /* Under a header that Berth did not write, there is no unfinished format to redo. */
    if (history->state == FORMAT_BEGUN && !header_is_own(history, &step->result.contents))
        step_edit_storage(world, step)->history = (FormatHistory){0};
    if (history->stored != STORED_ENCRYPTED)
        step_edit_storage(world, step)->history.stored = STORED_ENCRYPTED;
}

const StepType probe_header_step = {.name = "probe-header", .finish = finish_probe_header};

/* One record in the journal covers both the header and the filesystem that follows it. */
static void begin_encrypt(World *world, Step *step)
{
    step_begin_format(world, step);
    step_edit_storage(world, step)->history.stored = STORED_UNKNOWN;
    header_uuid(&step->volume->storage->history, step->uuid, sizeof step->uuid);
}

static void finish_encrypt(World *world, Step *step)
{
    Volume *volume = step->volume;
    Storage *storage = step_edit_storage(world, step);

    if (!step_is_done(step)) {
        if (step->result.outcome != OUTCOME_UNCERTAIN)
            storage->history = step->history;
        step_fail_set_up(world, step);
        return;
    }
    storage->history.stored = STORED_ENCRYPTED;
    volume->verdict = VERDICT_UNLOCK;
    volume->has_new_header = step->forced;
    if (step->forced)
        storage_clear_marks(storage);
    if (step->spec->mode == MODE_BLOCK) {
        storage->history = (FormatHistory){.state = FORMAT_SEEN, .stored = STORED_ENCRYPTED};
        if (step->forced)
            volume->operation = OPERATION_NONE;
    }
    STEP_EMIT(world, step, "encrypted", "given a LUKS2 header");
}

const StepType encrypt_step = {.name = "encrypt", .begin = begin_encrypt, .finish = finish_encrypt};

static void finish_check_key(G_GNUC_UNUSED World *world, Step *step)
{
    step->volume->procedure->needs_old_key = step->result.used_old_key;
}

const StepType check_key_step = {.name = "check-key", .finish = finish_check_key, .observes = true};

/* The time is journalled ahead, so that a second run after a crash lists the same snapshots. */
static void begin_rekey(World *world, Step *step)
{
    const Procedure *procedure = step->volume->procedure;
    g_autoptr(Spec) spec = spec_copy(step->spec);

    /* The version that is up may be an earlier one, with a change that waits for a remount. */
    encryption_set(spec, key_file_of(step->volume->spec));
    text_set(&spec->as.volume.old_key_file, procedure->request.old_key_file);
    spec_replace(&step->spec, spec);
    if (procedure->type == &rekey_procedure)
        step_edit_storage(world, step)->history.rekeyed = (uint64_t)procedure->request.now;
}

static void finish_rekey(World *world, Step *step)
{
    if (!step->result.header_changed)
        step_edit_storage(world, step)->history.rekeyed = step->history.rekeyed;
    else if (step_is_done(step))
        STEP_EMIT(world, step, "rekeyed", "only the key in %s opens it now",
                  key_file_of(step->spec));
}

const StepType rekey_step = {.name = "rekey", .begin = begin_rekey, .finish = finish_rekey};
