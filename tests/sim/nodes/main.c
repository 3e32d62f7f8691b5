/* SPDX-License-Identifier: MIT */
/* simulate [SEED [COUNT]]: a seed alone is replayed with every event printed. */
#include "../seeds.h"
#include "rig.h"

/* A seed is dear, so the usual run has one for every COST that the other simulations have. */
enum { EVENTS = 4000, COST = 200, CALM_MS = 4 * LEASE_MS, TAGS = 2 };

/* Either the cluster or one node may have a volume on the second disk, but never both in use. */

#define SECOND                                                                                     \
    "volumes = ( " DISK("y", "/y", "") " ); workloads = ( " USER("wy", "%s",                       \
                                                                 "volume = \"y\";") " );"
#define SECOND_GONE "workloads = ( { name = \"wy\"; } ); volumes = ( " DISK("y", "/y", "") " );"
#define OWN_SECOND "volumes = ( " DISK("mine", "/y", "at = \"/srv/mine\";") " );"

typedef struct Tally {
    unsigned long changes, staged, restores, barred;
} Tally;

typedef struct Story {
    Rig *rig;
    GPtrArray *moves;  /* of Order; each has its place in the list, plus one, as its generation */
    GPtrArray *others; /* of Order */
    Store backup;
    Tally *tally;
} Story;

static unsigned pick(const Story *story, unsigned count)
{
    return g_rand_int(story->rig->random) % count;
}

static Node *any_node(const Story *story)
{
    return &story->rig->nodes[pick(story, NODES)];
}

/*
 * One change moves the first disk, and rewrites every node's tags: workloads without mounts, whose
 * fs_group is the change's generation.
 */
static void move(Story *story, Node *asked)
{
    g_autoptr(GString) text = g_string_new(NULL);
    guint generation = story->moves->len + 1;

    g_string_printf(
        text,
        "volumes = ( " DISK("x", "/x",
                            "gid = %u;") " ); claims = ( { name = \"db\"; volume = \"x\"; } );"
                                         "workloads = ( " USER("wx", "%s", "claim = \"db\";"),
        1 + pick(story, 2), any_node(story)->name);
    for (unsigned tag = 0; tag < TAGS * NODES; tag++)
        g_string_append_printf(text, ", { name = \"tag%u\"; node = \"%s\"; fs_group = %u; }", tag,
                               story->rig->nodes[tag % NODES].name, generation);
    g_string_append(text, " );");
    g_ptr_array_add(story->moves, order_give(asked, ORDER_APPLY, text->str));
}

static void check_whole_changes(const Node *node)
{
    uint32_t generation = 0;

    FOR_EACH_VALUE(const Spec, workload, catalog_all(node->sim->world->catalog, KIND_WORKLOAD)) {
        if (!g_str_has_prefix(workload->name, "tag"))
            continue;
        REQUIRE(node->sim, generation == 0 || generation == as_workload(workload)->fs_group,
                "%s has a part of a change", node->name);
        generation = as_workload(workload)->fs_group;
    }
}

static bool was_written(const Store *store, guint generation)
{
    FOR_EACH(const Pair, pair, store->history) {
        if (pair->value == NULL || strcmp(pair->key, KEYS_OBJECTS "workload/tag0") != 0)
            continue;

        g_autoptr(json_t) tag = json_loads(pair->value, 0, NULL);
        if (get_number(tag, "fs_group") == generation)
            return true;
    }
    return false;
}

/* Checks the answers from that one on. No change may be under way. */
static void check_answers(const Story *story, guint first)
{
    for (guint i = first; i < story->moves->len; i++) {
        const Order *order = story->moves->pdata[i];
        const char *failure = order->failure != NULL ? order->failure : "the change is committed";
        bool written = was_written(&story->rig->store, i + 1);

        RIG_REQUIRE(story->rig, order->answered, "change %u is never answered", i + 1);
        RIG_REQUIRE(story->rig,
                    strstr(failure, written ? "nothing was changed" : "is committed") == NULL,
                    "the answer to change %u is false: %s", i + 1, failure);
        story->tally->changes += written ? 1 : 0;
    }
}

