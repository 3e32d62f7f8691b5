/* SPDX-License-Identifier: MIT */
/* What the `begin` and `finish` functions of several steps have in common. */
#pragma once

#include "base/each.h"
#include "plan/world.h"

/* Queues an event of the step's volume. */
#define STEP_EMIT(world, step, type, ...)                                                          \
    world_emit(world, KIND_VOLUME, (step)->volume->name, type, false, __VA_ARGS__)

/* Adds a mount of the volume to the step's `checks`; or all that are, or may be, mounted. */
void step_list_mount(Step *step, Mount *mount);
void step_list_mounts(Step *step);

/* Adds a volume to the step's `sources`, and returns the entry. */
StepSource *step_add_source(const World *world, Step *step, Volume *volume);
/* Sets the step's `tenant`. */
void step_find_tenant(World *world, Step *step);
/* Writes a new UUID, drawn from the world's randomness. */
void make_uuid(GRand *random, char *uuid, size_t size);

/* Journals that a format of the storage begins, and gives the step its UUID. */
void step_begin_format(World *world, Step *step);

/* Marks the storage as being restored, ahead of the first change; that cannot be called off. */
void step_mark_restoring(World *world, Step *step);
/* Takes that mark back if this step set it, and has changed nothing. */
void step_review_restoring(World *world, Step *step);
/* Takes it back because the restore is complete. */
void step_end_restore(World *world, Step *step);
/* Notes that the storage now holds what the step's snapshot does. */
void step_inherit_history(World *world, Step *step);

/* Notes that the storage now has the modifiable params of `volume`. */
void step_note_applied(World *world, Step *step, const Spec *volume);

/* Reports the step's error, and delays the next try. */
void step_back_off(World *world, Step *step);
/* Emits an event only if the message is new, so that retries do not flood the log. */
void step_note_failure(World *world, const Step *step, const char *message);
/* As step_back_off, for a step on the way up. The volume lets go of its device meanwhile. */
void step_fail_set_up(World *world, Step *step);
/* A clean failure restores the earlier state, which an earlier try may have left uncertain. */
StepState step_state_after_set_up(const Step *step);

/* Sets the state of one of the volume's layers, and journals it. */
void step_set_layer(World *world, Step *step, Layer layer, StepState state);
/* A device's number may have passed to another disk, so it is opened again before each use. */
void step_require_reopen(World *world, Step *step);
/* Notes that what was staged is no longer there. */
void step_lose_stage(World *world, Step *step);
