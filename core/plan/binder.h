/* SPDX-License-Identifier: MIT */
/* The binder: finds or drafts a volume for a claim. It does no I/O; its output is edits. */
#pragma once

#include "model/change.h"

typedef struct Binder Binder;

/* For one pass. `taken` has as its keys the names that are still in use outside the catalog. */
Binder *binder_new(Change *change, const char *node, GHashTable *taken, GRand *random);
void binder_free(Binder *binder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binder, binder_free)

/* Returns why the claim stays pending, or NULL once it is bound. */
char *binder_bind(Binder *binder, const Spec *claim);

/* Withdraws a volume that is still to be made, if its claim or class has changed or gone. */
void binder_review(Change *change, const Spec *volume);

/* The volume of that name that the class would make for the claim. */
Spec *binder_draft(const char *name, const Spec *claim, const Spec *class);

/* Whether a volume that was made for the claim can have that name. */
bool binder_is_name_for(const char *node, const char *claim, const char *name);

/* Gives the drafted volume the params that its driver chose. */
void binder_provisioned(Change *change, const Spec *volume, const Spec *result);

/* After a recycle or a delete. `asked` is what is now to become of the volume. */
void binder_reclaimed(Change *change, const char *volume, bool deleted, Reclaim asked);
