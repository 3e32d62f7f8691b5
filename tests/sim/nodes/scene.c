/* SPDX-License-Identifier: MIT */
#include "scene.h"

void start_cluster(Rig *rig, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        node_start(&rig->nodes[i]);
        rig_settle(rig);
    }
    carry_out(&rig->nodes[0], ORDER_APPLY, X_VOLUME);
    rig_run(rig, A_WHILE_MS);
    assert_true(rig->nodes[0].cluster->is_controller);
}

void carry_out(Node *node, OrderKind kind, const char *text)
{
    g_autoptr(Order) order = order_give(node, kind, text);

    rig_settle(current_rig);
    assert_true(order->answered);
    assert_string_equal(order->failure != NULL ? order->failure : "", "");
}

void assert_refused(Node *node, OrderKind kind, const char *text, const char *why)
{
    g_autoptr(Order) order = order_give(node, kind, text);

    rig_run(current_rig, 1500);
    assert_contains(order->failure, why);
}

Disk *disk_of(const Node *node, const char *path)
{
    g_autofree char *key = g_strconcat("disk:", path, NULL);

    return machine_disk(node->sim, &(Spec){.kind = KIND_VOLUME, .storage = key});
}

Order *condemn_x(Rig *rig)
{
    Node *first = &rig->nodes[0];

    carry_out(
        first, ORDER_APPLY,
        "volumes = ( " DISK(
            "x", "/x", "reclaim = \"recycle\";") " );"
                                                 "claims = ( { name = \"db\"; volume = \"x\"; } );"
                                                 "workloads = ( " USER("wx", "a",
                                                                       "claim = \"db\";") " );");
    carry_out(first, ORDER_DELETE, NO_WX);
    assert_true(disk_of(first, "/x")->has_data);
    for (const Node *node = rig->nodes; node < rig->nodes + NODES; node++)
        disk_of(node, "/x")->condemned = true;
    return order_give(first, ORDER_DELETE, "claims = ( { name = \"db\"; } );");
}

const Volume *volume_on(const Node *node, const char *name)
{
    const Volume *volume = world_find_volume(node->sim->world, name);

    assert_non_null(volume);
    return volume;
}

const char *value_of(const Rig *rig, const char *key)
{
    const Pair *pair = store_find(&rig->store, key, 0);

    return pair != NULL ? pair->value : "";
}

void put_key(Rig *rig, const char *key, const char *value)
{
    store_write(&rig->store, key, value, 0);
    store_commit(&rig->store);
}

void note_outcome(gpointer place, const char *failure)
{
    text_set(place, failure != NULL ? failure : "done");
}

void retire(Rig *rig, Node *node)
{
    g_autofree char *outcome = NULL;

    node_stop(node, true);
    rig_run(rig, A_WHILE_MS);
    assert_true(cluster_retire_node(node_enter(&rig->nodes[0])->cluster, node->name, note_outcome,
                                    &outcome, NULL));
    rig_settle(rig);
    assert_string_equal(outcome, "done");
}

static Message *find_held(const Node *node)
{
    Message *held = NULL;

    FOR_EACH(Message, message, current_rig->messages) {
        if (message->node == node && message_names(message, "success", node->held_key))
            held = message;
    }
    assert_non_null(held);
    return held;
}

Message *serve_held(Node *node)
{
    Message *held = find_held(node);

    node->held_key = NULL;
    assert_true(message_advance(current_rig, held));
    return held;
}

void assert_held_depends_on(const Node *node, const char *const *keys)
{
    const Message *held = find_held(node);

    for (; *keys != NULL; keys++) {
        if (!message_names(held, "compare", *keys))
            fail_msg("the write of %s does not depend on %s", node->held_key, *keys);
    }
}

int main(void)
{
    return test_volumes() + test_calls() + test_changes() + test_members() + test_own_storage() +
               test_restores() >
           0;
}
