/* SPDX-License-Identifier: MIT */
/*
 * A driver's callbacks by name, for both ends of the wire. In Berth, the table of a driver that
 * runs elsewhere is filled with stubs, so the rest of plugin/ calls it as it does any other.
 */
#pragma once

#include "plugin/call.h"
#include "plugin/wire/layout.h"

/* The struct of the header that has a callback. */
typedef enum CallbackOwner { OWNER_IS_DRIVER, OWNER_IS_MOUNTER, OWNER_IS_ATTACHER } CallbackOwner;

/* A mounter or attacher as its driver gave it, and a copy that is padded to this build's size. */
typedef struct CallbackObjects {
    const struct berth_mounter *own_mounter;
    const struct berth_attacher *own_attacher;
    struct berth_mounter mounter;
    struct berth_attacher attacher;
} CallbackObjects;

/* One row of callback-table.h. */
typedef struct Callback {
    const char *name;
    CallbackOwner owner;
    size_t offset;      /* in its owner */
    void (*stub)(void); /* of the callback's own type; it forwards the call */
    /* Calls the callback of a driver that is loaded here. */
    berth_status (*invoke)(Call *call, const CallbackObjects *objects,
                           const struct berth_request *request, void *figures);
    const char *figures; /* the key of the struct that it fills in; or NULL */
    const Layout *layout;
} Callback;

/* NULL if there is none of that name. */
const Callback *callback_find(const char *name);

/* Whether `table`, which is the struct that owns such a callback, has it. */
bool callback_is_in(const Callback *callback, const void *table);

/* Adds the names of the callbacks in `table` to a list. */
void callbacks_list(CallbackOwner owner, const void *table, json_t *names);

/* Puts a stub into `table` for each of its callbacks in the list. False if there was none. */
bool callbacks_install(CallbackOwner owner, void *table, const json_t *names);

/* Whether a list of names has that one. */
bool callbacks_have(const json_t *names, const char *name);
