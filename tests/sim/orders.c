/* SPDX-License-Identifier: MIT */
/* The commands that start a procedure, and whether each has done what it says. */
#include "sim.h"

typedef struct Order {
    ProcedureKind kind;
    Procedure *procedure;
    char *name;
    bool cancelled;
} Order;

static const char *const verbs[PROCEDURE_KIND_COUNT] = {
    [PROCEDURE_SNAPSHOT] = "snapshot", [PROCEDURE_STOP] = "stop",     [PROCEDURE_START] = "start",
    [PROCEDURE_RESTORE] = "restore",   [PROCEDURE_EXPORT] = "export", [PROCEDURE_IMPORT] = "import",
    [PROCEDURE_MOVE] = "move",         [PROCEDURE_TRIM] = "trim",     [PROCEDURE_FSCK] = "fsck",
    [PROCEDURE_REKEY] = "rekey",
};

static void give(Sim *sim, ProcedureKind kind, const char *name, const char *second)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *own = g_strdup(name);
    const ProcedureRequest request = {
        .kind = kind,
        .names = (const char *const[]){own, second, NULL},
        .live = sim_chance(sim, 50),
        .class_name =
            kind == PROCEDURE_MOVE && sim_chance(sim, 80) ? admin_pick_name(sim, KIND_CLASS) : NULL,
        .repair = sim_chance(sim, 50),
        .may_decrypt = sim_chance(sim, 70),
        .fd = -1,
        .now = sim->now,
    };
    Procedure *procedure = engine_start_procedure(sim->engine, &request, &error);

    sim_log(sim, "%s %s %s: %s", verbs[kind], own, second != NULL ? second : "",
            error != NULL ? error->message : "begun");
    if (procedure != NULL)
        g_ptr_array_add(
            sim->orders,
            g_memdup(&(Order){kind, procedure, g_steal_pointer(&own), false}, sizeof(Order)));
}

static const char *pick_source(Sim *sim)
{
    return admin_pick_name(sim, sim_chance(sim, 60) ? KIND_CLAIM : KIND_VOLUME);
}

void orders_give_one(Sim *sim)
{
    static const ProcedureKind kinds[] = {PROCEDURE_SNAPSHOT, PROCEDURE_SNAPSHOT, PROCEDURE_STOP,
                                          PROCEDURE_START,    PROCEDURE_RESTORE,  PROCEDURE_RESTORE,
                                          PROCEDURE_EXPORT,   PROCEDURE_IMPORT,   PROCEDURE_MOVE,
                                          PROCEDURE_MOVE,     PROCEDURE_TRIM,     PROCEDURE_FSCK,
                                          PROCEDURE_FSCK,     PROCEDURE_REKEY};
    ProcedureKind kind = kinds[sim_pick(sim, G_N_ELEMENTS(kinds))];

    if (sim->orders->len > 0 && sim_chance(sim, 20)) {
        Order *order = sim->orders->pdata[sim_pick(sim, sim->orders->len)];

        order->cancelled =
            engine_cancel_procedure(sim->engine, order->procedure) || order->cancelled;
        sim_log(sim, "cancel %s %s: %s", verbs[order->kind], order->name,
                order->cancelled ? "called off" : "goes on");
    } else if (kind == PROCEDURE_RESTORE || (kind == PROCEDURE_EXPORT && sim_chance(sim, 50))) {
        give(sim, kind, admin_pick_name(sim, KIND_SNAPSHOT), NULL);
    } else {
        const char *second =
            kind == PROCEDURE_SNAPSHOT && sim_chance(sim, 30) ? pick_source(sim) : NULL;

        give(sim, kind,
             kind == PROCEDURE_MOVE ? admin_pick_name(sim, KIND_CLAIM) : pick_source(sim), second);
    }
}

void orders_start_all(Sim *sim)
{
    g_autoptr(GPtrArray) volumes = catalog_sorted(sim->world->catalog, KIND_VOLUME);

    FOR_EACH(const Spec, volume, volumes) {
        if (world_find_volume(sim->world, volume->name)->stopped)
            give(sim, PROCEDURE_START, volume->name, NULL);
    }
}

static void end_order(Sim *sim, guint index)
{
    g_autofree Order *order = g_ptr_array_remove_index(sim->orders, index);

    engine_release_procedure(sim->engine, order->procedure);
    g_free(order->name);
}

void orders_review(Sim *sim)
{
    for (guint i = sim->orders->len; i-- > 0;) {
        const Order *order = sim->orders->pdata[i];
        const ProcedureStatus *status = procedure_status(order->procedure);

        if (status->state == PROCEDURE_RUNNING)
            continue;
        sim_log(sim, "  %s %s has ended: %s", verbs[order->kind], order->name,
                status->error != NULL ? status->error->message : "done");
        REQUIRE(sim, !order->cancelled || status->state == PROCEDURE_FAILED,
                "rule 11: %s %s is done, though it was called off", verbs[order->kind],
                order->name);
        sim->procedures_done += status->state == PROCEDURE_DONE;
        end_order(sim, i);
    }
}

void orders_drop_all(Sim *sim)
{
    while (sim->orders->len > 0)
        end_order(sim, 0);
}
