/* SPDX-License-Identifier: MIT */
/*
 * Snapshots. With a plugin that has none but clones volumes, a clone that is never used stands in.
 *
 * A plugin deletes by its own id, which a crash may lose. So a record is written before the call,
 * and a snapshot with a record but no id is asked for again, which CSI makes safe, to learn the id.
 */
#include "../lib/callbacks.h"
#include "fields.h"
#include "node.h"
#include "storage.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define FACT_ID "snapshot_id"
#define FACT_IS_VOLUME "is_volume"
#define FACT_READY "ready"

/* A record is one of these letters, and then the id once that is known. */
enum { MARK_SNAPSHOT = 's', MARK_VOLUME = 'v' };

typedef struct Copy {
    bool is_volume, ready;
    const char *id; /* the plugin's; NULL if it is not known */
    uint64_t bytes;
} Copy;

static const char *name_of(const Plugin *plugin, const struct berth_snapshot *snapshot)
{
    return berth->print(plugin->call, "berth-snapshot-%s", snapshot->id);
}

static berth_status write_record(const Plugin *plugin, const struct berth_snapshot *snapshot,
                                 const Copy *copy)
{
    return berth->write_record(plugin->call, name_of(plugin, snapshot),
                               berth->print(plugin->call, "%c%s",
                                            copy->is_volume ? MARK_VOLUME : MARK_SNAPSHOT,
                                            copy->id != NULL ? copy->id : ""));
}

/* `begun` becomes false if the plugin was never asked for this snapshot. */
static berth_status find_copy(const Plugin *plugin, const struct berth_snapshot *snapshot,
                              Copy *copy, bool *begun)
{
    const berth_values *facts = snapshot->facts;
    const char *record = NULL;

    *copy = (Copy){berth->number(facts, FACT_IS_VOLUME) != 0, berth->number(facts, FACT_READY) != 0,
                   berth->text(facts, FACT_ID), berth->number(facts, BERTH_KEY_BYTES)};
    *begun = copy->id != NULL;
    if (*begun)
        return BERTH_DONE;

    berth_status status = berth->read_record(plugin->call, name_of(plugin, snapshot), &record);
    if (status == BERTH_DONE && record != NULL && record[0] != '\0') {
        *begun = true;
        copy->is_volume = record[0] == MARK_VOLUME;
        copy->id = record[1] != '\0' ? record + 1 : NULL;
    }
    return status;
}

static berth_status ask_for_snapshot(Plugin *plugin, const char *name, Copy *copy)
{
    Csi__V1__CreateSnapshotRequest request = CSI__V1__CREATE_SNAPSHOT_REQUEST__INIT;

    request.name = as_field(name);
    request.source_volume_id = volume_id_of(plugin->volume);

    berth_status status =
        field_set_param(plugin, &request.base, "parameters", "snapshot_parameters");
    if (status == BERTH_DONE)
        status = plugin_call(plugin, SERVICE_CONTROLLER, "CreateSnapshot", CHANGES, &request.base);
    if (status != BERTH_DONE)
        return status;

    const Csi__V1__Snapshot *made = RESPONSE(plugin, CreateSnapshot)->snapshot;
    if (made == NULL || made->snapshot_id[0] == '\0') {
        plugin_lacks(plugin, "answered CreateSnapshot without a snapshot's id");
        return BERTH_UNCERTAIN;
    }
    *copy = (Copy){false, made->ready_to_use, berth->print(plugin->call, "%s", made->snapshot_id),
                   as_bytes(made->size_bytes)};
    return BERTH_DONE;
}

static berth_status ask_for_clone(Plugin *plugin, const char *name, Copy *copy)
{
    const Order order = {name, plugin->volume->bytes, NULL, volume_id_of(plugin->volume)};
    const Csi__V1__Volume *made = NULL;
    berth_status status = storage_create(plugin, &order, &made);

    if (status != BERTH_DONE)
        return status;
    *copy = (Copy){true, true, berth->print(plugin->call, "%s", made->volume_id),
                   as_bytes(made->capacity_bytes)};
    if (storage_is_copy(made, &order))
        return BERTH_DONE;
    plugin_lacks(plugin, "made a volume, but does not say that it is a copy");
    return BERTH_UNCERTAIN;
}

