/* SPDX-License-Identifier: MIT */
#include "engine/volumes.h"

#include "base/each.h"
#include "engine/private.h"
#include "plan/desired.h"

/* The same volume, but writable. A turn will act on whatever the caller changes. */
static Volume *edit(Engine *engine, const Volume *volume)
{
    engine_wake(engine);
    return world_find_volume(engine->world, volume->name);
}

void engine_retry(Engine *engine, const Volume *volume, bool acknowledge)
{
    if (acknowledge)
        volume_forget_stale(edit(engine, volume));
    volume_retry(engine->world, edit(engine, volume));
}

void engine_retry_all(Engine *engine, const char *driver)
{
    FOR_EACH_VALUE(Volume, volume, engine->world->unsettled) {
        const Spec *spec = volume_current(volume);

        if (driver == NULL || (spec != NULL && g_strcmp0(spec->served_by, driver) == 0))
            volume_retry(engine->world, volume);
    }
    engine_wake(engine);
}

void engine_measure(Engine *engine, const Volume *volume, Measure measure)
{
    volume_request_measure(engine->world, edit(engine, volume), measure);
}

void engine_verify(Engine *engine, const Volume *volume)
{
    volume_suspect(engine->world, edit(engine, volume));
}

void engine_start_operation(Engine *engine, const Volume *volume, Operation operation)
{
    operation_start(engine->world, edit(engine, volume), operation);
}

void engine_cancel_format(Engine *engine, const Volume *volume)
{
    operation_withdraw(engine->world, edit(engine, volume), "the format was called off");
    engine_log(engine, "volume", volume->name, "cancelled", true,
               "its format is called off, as nobody waits for it; nothing was erased");
}

Procedure *engine_start_procedure(Engine *engine, const ProcedureRequest *request, GError **error)
{
    engine_wake(engine);
    return procedure_start(engine->world, request, error);
}

bool engine_cancel_procedure(Engine *engine, Procedure *procedure)
{
    engine_wake(engine);
    return procedure_cancel(engine->world, procedure);
}

void engine_release_procedure(Engine *engine, Procedure *procedure)
{
    procedure_release(engine->world, procedure);
}

/* The rows are removed from the journal first, so that a failed write changes nothing in memory. */
bool engine_forget(Engine *engine, const GPtrArray *storages, GError **error)
{
    g_autoptr(Batch) removals = batch_new();

    removals->durable = true;
    FOR_EACH(const Storage, storage, storages) {
        batch_add(removals, table_name(TABLE_STORAGE), storage->key, NULL);
        /* A write that fails may still have reached the disk. The next commit puts that right. */
        world_mark_unsaved(engine->world, TABLE_STORAGE, storage->key);
    }
    engine_wake(engine);
    if (!journal_write(engine->journal, removals, error))
        return false;
    FOR_EACH(Storage, storage, storages)
        world_forget(engine->world, storage);
    return true;
}

void engine_drain(Engine *engine, bool drained)
{
    if (drained == engine->world->draining)
        return;
    world_set_drained(engine->world, drained);
    engine_log(engine, "node", world_node_name(engine->world), "drain", false, "%s",
               drained ? "network volumes are taken down" : "network volumes may be mounted again");
}

void engine_end_holder(Engine *engine, const char *name)
{
    desired_end_holders(engine->world, name);
    engine_wake(engine);
}

void engine_set_creator(Engine *engine, const char *claim, const char *creator)
{
    desired_set_engine(engine->world, claim, creator);
}
