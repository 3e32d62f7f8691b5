/* SPDX-License-Identifier: MIT */
/* A request from the wire becomes a call of the shared object's callback. */
#include "base/each.h"
#include "base/timer.h"
#include "plugin/wire/bridge.h"
#include "plugin/wire/callbacks.h"
#include "plugin/wire/context.h"
#include "plugin/wire/reply.h"
#include "plugin/wire/structs.h"

#include <string.h>

/* A call that is under way. */
typedef struct Served {
    Context context;
    uint64_t id;
    const char *name;
    const Callback *callback; /* NULL for new_mounter and new_attacher */
    json_t *reply;
} Served;

static GMutex lock; /* guards `under_way` */
static GCond begun;
static GList *under_way; /* of Served */

static berth_status refuse_unknown(Call *call, const char *name)
{
    return call_refuse(call, BERTH_FAILED | BERTH_UNSUPPORTED, "the driver has no %s", name);
}

/* Calls the callback, which `table` should have. */
static berth_status use_callback(Served *served, const void *table, const CallbackObjects *objects,
                                 const struct berth_request *request)
{
    const Callback *callback = served->callback;
    const Layout *layout = callback->layout;
    Call *call = &served->context.call;

    if (!callback_is_in(callback, table))
        return refuse_unknown(call, served->name);
    if (layout == NULL)
        return callback->invoke(call, objects, request, NULL);

    g_autofree void *figures = g_malloc0(layout->size);
    memcpy(figures, &layout->size, sizeof layout->size);
    if (layout == &estimate_layout)
        ((struct berth_estimate *)figures)->flags = snapshot_default_flags(&call->driver->table);

    berth_status status = callback->invoke(call, objects, request, figures);
    put_json(served->reply, callback->figures, json_object());
    layout_write(layout->members, figures, json_object_get(served->reply, callback->figures));
    return status;
}

/* Calls a callback of the mounter or attacher; or for its factory, lists those that it has. */
static berth_status use_object(Served *served, CallbackOwner owner, const void *table,
                               const CallbackObjects *objects, const struct berth_request *request)
{
    if (served->callback != NULL)
        return use_callback(served, table, objects, request);
    put_json(served->reply, "callbacks", json_array());
    callbacks_list(owner, table, json_object_get(served->reply, "callbacks"));
    return BERTH_DONE;
}

static berth_status use_mounter(Served *served, Call *call, const struct berth_request *request)
{
    CallbackObjects objects = {0};
    berth_status status =
        call->driver->table.new_mounter(call, request->volume, &objects.own_mounter);

    if (status != BERTH_DONE)
        return status;
    if (objects.own_mounter == NULL)
        return call_refuse(call, BERTH_FAILED, "the driver gave no mounter");
    COPY_TABLE(&objects.mounter, objects.own_mounter);
    layout_write(mounter_layout.members, &objects.mounter, served->reply);
    status = use_object(served, OWNER_IS_MOUNTER, &objects.mounter, &objects, request);
    if (objects.mounter.destroy != NULL)
        objects.mounter.destroy(objects.own_mounter);
    return status;
}

static berth_status use_attacher(Served *served, Call *call, const struct berth_request *request)
{
    CallbackObjects objects = {0};
    berth_status status =
        call->driver->table.new_attacher(call, request->volume, &objects.own_attacher);

    if (status != BERTH_DONE)
        return status;
    if (objects.own_attacher == NULL)
        return call_refuse(call, BERTH_FAILED, "the driver gave no attacher");
    COPY_TABLE(&objects.attacher, objects.own_attacher);
    status = use_object(served, OWNER_IS_ATTACHER, &objects.attacher, &objects, request);
    if (objects.attacher.destroy != NULL)
        objects.attacher.destroy(objects.own_attacher);
    return status;
}

static bool concerns(const Served *served, CallbackOwner owner, const char *factory)
{
    return served->callback != NULL ? served->callback->owner == owner
                                    : g_strcmp0(served->name, factory) == 0;
}

static berth_status invoke(Call *call, const struct berth_request *request)
{
    Served *served = CONTAINER_OF(call, Served, context.call);
    const struct berth_driver *table = &call->driver->table;

    if (concerns(served, OWNER_IS_MOUNTER, "new_mounter") && table->new_mounter != NULL)
        return use_mounter(served, call, request);
    if (concerns(served, OWNER_IS_ATTACHER, "new_attacher") && table->new_attacher != NULL)
        return use_attacher(served, call, request);
    if (served->callback != NULL && served->callback->owner == OWNER_IS_DRIVER)
        return use_callback(served, table, NULL, request);
    return refuse_unknown(call, served->name);
}

static void make_call(Call *call, const json_t *message)
{
    g_autoptr(GPtrArray) arena = g_ptr_array_new_with_free_func(g_free);
    struct berth_request request = {.size = sizeof request};
    GError *error = NULL;

    call_begin(call);
    /* An operation may take several callbacks, and each adds to the results of the last. */
    put_all(call->results, json_object_get(json_object_get(message, "host"), "results"));
    (void)call_end(call, layout_read(request_layout.members, message, &request, arena, &error)
                             ? call_invoke(call, invoke, &request)
                             : call_fail(call, BERTH_FAILED, error)); /* the call has its outcome */
}

json_t *bridge_call(Driver *driver, const json_t *request)
{
    const char *name = get_text(request, "call");
    Served served = {.id = get_number(request, "id"),
                     .name = name,
                     .callback = callback_find(name),
                     .reply = json_object()};

    context_read(&served.context, request, NULL);
    served.context.call.driver = driver;
    g_mutex_lock(&lock);
    under_way = g_list_prepend(under_way, &served);
    g_cond_signal(&begun);
    g_mutex_unlock(&lock);

    make_call(&served.context.call, request);

    g_mutex_lock(&lock);
    under_way = g_list_remove(under_way, &served);
    g_mutex_unlock(&lock);
    reply_write(served.reply, &served.context.call);
    context_clear(&served.context);
    return served.reply;
}

void bridge_await_call(void)
{
    LOCK_SCOPE(&lock);

    while (under_way == NULL)
        g_cond_wait(&begun, &lock);
}

/* A request for each call under way. The answer to either service says if it is cancelled. */
static json_t *list_reports(void)
{
    json_t *reports = json_array();

    LOCK_SCOPE(&lock);
    for (const GList *item = under_way; item != NULL; item = item->next) {
        const Served *served = item->data;
        const Watch *watch = &served->context.watch;
        json_t *report = json_object();

        put_text(report, "service", watch->done > 0 ? "progress" : "cancelled");
        put_number(report, "id", served->id);
        put_number(report, "done", watch->done);
        put_number(report, "total", watch->total);
        push_json(reports, report);
    }
    return reports;
}

static void cancel(uint64_t id)
{
    LOCK_SCOPE(&lock);

    for (const GList *item = under_way; item != NULL; item = item->next) {
        Served *served = item->data;

        if (served->id == id)
            served->context.watch.cancelled = true;
    }
}

void bridge_follow_calls(nng_socket services)
{
    g_autoptr(json_t) reports = list_reports();

    /* What fails is tried again at the next look. */
    FOR_EACH_JSON(report, reports) {
        nng_msg *message = bridge_pack(json_incref(report));

        if (message == NULL || nng_sendmsg(services, message, 0) != 0) {
            nng_msg_free(message);
            return;
        }

        g_autoptr(json_t) answer =
            nng_recvmsg(services, &message, 0) == 0 ? bridge_unpack(message) : NULL;
        if (get_flag(answer, "cancelled"))
            cancel(get_number(report, "id"));
    }
}