static berth_status ask_for_copy(Plugin *plugin, const struct berth_snapshot *snapshot, Copy *copy)
{
    return (copy->is_volume ? ask_for_clone : ask_for_snapshot)(plugin, name_of(plugin, snapshot),
                                                                copy);
}

static void give_results(const Plugin *plugin, const Copy *copy)
{
    berth_call *call = plugin->call;

    berth->set_text(call, FACT_ID, copy->id);
    berth->set_number(call, FACT_IS_VOLUME, copy->is_volume);
    berth->set_number(call, FACT_READY, copy->ready);
    berth->set_number(call, BERTH_KEY_BYTES,
                      copy->bytes != 0 ? copy->bytes : plugin->volume->bytes);
}

static berth_status require_copies(Plugin *plugin)
{
    berth_status status = plugin_learn(plugin, SERVICE_CONTROLLER);

    if (status != BERTH_DONE || CONTROLLER_CAN(plugin, CREATE_DELETE_SNAPSHOT) ||
        CONTROLLER_CAN(plugin, CLONE_VOLUME))
        return status;
    return plugin_lacks(plugin, "has neither snapshots nor clones; `berthctl export` copies the "
                                "volume while it is stopped, or with --live");
}

berth_status estimate_snapshot(berth_call *call, const struct berth_request *request,
                               struct berth_estimate *estimate)
{
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = require_copies(&plugin);

    /* CSI has a snapshot cut at one instant, but promises nothing of a clone. */
    if (status == BERTH_DONE && CONTROLLER_CAN(&plugin, CREATE_DELETE_SNAPSHOT))
        estimate->flags |= BERTH_SNAPSHOT_ATOMIC;
    return status;
}

/* Without this, the snapshot would lack what was written in the last half minute. */
static berth_status flush(berth_call *call, const struct berth_request *request)
{
    const char *path = berth->text(request->facts, FACT_PUBLISHED);

    if (path == NULL || (request->volume->flags & BERTH_VOLUME_BLOCK) != 0)
        return BERTH_DONE; /* Berth flushes a device itself */

    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = fd < 0 || syncfs(fd) < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    return code == 0 ? BERTH_DONE
                     : BERTH_OUTCOME(berth->fail_errno(call, code, "cannot flush %s", path));
}

berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_snapshot *snapshot = request->snapshot;
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    bool begun = false;
    Copy copy = {0};
    berth_status status = require_copies(&plugin);

    if (status == BERTH_DONE)
        status = find_copy(&plugin, snapshot, &copy, &begun);
    if (status == BERTH_DONE)
        status = flush(call, request);
    if (status == BERTH_DONE && !begun) {
        copy.is_volume = !CONTROLLER_CAN(&plugin, CREATE_DELETE_SNAPSHOT);
        status = write_record(&plugin, snapshot, &copy);
    }
    if (status != BERTH_DONE)
        return status;
    status = ask_for_copy(&plugin, snapshot, &copy);
    if (status == BERTH_DONE) {
        give_results(&plugin, &copy);
        return write_record(&plugin, snapshot, &copy);
    }
    /* Nothing was made, so delete_snapshot has nothing to ask for. */
    if (!begun && BERTH_OUTCOME(status) != BERTH_UNCERTAIN &&
        berth->write_record(call, name_of(&plugin, snapshot), NULL) != BERTH_DONE)
        return BERTH_UNCERTAIN;
    return status;
}

