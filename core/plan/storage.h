/* SPDX-License-Identifier: MIT */
/*
 * Keeps the records of storage, and links each volume to its own. Nothing is ever known of most
 * folders and shares, so those volumes share one empty record until there is something to note.
 */
#pragma once

#include "plan/state.h"

/* Makes the record if there is none. */
Storage *world_storage(World *world, const char *key);
void storage_free(Storage *storage);

/* Links the volume to the storage that its current Spec names. Call it only between steps. */
void volume_follow_storage(World *world, Volume *volume);

/* The record of the volume's storage, to be written. It goes into the next commit. */
Storage *volume_edit_storage(World *world, Volume *volume);
/* The same, for the storage that the step works on. */
Storage *step_edit_storage(World *world, const Step *step);

/* Drops the marks that concern what the storage holds. The caller journals that. */
void storage_clear_marks(Storage *storage);
/* Forgets all that is known of the storage, and frees it if no volume names it. */
void world_forget(World *world, Storage *storage);
