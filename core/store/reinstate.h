/* SPDX-License-Identifier: MIT */
/*
 * Brings back a sound journal that release 1 took for damaged.
 *
 * With SQLite 3.46 or later, each start of release 1 sets the journal aside, copies its records to
 * a new one with a damage mark, and exits. The mark names the folder, whose journal has the mark of
 * the start before. The present journal is whole if every journal along that chain is sound and
 * was copied in full. Its other records are left alone, as they may be newer than those set aside.
 */
#pragma once

#include "store/journal.h"

/*
 * Returns the rows to write to the current journal, whose rows are `present`; NULL if there is
 * nothing to correct. If the journal has such a mark, `*note` is set to a line for the log. The
 * caller frees both.
 */
Batch *reinstate_journal(const char *state_dir, const Batch *present, char **note);
