/* SPDX-License-Identifier: MIT */
/* Checks that keep a cluster's objects, which every node has, apart from one node's own. */
#pragma once

#include "model/validate.h"

/* Reports each edit that mixes the two, or that names another node. */
void sharing_validate(const Change *change, const Surroundings *surroundings, Problems *problems);

/* This node's object that has a name which the cluster's `spec` has or refers to, if any. */
const Spec *sharing_find_clash(const Catalog *catalog, const Spec *spec);