static void admin_acts(Story *story, Node *node)
{
    g_autofree char *second = g_strdup_printf(SECOND, any_node(story)->name);
    unsigned choice = pick(story, 6);

    if (choice < 3) {
        move(story, node);
    } else if (choice < 5) {
        g_ptr_array_add(story->others, choice == 3 ? order_give(node, ORDER_APPLY, second)
                                                   : order_give(node, ORDER_DELETE, SECOND_GONE));
    } else {
        /* Two nodes' own volumes on one disk are no cluster's concern, so only the last has one. */
        node = &story->rig->nodes[NODES - 1];
        text_set(&node->own_objects, node->own_objects == NULL ? OWN_SECOND : NULL);
        if (!node->down && pick(story, 2) == 0)
            node_stop(node, false);
        node_start(node);
    }
}

static void mishap(const Story *story, Node *node)
{
    Rig *rig = story->rig;
    unsigned choice = pick(story, 8);

    if (node->down)
        node_start(node);
    else if (node->cut_off || choice == 0)
        node->cut_off = !node->cut_off;
    else if (choice < 3)
        node_stop(node, choice == 2);
    else if (choice == 3)
        rig->space = pick(story, 2) == 0 ? SPACE_REFUSES : SPACE_APPLIES_AND_REFUSES;
    else if (choice == 4)
        rig_pass_time(rig, LEASE_MS);
}

static void take_event(Story *story, unsigned mishaps)
{
    Rig *rig = story->rig;
    Node *node = any_node(story);
    unsigned choice = pick(story, 1000);

    if (choice < (node->down || node->cut_off ? 10 : mishaps))
        mishap(story, node);
    else if (choice >= 995 && node->cluster != NULL)
        admin_acts(story, node);
    else if (choice >= 990)
        rig->space = SPACE_LEFT;
    else if (choice >= 970)
        rig_pass_time(rig, pick(story, 500));
    else if (choice >= 750)
        (void)node_turn(node); /* here and below, there may be nothing to do */
    else if (choice >= 600)
        (void)node_work(node);
    else if (rig->messages->len > 0)
        (void)message_advance(rig, rig->messages->pdata[pick(story, rig->messages->len)]);
    check_whole_changes(node);
}

static void calm(Story *story)
{
    Rig *rig = story->rig;

    sim_log(rig->nodes[0].sim, "the faults stop");
    rig->space = SPACE_LEFT;
    for (Node *node = rig->nodes; node < rig->nodes + NODES; node++) {
        node->cut_off = false;
        node_start(node);
    }
    rig_run(rig, CALM_MS);
}

static void storm(Story *story)
{
    guint first = story->moves->len;
    unsigned mishaps = pick(story, 6);

    for (unsigned event = 0; event < EVENTS; event++)
        take_event(story, mishaps);
    calm(story);
    check_answers(story, first);
}

/* Each copy in an inbox must be the object as it is, and a workload's node must have what it needs.
 */
static void check_inboxes(const Rig *rig)
{
    static const char *const needed[] = {"volume/x", "claim/db", "binding/x"};
    g_autoptr(GPtrArray) pairs = store_list(&rig->store, KEYS_INBOXES, "nodes0");

    FOR_EACH(const Pair, copy, pairs) {
        const char *key = strstr(copy->key, KEYS_OBJECTS);
        const Pair *object = key != NULL ? store_find(&rig->store, key, 0) : copy;

        RIG_REQUIRE(rig, object != NULL && strcmp(object->value, copy->value) == 0,
                    "%s is out of date", copy->key);
    }
    for (const Node *node = rig->nodes; node < rig->nodes + NODES; node++) {
        g_autofree char *workload = inbox_object_key(node->name, KIND_WORKLOAD, "wx");
        bool has = store_find(&rig->store, workload, 0) != NULL;

        for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
            g_autofree char *key = inbox_key(node->name, KEYS_OBJECTS, needed[i]);

            RIG_REQUIRE(rig, (store_find(&rig->store, key, 0) != NULL) == has, "%s is wrong", key);
        }
        RIG_REQUIRE(rig, node_has(node, "/x") == has, "no convergence on %s", node->name);
    }
}

