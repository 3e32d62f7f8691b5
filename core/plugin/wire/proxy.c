/* SPDX-License-Identifier: MIT */
#include "plugin/wire/proxy.h"

#include "plugin/isolation.h"
#include "plugin/wire/callbacks.h"
#include "plugin/wire/context.h"
#include "plugin/wire/reply.h"
#include "plugin/wire/structs.h"

/* Makes the call, and takes in its reply. Unless there was none, that is left in `reply`. */
static berth_status ask(Call *call, const char *name, const struct berth_request *request,
                        json_t **reply)
{
    g_autoptr(json_t) message = json_with("call", text_to_json(name));
    GError *error = NULL;
    Outcome outcome = OUTCOME_UNCERTAIN;

    context_write(call, message);
    if (request != NULL)
        layout_write(request_layout.members, request, message);
    *reply = isolation_ask(call->driver->isolation, call, message, &outcome, &error);
    return *reply != NULL ? reply_read(call, *reply) : call_fail(call, outcome, error);
}

berth_status proxy_forward(Call *call, const char *name, const struct berth_request *request,
                           void *figures)
{
    const Callback *callback = callback_find(name);
    g_autoptr(json_t) reply = NULL;
    berth_status status = ask(call, name, request, &reply);

    if (status != BERTH_DONE || callback->figures == NULL)
        return status;
    return reply_read_struct(call, json_object_get(reply, callback->figures), callback->layout,
                             figures);
}

/*
 * What a volume's mounter or attacher is like, in `object`. The description says that, unless the
 * driver has the `factory`, whose reply then overrides it.
 */
static berth_status describe_object(Call *call, const char *factory,
                                    const struct berth_volume *volume, json_t *object)
{
    static const char *const keys[] = {"callbacks", "attributes"};
    const json_t *description = call->driver->description;
    g_autoptr(json_t) reply = NULL;
    berth_status status =
        callbacks_have(json_object_get(description, "callbacks"), factory)
            ? ask(call, factory, &(struct berth_request){.volume = volume}, &reply)
            : BERTH_DONE;

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        json_t *own = json_object_get(reply, keys[i]);
        bool given = own != NULL && !json_is_null(own);

        put_json(object, keys[i], json_incref(given ? own : json_object_get(description, keys[i])));
    }
    return status;
}

static void destroy_mounter(const struct berth_mounter *self)
{
    g_free((gpointer)self);
}

static berth_status new_mounter(Call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    g_autoptr(json_t) object = json_object();
    g_autofree struct berth_mounter *made = g_new(struct berth_mounter, 1);
    berth_status status = describe_object(call, "new_mounter", volume, object);

    *made = (struct berth_mounter){.size = sizeof *made, .destroy = destroy_mounter};
    if (status == BERTH_DONE)
        status = reply_read_struct(call, object, &mounter_layout, made);
    if (status != BERTH_DONE)
        return status;
    (void)callbacks_install(OWNER_IS_MOUNTER, made, json_object_get(object, "callbacks"));
    *mounter = g_steal_pointer(&made);
    return BERTH_DONE;
}

static void destroy_attacher(const struct berth_attacher *self)
{
    g_free((gpointer)self);
}

static berth_status new_attacher(Call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    g_autoptr(json_t) object = json_object();
    berth_status status = describe_object(call, "new_attacher", volume, object);

    if (status != BERTH_DONE)
        return status;

    struct berth_attacher *made = g_new(struct berth_attacher, 1);
    *made = (struct berth_attacher){.size = sizeof *made, .destroy = destroy_attacher};
    (void)callbacks_install(OWNER_IS_ATTACHER, made, json_object_get(object, "callbacks"));
    *attacher = made;
    return BERTH_DONE;
}

/* Events are no calls: route.c has them published. This only shows that the driver hears them. */
static void notify(Call *call G_GNUC_UNUSED, const struct berth_event *event G_GNUC_UNUSED)
{
}

void proxy_install(struct berth_driver *table, const json_t *names)
{
    (void)callbacks_install(OWNER_IS_DRIVER, table, names);
    if (callbacks_have(names, "new_mounter") ||
        callbacks_install(OWNER_IS_MOUNTER, &(struct berth_mounter){0}, names))
        table->new_mounter = new_mounter;
    if (callbacks_have(names, "new_attacher") ||
        callbacks_install(OWNER_IS_ATTACHER, &(struct berth_attacher){0}, names))
        table->new_attacher = new_attacher;
    if (callbacks_have(names, "notify"))
        table->notify = notify;
}
