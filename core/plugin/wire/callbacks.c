/* SPDX-License-Identifier: MIT */
#include "plugin/wire/callbacks.h"

#include "plugin/wire/proxy.h"
#include "plugin/wire/structs.h"

#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */
/* clang-format off */

/* First, each row becomes a stub and an invoker. */
#define INVOKER(name, ...) \
    static berth_status invoke_##name(Call *call, const CallbackObjects *objects G_GNUC_UNUSED, \
                                      const struct berth_request *request G_GNUC_UNUSED, \
                                      void *figures G_GNUC_UNUSED) \
    { return __VA_ARGS__; }
#define PLAIN(name) \
    static berth_status stub_##name(Call *call) \
    { return proxy_forward(call, #name, NULL, NULL); } \
    INVOKER(name, call->driver->table.name(call))
#define VOLUME(name) \
    static berth_status stub_##name(Call *call, const struct berth_volume *volume) \
    { return proxy_forward(call, #name, &(struct berth_request){.volume = volume}, NULL); } \
    INVOKER(name, call->driver->table.name(call, request->volume))
#define REQUEST(name) \
    static berth_status stub_##name(Call *call, const struct berth_request *request) \
    { return proxy_forward(call, #name, request, NULL); } \
    INVOKER(name, call->driver->table.name(call, request))
#define FIGURES(name, type) \
    static berth_status stub_##name(Call *call, const struct berth_request *request, \
                                    struct berth_##type *figures) \
    { return proxy_forward(call, #name, request, figures); } \
    INVOKER(name, call->driver->table.name(call, request, figures))
#define METHOD(type, name) \
    static berth_status stub_##name(const struct berth_##type *self G_GNUC_UNUSED, Call *call, \
                                    const struct berth_request *request) \
    { return proxy_forward(call, #name, request, NULL); } \
    INVOKER(name, objects->type.name(objects->own_##type, call, request))
#include "plugin/wire/callback-table.h"
#undef PLAIN
#undef VOLUME
#undef REQUEST
#undef FIGURES
#undef METHOD

/* Then it becomes a Callback. _Generic makes a stub of the wrong type a compile error. */
#define OWNER_OF(type) _Generic((struct berth_##type *)0, struct berth_driver *: OWNER_IS_DRIVER, \
    struct berth_mounter *: OWNER_IS_MOUNTER, struct berth_attacher *: OWNER_IS_ATTACHER)
#define ROW(type, member) \
    .name = #member, .owner = OWNER_OF(type), .offset = offsetof(struct berth_##type, member), \
    .stub = _Generic(((struct berth_##type *)0)->member, \
                     __typeof__(&stub_##member): (void (*)(void))stub_##member), \
    .invoke = invoke_##member
#define PLAIN(name) {ROW(driver, name)},
#define VOLUME(name) {ROW(driver, name)},
#define REQUEST(name) {ROW(driver, name)},
#define FIGURES(name, type) {ROW(driver, name), .figures = #type, .layout = &type##_layout},
#define METHOD(type, name) {ROW(type, name)},

static const Callback callbacks[] = {
#include "plugin/wire/callback-table.h"
    {0},
};

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

const Callback *callback_find(const char *name)
{
    for (const Callback *callback = callbacks; callback->name != NULL; callback++) {
        if (g_strcmp0(callback->name, name) == 0)
            return callback;
    }
    return NULL;
}

bool callback_is_in(const Callback *callback, const void *table)
{
    void (*function)(void) = NULL;

    memcpy((void *)&function, (const char *)table + callback->offset, sizeof function);
    return function != NULL;
}

void callbacks_list(CallbackOwner owner, const void *table, json_t *names)
{
    for (const Callback *callback = callbacks; callback->name != NULL; callback++) {
        if (callback->owner == owner && callback_is_in(callback, table))
            push_json(names, text_to_json(callback->name));
    }
}

bool callbacks_install(CallbackOwner owner, void *table, const json_t *names)
{
    bool any = false;

    FOR_EACH_JSON(name, names) {
        const Callback *callback = callback_find(json_string_value(name));

        if (callback != NULL && callback->owner == owner) {
            memcpy((char *)table + callback->offset, (const void *)&callback->stub,
                   sizeof callback->stub);
            any = true;
        }
    }
    return any;
}

bool callbacks_have(const json_t *names, const char *name)
{
    FOR_EACH_JSON(listed, names) {
        if (g_strcmp0(json_string_value(listed), name) == 0)
            return true;
    }
    return false;
}
