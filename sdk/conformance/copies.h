/* SPDX-License-Identifier: MIT */
/*
 * Takes, clones and deletes a subject's snapshots as the daemon does. Only one volume is up at a
 * time, since a clone's filesystem has its source's UUID.
 */
#pragma once

#include "subject.h"

/* Names a new snapshot, which the subject owns, and makes it the subject's current one. */
TestSnapshot *copies_name_snapshot(Subject *subject);

/* Asks for the current snapshot's estimate. If the volume can have none, the check is skipped. */
bool copies_estimate(Subject *subject, GError **error);

/* Creates or finishes the current snapshot, and keeps the results. */
bool copies_advance(Subject *subject, DriverOperation operation, GError **error);

/* Writes or erases the token, leaves the subject down, and takes a new snapshot. NULL on failure.
 */
TestSnapshot *copies_take(Subject *subject, bool with_token, GError **error);

/* Names a clone of the current snapshot, which the subject owns: a throw-away, or of its class. */
Subject *copies_name_clone(Subject *subject, bool temporary);

/* Makes the clone, and checks that it was not there before. */
bool copies_clone(Subject *clone, GError **error);

/* Sets the subject up, writes or erases the token, and tears it down. */
bool copies_set_token(Subject *subject, bool present, GError **error);

/* Sets the subject up, checks whether it has the token, and tears it down. `what` names it. */
bool copies_expect_token(Subject *subject, bool present, const char *what, GError **error);

/* The same for the current snapshot, through a throw-away clone, if the driver can make one. */
bool copies_expect_in_snapshot(Subject *subject, bool present, GError **error);

/* Ends a check that has looked into snapshots: deletes all, and skips it if it could not look. */
bool copies_conclude(Subject *subject, GError **error);

/* Deletes the subject's clones and snapshots. */
bool copies_delete_all(Subject *subject, GError **error);
