/* SPDX-License-Identifier: MIT */
/* The nodes: what api/ does around the cluster, and the disks that their machines share. */
#include "rig.h"

#include "config/files.h"
#include "model/validate.h"

enum { ROUND_LIMIT = 20000, TICK_MS = 250 };

Rig *current_rig;

Node *node_enter(Node *node)
{
    current_sim = node->sim;
    return node;
}

Node *node_current(void)
{
    Node *node = current_rig->nodes;

    while (node->sim != current_sim)
        node++;
    return node;
}

static void before_plan(EngineHooks *hooks G_GNUC_UNUSED)
{
    Node *node = node_current();

    node->cluster = cluster_configure(node->cluster, node->sim->engine);
    cluster_review(node->cluster);
}

static bool defers_step(EngineHooks *hooks, Step *step)
{
    const Node *node = node_current();

    return node->plain_hooks.defers_step(hooks, step) || cluster_takes_step(node->cluster, step);
}

static void after_launch(EngineHooks *hooks G_GNUC_UNUSED)
{
    cluster_act(node_current()->cluster);
}

Rig *rig_new(guint32 seed, bool verbose)
{
    static const char *const names[NODES] = {"a", "b", "c"};
    Rig *rig = g_new(Rig, 1);

    *rig = (Rig){
        .store = store_new(),
        .messages = g_ptr_array_new_with_free_func(message_free),
        .leases = g_hash_table_new(NULL, NULL),
        .part_bytes = G_MAXSIZE,
        .now = G_USEC_PER_SEC,
        .random = g_rand_new_with_seed(seed),
    };
    current_rig = rig;
    g_random_set_seed(seed); /* for the cluster's ids and tokens */
    for (size_t i = 0; i < NODES; i++) {
        Sim *sim = sim_new(seed);

        rig->nodes[i] = (Node){names[i], sim, .plain_hooks = sim->hooks, .down = true};
        sim->verbose = verbose;
        sim->hooks.before_plan = before_plan;
        sim->hooks.defers_step = defers_step;
        sim->hooks.after_launch = after_launch;
    }
    return rig;
}

static void finish_task(Node *node)
{
    Task *task = g_queue_pop_head(&node->sim->tasks);

    task->work(task);
    task->finish(task);
}

static void leave_cluster(Node *node)
{
    g_clear_pointer(&node_enter(node)->cluster, cluster_free);
    while (node->sim->tasks.length > 0)
        finish_task(node);
}

void rig_free(Rig *rig)
{
    for (Node *node = rig->nodes; node < rig->nodes + NODES; node++) {
        leave_cluster(node);
        sim_free(g_steal_pointer(&node->sim));
        g_free(node->own_objects);
    }
    store_clear(&rig->store);
    g_ptr_array_unref(rig->messages);
    g_hash_table_unref(rig->leases);
    g_rand_free(rig->random);
    g_free(rig);
}

static Manifest *read_text(Owner owner, const char *text, Problems *problems)
{
    Manifest *manifest = manifest_new(owner);

    config_add_text(manifest, "t.conf", text, strlen(text), problems);
    return manifest;
}

/* As in berthd, a configuration that is refused leaves the last one in force. */
void node_start(Node *node)
{
    g_autofree char *text = g_strdup_printf("node = { name = \"%s\"; }; cluster = { endpoints = [ "
                                            "\"http://etcd\" ]; lease = \"%ds\"; }; %s",
                                            node->name, LEASE_MS / 1000,
                                            node->own_objects != NULL ? node->own_objects : "");
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Manifest) manifest = read_text(OWNER_CONFIG, text, problems);

    REQUIRE(node->sim, problems_fatal(problems) == 0, "this cannot be read: %s", text);
    sim_log(node->sim, "%s loads: %s", node->name, text);
    node->down = false;
    (void)daemon_submit(node_enter(node)->sim, manifest, problems);
    engine_wake(node->sim->engine);
}

/* The machines have a Disk each for the same storage, so what one has written goes to the others.
 */
