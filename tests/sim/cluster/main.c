/* SPDX-License-Identifier: MIT */
/* simulate [SEED [COUNT]]: a seed alone is replayed with every event printed. */
#include "../seeds.h"
#include "fleet.h"

#include <stdlib.h>

enum { EVENTS = 1000, CALM_ROUNDS = 400 };

unsigned fleet_pick(Fleet *fleet, unsigned count)
{
    return g_rand_int(fleet->random) % count;
}

bool fleet_chance(Fleet *fleet, unsigned percent)
{
    return percent > 0 && fleet_pick(fleet, 100) < percent;
}

void fleet_log(const Fleet *fleet, const char *format, ...)
{
    va_list arguments;

    if (!fleet->verbose)
        return;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_print("%4" G_GUINT64_FORMAT " %s\n", etcd_revision(fleet), line);
}

void fleet_fail(const Fleet *fleet, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_printerr("seed %u: %s\n", fleet->seed, line);
    abort();
}

static void fleet_init(Fleet *fleet, guint32 seed, bool verbose)
{
    Keys keys = {.controller = NOBODY};

    *fleet = (Fleet){
        .seed = seed,
        .random = g_rand_new_with_seed(seed),
        .verbose = verbose,
        .now = 1,
        .history = g_array_new(false, false, sizeof(Keys)),
        .records = g_ptr_array_new_with_free_func((GDestroyNotify)record_free),
        .txns = g_ptr_array_new_with_free_func(txn_free),
        .spec = json_object(),
        .live = g_hash_table_new(g_str_hash, g_str_equal),
        .retired = g_hash_table_new(g_str_hash, g_str_equal),
    };
    fleet->force_after = fleet_chance(fleet, 10) ? 8000 : 0;
    g_ptr_array_add(fleet->records, record_new());
    for (int node = 0; node < NODES; node++)
        fleet->nodes[node] =
            (Node){.name = {(char)('a' + node)}, .own_calls = fleet_chance(fleet, 30)};
    for (int volume = 0; volume < VOLUMES; volume++) {
        fleet->luns[volume].name[0] = (char)('x' + volume);
        fleet->luns[volume].has_calls = fleet_chance(fleet, 60);
        fleet->luns[volume].can_fence = fleet_chance(fleet, 70);
        keys.records[volume] = fleet->records->pdata[0];
        keys.wishes[volume].exclusive = true;
        keys.wishes[volume].wanted[volume] = true;
    }
    g_array_append_val(fleet->history, keys);
}

static void fleet_clear(Fleet *fleet)
{
    for (int node = 0; node < NODES; node++) {
        for (int volume = 0; volume < VOLUMES; volume++) {
            json_decref(fleet->nodes[node].parts[volume].row);
            record_free(fleet->nodes[node].parts[volume].called);
        }
    }
    g_rand_free(fleet->random);
    g_array_unref(fleet->history);
    g_ptr_array_unref(fleet->records);
    g_ptr_array_unref(fleet->txns);
    json_decref(fleet->spec);
    g_hash_table_unref(fleet->live);
    g_hash_table_unref(fleet->retired);
}

static Wish *edit_wish(Fleet *fleet, int volume)
{
    Keys *keys = etcd_advance(fleet);

    keys->wished_at = etcd_revision(fleet);
    return &keys->wishes[volume];
}

/* Mostly a move; else one more user, other terms, or a delete, which the next change calls off. */
static void change_wish(Fleet *fleet, int volume, int node)
{
    unsigned choice = fleet_pick(fleet, 10);
    Wish *wish = edit_wish(fleet, volume);

    for (int other = 0; other < NODES && choice < 6; other++)
        wish->wanted[other] = other == node && choice > 0;
    wish->doomed = choice == 0;
    wish->wanted[node] = wish->wanted[node] != (choice == 6 || choice == 7);
    if (choice >= 8) {
        wish->exclusive = fleet_chance(fleet, 60);
        wish->read_only = fleet_chance(fleet, 30);
    }
    fleet_log(fleet, "%s: wanted by %d%d%d, exclusive %d, read-only %d, doomed %d",
              fleet->luns[volume].name, wish->wanted[0], wish->wanted[1], wish->wanted[2],
              wish->exclusive, wish->read_only, wish->doomed);
}

/* The admin's word is true: the machine is off. */
static bool retire(Fleet *fleet, int node)
{
    if (!fleet->nodes[node].off || etcd_now(fleet)->live[node] != 0 ||
        etcd_now(fleet)->retired[node])
        return false;
    etcd_advance(fleet)->retired[node] = true;
    fleet_log(fleet, "%s is out of service", fleet->nodes[node].name);
    return true;
}

