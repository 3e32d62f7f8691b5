/* SPDX-License-Identifier: MIT */
#include "plugin/wire/feed.h"

#include "plugin/wire/context.h"

void feed_init(Feed *feed)
{
    *feed = (Feed){.up = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void feed_clear(Feed *feed)
{
    g_hash_table_unref(feed->up);
    json_decref(feed->context);
}

void feed_restart(Feed *feed)
{
    *feed = (Feed){.up = feed->up, .context = feed->context, .number = feed->number};
}

static json_t *event_new(const Feed *feed, const char *type)
{
    json_t *event = json_with("event", text_to_json(type));

    put_number(event, "number", feed->number);
    put_all(event, feed->context);
    return event;
}

void feed_note(Feed *feed, const Call *call, Link *link)
{
    const char *volume = call->spec->name;
    bool up = call->operation == OP_NOTIFY_UP;

    if (up ? !g_hash_table_add(feed->up, g_strdup(volume)) : !g_hash_table_remove(feed->up, volume))
        return;
    feed->number++;
    replace_json(&feed->context, json_object());
    context_write(call, feed->context);
    if (link == NULL || feed->subscriber == 0 || link_subscriber(link) != feed->subscriber) {
        feed->subscriber = 0;
        return;
    }

    g_autoptr(json_t) event = event_new(feed, up ? "up" : "down");
    put_text(event, "volume", volume);
    link_publish(link, event);
}

static void send_reset(Feed *feed, Link *link)
{
    g_autoptr(json_t) event = event_new(feed, "reset");
    g_autofree gpointer *volumes = g_hash_table_get_keys_as_array(feed->up, NULL);

    put_json(event, "volumes", strv_to_json((const char *const *)volumes));
    link_publish(link, event);
    feed->due = feed->marked = feed->confirmed = 0;
}

bool feed_repair(Feed *feed, Link *link)
{
    uint64_t subscriber = link_subscriber(link);
    uint64_t seen = 0;
    uint64_t syncs = link_count_syncs(link, &seen);

    if (feed->context == NULL || subscriber == 0)
        return false;
    if (syncs != feed->syncs) {
        feed->syncs = syncs;
        feed->confirmed = MIN(seen, feed->number);
        if (seen < feed->due)
            feed->subscriber = 0;
        feed->due = feed->marked;
        feed->marked = feed->number;
    }
    if (feed->subscriber != subscriber)
        send_reset(feed, link);
    feed->subscriber = subscriber;
    if (feed->confirmed == feed->number)
        return false;
    link_sync(link);
    return true;
}
