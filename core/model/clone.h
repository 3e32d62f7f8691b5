/* SPDX-License-Identifier: MIT */
/*
 * A claim's key `from`. It counts once, when the claim's volume is made: until the copy is whole
 * the source is needed, and after that it may change or go.
 */
#pragma once

#include "model/validate.h"

/* Whether the claim has a `from`, and no whole copy of it yet. */
bool clone_is_pending(const Catalog *catalog, const Spec *claim);

/*
 * The key file that the claim's copy in that class is to have, or NULL. A copy of what is encrypted
 * is encrypted too, unless the claim asks for another class.
 */
const char *clone_key_file(const Catalog *catalog, const Spec *claim, const Spec *class);

/*
 * The volume that a `from` stands for; for a snapshot, the volume as it was then. NULL for a
 * folder, and for a source that is absent, not ready or not bound.
 */
const Spec *clone_source(const Catalog *catalog, const char *from);

/* The class of a claim's new volume: the one that it names, its source's, or the default. */
const char *clone_class(const Catalog *catalog, const Spec *claim);

/* Gives each claim that has a `from`, and says no mode, its source's.  It is for `create`. */
void clones_take_mode(const Manifest *manifest, const Catalog *catalog);

/* Whether a claim or volume that has a `from` still needs it. */
bool clone_needs_source(const Catalog *catalog, const Spec *spec);

/* A claim or volume that still needs the source of that name; NULL if there is none. */
const Spec *clone_find_reader(const Catalog *catalog, const char *source);

/* Checks the `from` of a claim that is pending. */
void check_clone(const Checker *checker, const Spec *claim);

/* Refuses to have a volume emptied while a claim is being copied from it. */
void check_not_copied(const Checker *checker, const Spec *volume);

/* Reports a reference to a snapshot that is not ready. Returns the snapshot, or NULL. */
const Spec *check_snapshot_reference(const Checker *checker, const Spec *spec,
                                     const MountSpec *mount, const char *name);