/* `node remove`: the admin's word goes with the node, unless the controller still needs it. */
static void remove_node(Fleet *fleet, int node)
{
    bool in_use = false;

    for (int volume = 0; volume < VOLUMES; volume++) {
        const NodeAttachment *attachment = record_find(
            etcd_now(fleet)->records[volume], fleet->nodes[node].name, fleet->luns[volume].name);

        in_use = in_use || (attachment != NULL && attachment->in_use);
    }
    if (etcd_now(fleet)->live[node] != 0 || (in_use && !etcd_now(fleet)->retired[node]))
        return;

    Keys *keys = etcd_advance(fleet);
    keys->retired[node] = in_use;
    memset(keys->notices[node], 0, sizeof keys->notices[node]);
    fleet_log(fleet, "%s is removed", fleet->nodes[node].name);
}

/* `node evacuate`: all its volumes go to the next node in one change. */
static void evacuate(Fleet *fleet, int node)
{
    Wish *wishes = edit_wish(fleet, 0);

    for (int volume = 0; volume < VOLUMES; volume++) {
        wishes[volume].wanted[(node + 1) % NODES] |= wishes[volume].wanted[node];
        wishes[volume].wanted[node] = false;
    }
    fleet_log(fleet, "%s is evacuated", fleet->nodes[node].name);
}

/* A node reads the whole cluster for a client, and lets go of it unless it is the controller. */
static void change_scope(Fleet *fleet, int index)
{
    Node *node = &fleet->nodes[index];

    if (node->off || node->paused || node->cut_off || node->operation != NULL)
        return;
    (void)node_catch_up(fleet, index, etcd_revision(fleet)); /* it may be up to date */
    node->at_rest = etcd_at(fleet, node->view)->controller != index && fleet_chance(fleet, 80);
}

static bool is_heard(const Node *node)
{
    return !node->off && !node->paused && !node->cut_off;
}

static void mishap(Fleet *fleet, int index)
{
    Node *node = &fleet->nodes[index];
    unsigned choice = fleet_pick(fleet, 10);

    if (!is_heard(node) && choice < 8) {
        fleet_log(fleet, "%s is back", node->name);
        node->off = node->paused = node->cut_off = false;
    } else if (node->off) {
        if (!retire(fleet, index))
            remove_node(fleet, index);
    } else if (choice < 3 || choice == 6) {
        fleet_log(fleet, "%s is %s", node->name, choice < 2 ? "paused" : "cut off");
        *(choice < 2 ? &node->paused : &node->cut_off) = true;
    } else if (choice == 3) {
        node_disconnect(fleet, index);
    } else if (choice < 6) {
        node_crash(fleet, index, choice == 5);
    } else if (choice == 7 && etcd_now(fleet)->live[index] != 0) {
        etcd_expire(fleet, index);
    } else if (is_heard(node)) {
        (void)node_elect(fleet, index, true); /* it may be the controller already */
    }
}

/* The case that matters most, which chance alone would seldom bring about. */
static void strand_holder(Fleet *fleet, int index, int volume)
{
    Node *node = &fleet->nodes[index];

    if (node->parts[volume].height == HEIGHT_DOWN || !is_heard(node) ||
        etcd_now(fleet)->wishes[volume].doomed)
        return;

    int heir = (index + 1 + (int)fleet_pick(fleet, NODES - 1)) % NODES;
    Wish *wish = edit_wish(fleet, volume);
    fleet_log(fleet, "%s falls silent, and %s is moved to %s", node->name, fleet->luns[volume].name,
              fleet->nodes[heir].name);
    *(fleet_chance(fleet, 50) ? &node->paused : &node->cut_off) = true;
    wish->wanted[index] = false;
    wish->wanted[heir] = true;
}

static bool is_awaited(const Fleet *fleet, const Txn *txn)
{
    return fleet->nodes[txn->node].lease == txn->lease;
}

/* One whose session has ended may be lost, or arrive at any time. */
static bool deliver(Fleet *fleet, int node, unsigned orphan_percent)
{
    bool happened = false;

    for (guint i = fleet->txns->len; i-- > 0;) {
        Txn *txn = fleet->txns->pdata[i];
        bool awaited = is_awaited(fleet, txn);

        if (txn->node != node || (awaited ? txn->decided : !fleet_chance(fleet, orphan_percent)))
            continue;
        if (!txn->decided && (awaited || fleet_chance(fleet, 60)))
            etcd_decide(fleet, txn);
        if (!awaited)
            g_ptr_array_remove_index(fleet->txns, i);
        happened = true;
    }
    return happened;
}

