/* SPDX-License-Identifier: MIT */
/* The binder: finds or drafts a volume for a claim. It does no I/O; its output is edits. */
#pragma once

#include "model/change.h"

typedef struct Binder Binder;

/* A binder serves one pass. The keys of `taken` are names still in use outside the catalog. */
Binder *binder_new(Change *change, const char *node, GHashTable *taken, GRand *random);
void binder_free(Binder *binder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binder, binder_free)

/* Binds the claim and returns NULL, or returns why it stays pending, for g_free. */
char *binder_bind(Binder *binder, const Spec *claim);

/* Withdraws a volume that is still to be made, if its claim or class has changed or gone. */
void binder_review(Change *change, const Spec *volume);

/* A new Spec of the volume that the class would provision for the claim under that name. */
Spec *binder_draft(const char *name, const Spec *claim, const Spec *class);

/* The same for the target of a move: temporary, and under a name that no storage has. */
Spec *binder_draft_move(const Binder *binder, const Spec *claim, const Spec *class);

/*
 * A new Spec of a throw-away clone of the snapshot. It is unlocked with its source's present key,
 * or else with the key file that its source had at the time.
 */
Spec *binder_draft_view(const Catalog *catalog, const char *name, const Spec *snapshot);

/* The access of the volume that the class makes for the claim. */
Access binder_access(const Spec *claim, const Spec *class);

/* Whether a volume that was made for the claim can have that name. */
bool binder_is_name_for(const char *node, const char *claim, const char *name);

/* Gives the drafted volume the params that its driver chose. */
void binder_provisioned(Change *change, const Spec *volume, const Spec *result);

/* Records a finished recycle or delete. `asked` is the reclaim that the volume is due now. */
void binder_reclaimed(Change *change, const char *volume, bool deleted, Reclaim asked);
