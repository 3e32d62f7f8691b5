/* SPDX-License-Identifier: MIT */
/*
 * What a cluster can ask of the engine, about the objects and volumes that its nodes share. These
 * start no turn: the cluster calls them from the engine's hooks, or wakes the engine itself.
 */
#pragma once

#include "engine/engine.h"
#include "plan/attachment.h"

/*
 * Hands a step to a worker. With `refusal`, a step that needs the journal is not run, but ends with
 * that error and is retried later.
 */
void engine_launch(Engine *engine, Step *step, const GError *refusal);

/* Acts on a change that etcd has stored already. With `announce`, new bindings are logged. */
void engine_adopt(Engine *engine, const Change *change, bool announce);

/* Drafts the binder's next change of the cluster's objects; see propose_change. */
Change *engine_propose(Engine *engine, const char *cluster, guint most);

/* These note a name for the cluster to look at, note all names, and take the notes as a new set. */
void engine_touch(Engine *engine, Touched what, const char *name);
void engine_touch_all(Engine *engine);
GHashTable *engine_take_touched(Engine *engine, Touched what);

/* As engine_set_meta, but takes over a JSON value. It is journalled only if it has changed. */
void engine_put_meta(Engine *engine, const char *key, json_t *value);

/* The transitions of plan/membership.h, for the volume of that name. */
void engine_review_member(Engine *engine, const char *name, bool barred);
void engine_set_ahead(Engine *engine, const char *name, bool ahead);
bool engine_adopt_record(Engine *engine, const char *name, const AttachmentRecord *record,
                         const NodeAttachment *attachment, bool afresh);
void engine_set_permit(Engine *engine, const char *name, Permit permit, bool in_driver_call,
                       const char *wait);
void engine_end_membership(Engine *engine, const char *name);
