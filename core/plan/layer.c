/* SPDX-License-Identifier: MIT */
#include "plan/layer.h"

#include "plan/condition.h"

static bool has_device(const Spec *volume)
{
    return spec_has(volume, TRAIT_ATTACHER);
}

static bool needs_attachment(const Spec *volume)
{
    return has_device(volume) || spec_is_shared(volume);
}

static bool is_encrypted(const Spec *volume)
{
    return volume->encryption != NULL;
}

/* A device is unlocked only once a header has been found there, or written. */
static StepKind prepare_header(const Volume *volume)
{
    if (volume_needs_new_header(volume) || volume->verdict == VERDICT_ENCRYPT)
        return STEP_ENCRYPT;
    return volume->verdict == VERDICT_UNLOCK ? STEP_NONE : STEP_PROBE_HEADER;
}

/* The core mounts a device only once it has found a filesystem there, or made one. */
static StepKind prepare_filesystem(const Volume *volume)
{
    if (!spec_uses_core_mounter(volume_current(volume)))
        return STEP_NONE;
    if (volume->operation == OPERATION_FORMAT || volume->verdict == VERDICT_FORMAT)
        return STEP_FORMAT;
    if (volume->storage->fresh_uuid != NULL)
        return STEP_IDENTIFY;
    return volume->verdict == VERDICT_MOUNT ? STEP_NONE : STEP_PROBE;
}

const LayerType layer_stack[LAYER_COUNT] = {
    {"attach", needs_attachment, NULL, LAYER_ATTACH, STEP_ATTACH, STEP_DETACH, .remote = true},
    {"open", has_device, NULL, LAYER_OPEN, STEP_OPEN, STEP_CLOSE, .remote = false},
    {"unlock", is_encrypted, prepare_header, LAYER_UNLOCK, STEP_UNLOCK, STEP_LOCK, .remote = false},
    {"stage", NULL, prepare_filesystem, LAYER_STAGE, STEP_STAGE, STEP_UNSTAGE,
     .above_device = true},
};

Layer layer_of_step(StepKind kind)
{
    FOR_EACH_LAYER(layer) {
        if (layer->up == kind || layer->down == kind)
            return layer->id;
    }
    g_assert_not_reached();
}

const LayerType *layer_top(const Volume *volume)
{
    const LayerType *top = NULL;

    FOR_EACH_LAYER(layer) {
        if (volume->layers[layer->id] != STATE_NONE)
            top = layer;
    }
    return top;
}
