/* SPDX-License-Identifier: MIT */
/* What workers do with the steps of encrypted volumes, and the rules that those must keep. */
#include "sim.h"

Contents encryption_probe_storage(const Disk *disk)
{
    Contents contents = {.size = disk->contents.size, .type = "crypto_LUKS"};

    g_strlcpy(contents.uuid, disk->header.uuid, sizeof contents.uuid);
    return disk->header.uuid[0] != '\0' ? contents : disk->contents;
}

static void probe_header(const Action *action)
{
    StepResult *result = action->result;

    require_storage(action);
    result->contents = encryption_probe_storage(action->disk);
    result->verdict = header_judge(action->step->spec, &action->step->history, &result->contents,
                                   action->disk->key, &result->error);
    if (result->verdict != VERDICT_NONE)
        return;
    result->outcome = OUTCOME_FAILED;
    REQUIRE(action->sim, action->disk->spoiled || !action->disk->provisioned, "%s is refused: %s",
            action->disk->key, result->error->message);
}

/* A header that is cut short has no key yet. What lies within a new one is noise. */
static void write_header(const Action *action)
{
    Disk *disk = action->disk;

    require_storage(action);
    require_unused(action);
    REQUIRE(action->sim, !disk->unlocked, "%s gets a header while it is unlocked", disk->key);
    REQUIRE(action->sim, disk->doomed || (!action->step->forced && !disk->has_data),
            "rule 2: %s gets a header over its data", disk->key);
    disk->has_data = disk->partial = false;
    disk->data = 0;
    disk->contents = (Contents){.size = disk->contents.size};
    disk->header.has_key = !action->half;
    g_strlcpy(disk->header.uuid, action->step->uuid, sizeof disk->header.uuid);
}

static void unlock(const Action *action)
{
    Disk *disk = action->disk;

    require_storage(action);
    REQUIRE(action->sim, disk->header.uuid[0] != '\0', "%s is unlocked, but has no header",
            disk->key);
    if (!disk->header.has_key) {
        REQUIRE(action->sim, disk->spoiled || !disk->provisioned,
                "%s is left with a header that no key opens", disk->key);
        action_refuse(action, REASON_OTHER, "its header has no key; run `berthctl format`");
        return;
    }
    disk->unlocked = true;
    action->result->facts = json_pack("{ss}", KEY_UNLOCKED, disk->key);
}

static void lock(const Action *action)
{
    require_unused(action);
    action->disk->unlocked = false;
}

static void try_key(const Action *action)
{
    require_storage(action);
    if (action->disk->header.uuid[0] != '\0' && !action->disk->header.has_key)
        action_refuse(action, REASON_OTHER, "its header has no key");
}

void encryption_act(const Action *action)
{
    static void (*const actions[STEP_KIND_COUNT])(const Action *action) = {
        [STEP_PROBE_HEADER] = probe_header,
        [STEP_ENCRYPT] = write_header,
        [STEP_UNLOCK] = unlock,
        [STEP_LOCK] = lock,
        [STEP_CHECK_KEY] = try_key,
        [STEP_REKEY] = try_key,
    };

    if (actions[action->step->kind] != NULL)
        actions[action->step->kind](action);
}