/* Does each thing that the node has to do with that chance. */
static bool take_turn(Fleet *fleet, int index, int volume, unsigned percent)
{
    const Node *node = &fleet->nodes[index];
    bool happened = fleet_chance(fleet, node->is_far && percent < 100 ? 20 : percent) &&
                    deliver(fleet, index, percent == 100 ? 100 : 10);
    uint64_t behind = etcd_revision(fleet) - node->view;

    if (!is_heard(node) && etcd_now(fleet)->live[index] != 0 &&
        fleet_chance(fleet, percent == 100 ? 100 : 25)) {
        etcd_expire(fleet, index);
        happened = true;
    }
    if (node->off || node->paused)
        return happened;
    if (!node->cut_off && fleet_chance(fleet, percent)) {
        behind = fleet_chance(fleet, percent) ? 0 : fleet_pick(fleet, (unsigned)behind + 1);
        happened = node_catch_up(fleet, index, etcd_revision(fleet) - behind) || happened;
        happened = node_connect(fleet, index) || node_elect(fleet, index, false) || happened;
    }
    happened = (fleet_chance(fleet, percent) && node_step(fleet, index, volume)) || happened;
    storage_check(fleet);
    happened = (fleet_chance(fleet, percent) && storage_call(fleet, index, volume)) || happened;
    storage_check(fleet);
    return (!node->cut_off && fleet_chance(fleet, percent) && node_write(fleet, index, volume)) ||
           happened;
}

/* Each seed has its own weather: a fault that is always about hides those that need quiet. */
static void storm(Fleet *fleet)
{
    unsigned mishaps = fleet_pick(fleet, 5);
    unsigned changes = 1 + fleet_pick(fleet, 2);
    unsigned pace = 80 + fleet_pick(fleet, 19);

    if (fleet_chance(fleet, 30))
        fleet->nodes[fleet_pick(fleet, NODES)].is_far = true;
    fleet->fault_percent = 10 * fleet_pick(fleet, 3);
    for (unsigned event = 0; event < EVENTS; event++) {
        int node = (int)fleet_pick(fleet, NODES);
        int volume = fleet_chance(fleet, 80) ? 0 : 1;

        fleet->now += fleet_pick(fleet, 400);
        if (fleet_chance(fleet, is_heard(&fleet->nodes[node]) ? mishaps : 3))
            mishap(fleet, node);
        else if (fleet_chance(fleet, changes))
            change_wish(fleet, volume, (int)fleet_pick(fleet, NODES));
        else if (fleet_chance(fleet, 3))
            strand_holder(fleet, node, volume);
        else if (fleet_chance(fleet, 4))
            change_scope(fleet, node);
        else if (fleet_chance(fleet, 1) && fleet_chance(fleet, 20))
            evacuate(fleet, node);
        else if (fleet_chance(fleet, 2) && is_heard(&fleet->nodes[node]))
            node_verify(fleet, node, volume);
        else
            (void)take_turn(fleet, node, volume, pace); /* there may be nothing to do */
    }
    fleet->fault_percent = 0;
}

/* Only asking the driver can bring that to light. */
static bool is_refused(const Fleet *fleet, int node, int volume)
{
    const Lun *lun = &fleet->luns[volume];
    const NodeAttachment *attachment =
        record_find(etcd_now(fleet)->records[volume], fleet->nodes[node].name, lun->name);

    return lun->untold[node] && !lun->attached[node] && attachment != NULL &&
           attachment->state == STATE_DONE;
}

static bool take_turns(Fleet *fleet)
{
    bool happened = false;

    fleet->wake_at = 0;
    for (int node = 0; node < NODES; node++) {
        const Keys *keys = etcd_now(fleet);

        /* Its next renewal tells it. */
        if (node_is_online(fleet, node) && keys->leases[node] != fleet->nodes[node].lease)
            node_disconnect(fleet, node);
        for (int volume = 0; volume < VOLUMES; volume++) {
            if (is_refused(fleet, node, volume) && !fleet->nodes[node].off)
                node_verify(fleet, node, volume);
            happened = take_turn(fleet, node, volume, 100) || happened;
        }
    }
    return happened;
}

/* Time passes only as the controller asks, so a ruling that names no time is never looked at again.
 */