static void share_disks(const Node *from)
{
    FOR_EACH_VALUE(const Disk, disk, from->sim->disks) {
        for (const Node *node = current_rig->nodes; node < current_rig->nodes + NODES; node++) {
            Disk *twin =
                machine_disk(node->sim, &(Spec){.kind = KIND_VOLUME, .storage = disk->key});

            if (disk->open || disk->spoiled) {
                twin->contents = disk->contents;
                twin->has_data = disk->has_data;
            }
            REQUIRE(node->sim, twin == disk || !twin->open || !disk->open,
                    "%s and %s both have %s open", from->name, node->name, disk->key);
        }
    }
}

void node_stop(Node *node, bool reboot)
{
    sim_log(node->sim, "%s stops", node->name);
    leave_cluster(node);
    /* A step that is cut short is the first simulation's concern. */
    FOR_EACH(SimCall, call, node->sim->calls)
        call->performed = true;
    daemon_crash(node->sim, reboot);
    node->down = true;
}

bool node_turn(Node *node)
{
    if (node->down)
        return false;

    Sim *sim = node_enter(node)->sim;
    for (Timer *timer;
         (timer = g_queue_peek_head(&sim->timers)) != NULL && timer->due <= sim->now;) {
        timer_cancel(timer);
        timer->fire(timer);
    }
    if (sim->engine->turn.place == NULL)
        return false;
    daemon_turn(sim);
    return true;
}

/* The storage admits every node here. The order of attach and detach is the planners' concern. */
static void perform(Node *node, guint index)
{
    const Step *step = ((const SimCall *)node->sim->calls->pdata[index])->step;
    Disk *disk = step->spec != NULL ? machine_disk(node->sim, step->spec) : NULL;

    if (step->kind == STEP_OPEN || step->kind == STEP_RECYCLE)
        disk->attached = step->kind == STEP_OPEN;
    daemon_advance(node->sim, index, step->kind == node->failing_step ? FAULT_FAILED : FAULT_NONE);
    share_disks(node);
    if (disk != NULL)
        disk->spoiled = false;
}

bool node_work(Node *node)
{
    Sim *sim = node_enter(node)->sim;

    if (sim->tasks.length > 0 && !node->calls_held) {
        finish_task(node);
        return true;
    }
    for (guint i = 0; i < sim->calls->len; i++) {
        const SimCall *call = sim->calls->pdata[i];

        if (call->step->kind == node->held_step)
            continue;
        if (call->performed)
            daemon_advance(sim, i, FAULT_NONE);
        else
            perform(node, i);
        return true;
    }
    return false;
}

bool node_has(const Node *node, const char *path)
{
    g_autofree char *key = g_strconcat("disk:", path, NULL);
    const Disk *disk = g_hash_table_lookup(node->sim->disks, key);

    return disk != NULL && disk->open;
}

void rig_settle(Rig *rig)
{
    bool happened = true;

    for (unsigned round = 0; happened; round++) {
        RIG_REQUIRE(rig, round < ROUND_LIMIT, "it never comes to rest");
        happened = false;
        for (Node *node = rig->nodes; node < rig->nodes + NODES; node++)
            happened = node_turn(node) || node_work(node) || happened;
        for (guint i = 0; i < rig->messages->len; i++)
            happened = message_advance(rig, rig->messages->pdata[i]) || happened;
    }
}

void rig_pass_time(Rig *rig, unsigned milliseconds)
{
    rig->now += (int64_t)milliseconds * 1000;
    for (Node *node = rig->nodes; node < rig->nodes + NODES; node++)
        node->sim->now = rig->now;
    leases_expire(rig);
}

void rig_run(Rig *rig, unsigned milliseconds)
{
    rig_settle(rig);
    for (unsigned passed = 0; passed < milliseconds; passed += TICK_MS) {
        rig_pass_time(rig, TICK_MS);
        rig_settle(rig);
    }
}

static void expect_success(gpointer rig, const char *failure)
{
    RIG_REQUIRE((Rig *)rig, failure == NULL, "resume fails: %s", failure);
}

static void drain_all(Rig *rig, bool drained)
{
    for (Node *node = rig->nodes; node < rig->nodes + NODES; node++) {
        engine_drain(node_enter(node)->sim->engine, drained);
        engine_wake(node->sim->engine);
    }
    rig_run(rig, 2 * LEASE_MS);
}

