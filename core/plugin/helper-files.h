/* SPDX-License-Identifier: MIT */
/*
 * What is known of helpers, the programs that drivers start and that outlive them. It is all in the
 * state folder, so any process can find a helper, also after berthd has restarted:
 *
 *   helpers/VOLUME/NAME.record   lines of JSON: how it was started, then what its keeper saw
 *   helpers/VOLUME/NAME.control  a FIFO that its keeper reads for as long as the helper runs
 *   helpers/@VOLUME              a file that each keeper closes as it ends, which inotify reports
 *
 * No process id is kept, since it might be another's by the time it is used.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define HELPERS_FOLDER "helpers"
#define HELPER_BELL_PREFIX "@"
#define KEEPER_NAME "berth-helper"

/* The descriptors that a keeper inherits, besides its orders on standard input. */
enum { KEEPER_CONTROL_FD = 3, KEEPER_INPUT_FD = 4 };

/* One helper. */
typedef struct Helper {
    char *name;
    char *folder, *record_file, *control_file, *bell_file;
    json_t *record; /* the lines, merged; empty if it was never started */
    bool running;
} Helper;

/* Finds the helper, which need not exist. NULL on failure. */
Helper *helper_find(const char *state_dir, const char *volume, const char *name, GError **error);
void helper_free(Helper *helper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Helper, helper_free)

/* All of a volume's, in an array that frees them; none without a state folder. NULL on failure. */
GPtrArray *helper_list(const char *state_dir, const char *volume, GError **error);

/* The names of the volumes that have any, likewise. */
GPtrArray *helper_list_volumes(const char *state_dir, GError **error);

/* Brings `record` and `running` up to date. */
bool helper_refresh(Helper *helper, GError **error);

/* Makes the files anew. Returns the reading end of the FIFO, for the keeper; or -1. */
int helper_create(const Helper *helper, const json_t *record, GError **error);

/* Adds a line to a record. */
bool helper_note(int record, const json_t *line, GError **error);

/* Has the keeper end the helper: at once, or after it has had its time to end by itself. */
bool helper_ask_to_stop(const Helper *helper, bool at_once, GError **error);
enum { KEEPER_STOP_NOW = 'n', KEEPER_STOP_SOON = 's' };

/* Removes the files, and the log. */
bool helper_forget(const Helper *helper, GError **error);