static void settle(Fleet *fleet)
{
    for (unsigned round = 0;; round++) {
        REQUIRE(fleet, round < CALM_ROUNDS, "it never comes to rest");
        if (take_turns(fleet))
            continue;
        if (fleet->wake_at == 0)
            return;
        fleet->now = fleet->wake_at;
    }
}

/* Whether the node that is off has something that only the admin can take from it. */
static bool needs_admin(const Fleet *fleet, int off)
{
    const Keys *keys = etcd_now(fleet);

    for (int volume = 0; volume < VOLUMES && fleet->force_after == 0; volume++) {
        const AttachmentRecord *record = keys->records[volume];
        const NodeAttachment *attachment =
            record_find(record, fleet->nodes[off].name, fleet->luns[volume].name);
        const Wish *wish = &keys->wishes[volume];

        if (attachment != NULL && attachment->in_use &&
            (record_fenced(record) == 0 || attachment->purpose != PURPOSE_USE || wish->doomed ||
             !wish->exclusive || wish->read_only))
            return true;
    }
    return false;
}

static void check_wishes(const Fleet *fleet, int volume)
{
    const Wish *wish = &etcd_now(fleet)->wishes[volume];
    unsigned wanting = 0;
    unsigned having = 0;

    REQUIRE(fleet, !wish->doomed, "no convergence: it is not reclaimed");
    for (int index = 0; index < NODES; index++) {
        const Node *node = &fleet->nodes[index];
        Height height = node->parts[volume].height;

        if (node->off)
            continue;
        REQUIRE(fleet, height == HEIGHT_DOWN || (height == HEIGHT_MOUNTED && wish->wanted[index]),
                "no convergence: it is half up");
        REQUIRE(fleet,
                height == HEIGHT_DOWN || !fleet->luns[volume].has_calls ||
                    fleet->luns[volume].attached[index],
                "no convergence: it is mounted, but detached");
        wanting += wish->wanted[index] ? 1 : 0;
        having += height == HEIGHT_MOUNTED ? 1 : 0;
    }
    REQUIRE(fleet, having == (wish->exclusive ? MIN(wanting, 1) : wanting),
            "no convergence: %u of %u have it", having, wanting);
}

static void check_nothing_is_left(const Fleet *fleet, int volume)
{
    REQUIRE(fleet, etcd_now(fleet)->records[volume]->attachments->len == 0, "a seat is left");
    for (int node = 0; node < NODES; node++)
        REQUIRE(fleet, !fleet->luns[volume].attached[node] || fleet->luns[volume].untold[node],
                "an attachment is left");
}

/* One node may stay off for good. */
static void calm(Fleet *fleet)
{
    int off = fleet_chance(fleet, 50) ? (int)fleet_pick(fleet, NODES) : NOBODY;

    fleet_log(fleet, "the faults stop");
    for (int node = 0; node < NODES; node++)
        fleet->nodes[node].off = fleet->nodes[node].paused = fleet->nodes[node].cut_off = false;
    if (off != NOBODY)
        node_crash(fleet, off, true);
    settle(fleet);
    if (off != NOBODY && needs_admin(fleet, off) && retire(fleet, off))
        settle(fleet);
    for (int volume = 0; volume < VOLUMES; volume++)
        check_wishes(fleet, volume);

    fleet_log(fleet, "all is removed");
    for (int volume = 0; volume < VOLUMES; volume++)
        *edit_wish(fleet, volume) = (Wish){0};
    if (off != NOBODY)
        (void)retire(fleet, off); /* it may be already */
    settle(fleet);
    for (int volume = 0; volume < VOLUMES; volume++)
        check_nothing_is_left(fleet, volume);
}

int main(int argc, char **argv)
{
    Seeds seeds;
    unsigned long writes = 0;
    unsigned long calls = 0;
    unsigned long fencings = 0;
    unsigned long stale = 0;

    if (!seeds_read(&seeds, argc, argv))
        return 2;
    for (guint64 seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        Fleet fleet;

        seeds_begin(&seeds, seed);
        fleet_init(&fleet, (guint32)seed, seeds.verbose);
        storm(&fleet);
        calm(&fleet);
        writes += fleet.writes;
        calls += fleet.calls;
        fencings += fleet.fencings;
        stale += fleet.stale;
        fleet_clear(&fleet);
    }
    g_print("%" G_GUINT64_FORMAT
            " seeds, %lu writes, %lu calls, %lu writers fenced, %lu writes on an unseen record\n",
            seeds.count, writes, calls, fencings, stale);
    return 0;
}
