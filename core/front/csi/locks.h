/* SPDX-License-Identifier: MIT */
/* Lets the calls that look at an object and then change it take turns. */
#pragma once

#include "front/csi/plugin.h"

typedef struct NameLock NameLock;

/* Waits for the name's turn. If the client gives up first, it fails the call and returns NULL. */
NameLock *name_lock(GrpcCall *call, const char *kind, const char *name);

void name_unlock(NameLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NameLock, name_unlock)