static void check_convergence(const Story *story)
{
    const Rig *rig = story->rig;
    const Volume *own = world_find_volume(rig->nodes[NODES - 1].sim->world, "mine");
    bool wanted = own != NULL || store_find(&rig->store, KEYS_OBJECTS "workload/wy", 0) != NULL;
    bool had = false;

    check_inboxes(rig);
    for (const Node *node = rig->nodes; node < rig->nodes + NODES; node++) {
        RIG_REQUIRE(rig, node->cluster->online && !cluster_is_busy(node->cluster),
                    "%s is not at ease", node->name);
        had = had || node_has(node, "/y");
    }
    RIG_REQUIRE(rig, had == wanted, "no convergence of the second disk");
    story->tally->barred += own != NULL && own->cluster.permit == PERMIT_BARRED ? 1 : 0;
}

/* The first node has started since the backup, so it can tell. The others may be down meanwhile. */
static void restore(Story *story)
{
    Rig *rig = story->rig;
    bool had[NODES];

    sim_log(rig->nodes[0].sim, "etcd is restored");
    for (size_t i = 0; i < NODES; i++) {
        had[i] = node_has(&rig->nodes[i], "/x");
        if (i > 0 && pick(story, 2) == 0)
            node_stop(&rig->nodes[i], false);
    }
    rig_restore(rig, &story->backup);
    rig_run(rig, pick(story, CALM_MS) + LEASE_MS / 2);
    calm(story);
    for (size_t i = 0; i < NODES; i++)
        RIG_REQUIRE(rig,
                    halt_is_in_force(rig->nodes[i].cluster) &&
                        node_has(&rig->nodes[i], "/x") == had[i],
                    "%s has not halted with its mounts", rig->nodes[i].name);
    rig_resume(rig, any_node(story));
    story->tally->restores++;
}

static void play(Story *story)
{
    Rig *rig = story->rig;

    rig->part_bytes = pick(story, 3) > 0 ? 300 + pick(story, 1500) : G_MAXSIZE;
    calm(story);
    move(story, any_node(story));
    rig_run(rig, LEASE_MS);
    /* The backup may have a change that is half written. */
    for (unsigned event = pick(story, EVENTS / 4); event > 0; event--)
        take_event(story, 0);
    story->backup = store_copy(&rig->store);
    if (!rig->nodes[0].down)
        node_stop(&rig->nodes[0], false);
    storm(story);
    check_convergence(story);
    FOR_EACH(const Pair, pair, rig->store.history)
        story->tally->staged +=
            pair->value != NULL && strstr(pair->value, "\"pending\":\"") != NULL ? 1 : 0;
    if (pick(story, 2) == 0)
        return;
    restore(story);
    storm(story);
    check_convergence(story);
}

int main(int argc, char **argv)
{
    Seeds seeds;
    Tally tally = {0};

    if (!seeds_read(&seeds, argc, argv))
        return 2;
    seeds.count /= argc == 1 ? COST : 1;
    for (guint64 seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        seeds_begin(&seeds, seed);

        Story story = {rig_new((guint32)seed, seeds.verbose),
                       g_ptr_array_new_with_free_func((GDestroyNotify)order_free),
                       g_ptr_array_new_with_free_func((GDestroyNotify)order_free), .tally = &tally};
        play(&story);
        rig_free(story.rig);
        g_ptr_array_unref(story.moves);
        g_ptr_array_unref(story.others);
        store_clear(&story.backup);
    }
    g_print("%" G_GUINT64_FORMAT
            " seeds, %lu changes, %lu staged, %lu restores, %lu own volumes barred\n",
            seeds.count, tally.changes, tally.staged, tally.restores, tally.barred);
    return 0;
}
