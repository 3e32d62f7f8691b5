/* SPDX-License-Identifier: MIT */
/* The user namespace that tells the kernel how an idmapped mount shows users and groups. */
#pragma once

#include "base/error.h"

/* A descriptor of a new namespace with that mapping (see model/idmap.h), or -1. */
int idmap_open_namespace(const char *idmap, GError **error);
