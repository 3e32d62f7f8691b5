/* SPDX-License-Identifier: MIT */
/*
 * Berth's own changes to a cluster's objects. They are made in etcd, and reach the catalog from
 * there, so here they are only drafted.
 */
#pragma once

#include "model/change.h"
#include "plan/state.h"

/*
 * Makes the next change that is due, of at most `most` edits, in the catalog; the caller must take
 * it back and free it. Every node runs the binder this way, and so learns why a claim is pending.
 */
Change *propose_change(World *world, const char *cluster, guint most);