void rig_resume(Rig *rig, Node *asked)
{
    g_autoptr(GError) error = NULL;

    RIG_REQUIRE(rig, !cluster_resume(node_enter(asked)->cluster, true, expect_success, rig, NULL),
                "it resumes undrained");
    drain_all(rig, true);
    RIG_REQUIRE(rig, cluster_resume(node_enter(asked)->cluster, false, expect_success, rig, &error),
                "it does not resume: %s", error->message);
    rig_run(rig, LEASE_MS);
    drain_all(rig, false);
}

static void answer(Proposal *proposal, const Change *change G_GNUC_UNUSED, const char *failure)
{
    Order *order = CONTAINER_OF(proposal, Order, proposal);

    sim_log(order->node->sim, "%s answers: %s", order->node->name,
            failure != NULL ? failure : "done");
    order->answered = true;
    order->failure = g_strdup(failure);
}

static void make_edits(const Order *order, Change *change, Problems *problems)
{
    g_autoptr(Manifest) manifest = read_text(OWNER_CLUSTER, order->text, problems);

    FOR_EACH(const Draft, draft, manifest->drafts) {
        drivers_describe(draft->spec);
        if (order->kind == ORDER_DELETE)
            change_delete(change, OWNER_CLUSTER, draft->spec->kind, draft->spec->name, problems);
    }
    if (order->kind == ORDER_APPLY)
        change_merge(change, manifest, problems);
}

static Change *draft(Proposal *proposal)
{
    static const char *const own_folders[] = {RUN_DIR, NULL};
    Order *order = CONTAINER_OF(proposal, Order, proposal);
    const Node *node = order->node;
    const Surroundings around = {.own_folders = own_folders,
                                 .dangling = SEVERITY_ERROR,
                                 .deleting = order->kind == ORDER_DELETE};
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Change) change = engine_begin_change(node->sim->engine);

    if (order->kind == ORDER_RELEASE)
        change_remove(change, KIND_BINDING, order->text);
    else if (order->kind != ORDER_UPGRADE)
        make_edits(order, change, problems);
    cluster_vet(node->cluster, node->sim->world, change, problems);
    validate_change(change, &around, problems);
    if (problems_fatal(problems) == 0 && (change->edits->len > 0 || proposal->upgrades))
        return g_steal_pointer(&change);

    g_autoptr(json_t) errors = problems_to_json(problems, false);
    g_autofree char *failure = json_array_size(errors) > 0
                                   ? g_strconcat(json_string_value(json_array_get(errors, 0)),
                                                 "; nothing was changed", NULL)
                                   : NULL;
    change_undo(change);
    answer(proposal, NULL, failure);
    return NULL;
}

Order *order_give(Node *node, OrderKind kind, const char *text)
{
    Order *order = g_new(Order, 1);

    *order = (Order){
        {draft, answer, .upgrades = kind == ORDER_UPGRADE}, node, kind, .text = g_strdup(text)};
    sim_log(node->sim, "%s is given order %u: %s", node->name, kind, text);
    cluster_propose(node_enter(node)->cluster, &order->proposal);
    return order;
}

void order_free(Order *order)
{
    g_free(order->text);
    g_free(order->failure);
    g_free(order);
}

/* The stand-ins for the driver's calls that are no steps. Attach gives what open needs. */
bool job_run_call(Job *job G_GNUC_UNUSED, Call *call)
{
    current_rig->attaches += call->operation == OP_ATTACH ? 1 : 0;
    if (call->operation == OP_ATTACH && current_rig->attach_fails)
        return error_set(&call->error, REASON_OTHER, "attach is made to fail");
    call->attributes = ATTACHER_HAS_CALLS;
    call->results = call->operation == OP_ATTACH ? json_pack("{ss}", "lun", call->spec->storage)
                                                 : json_object();
    return true;
}

void call_clear(Call *call)
{
    replace_json(&call->results, NULL);
    g_clear_error(&call->error);
}

uint64_t job_usual_limit(const Spec *config G_GNUC_UNUSED)
{
    return LEASE_MS;
}