/* A plugin may still be uploading it. CSI has the same call repeated until it is ready. */
berth_status finish_snapshot(berth_call *call, const struct berth_request *request)
{
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    bool begun = false;
    Copy copy = {0};
    berth_status status = find_copy(&plugin, request->snapshot, &copy, &begun);

    if (status == BERTH_DONE && !begun)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "the snapshot was never taken");
    if (status == BERTH_DONE && !copy.ready)
        status = plugin_learn(&plugin, SERVICE_CONTROLLER);
    for (unsigned polls = 0; status == BERTH_DONE && !copy.ready; polls++) {
        berth->progress(call, polls + 1, 0);
        if (polls > 0 && !plugin_pause(&plugin, polls))
            return BERTH_OUTCOME(plugin_lacks(&plugin, "has not finished the snapshot in time"));
        status = ask_for_copy(&plugin, request->snapshot, &copy);
    }
    if (status == BERTH_DONE)
        give_results(&plugin, &copy);
    return status;
}

static berth_status delete_copy(Plugin *plugin, const Copy *copy)
{
    Csi__V1__DeleteSnapshotRequest request = CSI__V1__DELETE_SNAPSHOT_REQUEST__INIT;

    if (copy->is_volume)
        return storage_delete(plugin, copy->id);
    request.snapshot_id = as_field(copy->id);

    berth_status status =
        plugin_call(plugin, SERVICE_CONTROLLER, "DeleteSnapshot", CHANGES, &request.base);
    return plugin_said(plugin, GRPC_NOT_FOUND) ? BERTH_DONE : status;
}

/* Leaves the id NULL if the plugin has no such snapshot, and cannot make one. */
static berth_status recover_id(Plugin *plugin, const struct berth_snapshot *snapshot, Copy *copy)
{
    berth_status status = plugin_learn(plugin, SERVICE_CONTROLLER);

    if (status == BERTH_DONE)
        status = ask_for_copy(plugin, snapshot, copy);
    if (copy->id != NULL)
        return write_record(plugin, snapshot, copy);
    if (plugin_said(plugin, GRPC_NOT_FOUND))
        berth->log(plugin->call, BERTH_LOG_WARNING,
                   "the source is gone, so the CSI plugin cannot be asked for \"%s\"; if it has a "
                   "snapshot of that name, delete it there",
                   name_of(plugin, snapshot));
    /* A plugin that had the snapshot would have given it, whatever room it has left. */
    return BERTH_OUTCOME(status) == BERTH_FAILED && plugin->last.progress == GRPC_ANSWERED &&
                   BERTH_REASON(status) != BERTH_DENIED
               ? BERTH_DONE
               : status;
}

berth_status delete_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_snapshot *snapshot = request->snapshot;
    AUTO_PLUGIN plugin = plugin_open(call, snapshot->source);
    bool begun = false;
    Copy copy = {0};
    berth_status status = find_copy(&plugin, snapshot, &copy, &begun);

    if (status == BERTH_DONE && begun && copy.id == NULL)
        status = recover_id(&plugin, snapshot, &copy);
    if (status == BERTH_DONE && copy.id != NULL)
        status = delete_copy(&plugin, &copy);
    return status == BERTH_DONE ? berth->write_record(call, name_of(&plugin, snapshot), NULL)
                                : status;
}

berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    AUTO_PLUGIN plugin = plugin_open(call, volume);
    bool begun = false;
    Copy copy = {0};

    if (strcmp(plugin_socket(volume, SERVICE_CONTROLLER),
               plugin_socket(request->snapshot->source, SERVICE_CONTROLLER)) != 0)
        return plugin_lacks(&plugin, "is not the one that has the snapshot");

    berth_status status = find_copy(&plugin, request->snapshot, &copy, &begun);
    if (status == BERTH_DONE && copy.id == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "the snapshot is gone");
    if (status == BERTH_DONE)
        status = plugin_learn(&plugin, SERVICE_CONTROLLER);
    if (status != BERTH_DONE)
        return status;
    return storage_provide(
        &plugin,
        &(const Order){volume->name, volume->bytes > copy.bytes ? volume->bytes : copy.bytes,
                       copy.is_volume ? NULL : copy.id, copy.is_volume ? copy.id : NULL});
}
