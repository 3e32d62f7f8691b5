/* SPDX-License-Identifier: MIT */
#include "plan/attachment.h"

#include "model/each.h"
#include "model/text.h"

#include <string.h>

static const char *const purpose_names[] = {"use", "provision", "reclaim", NULL};
static const char *const call_names[] = {"none", "attach", "detach", NULL};
static const char *const state_names[] = {"detached", "uncertain", "attached", NULL};

static void seat_free(gpointer data)
{
    Seat *seat = data;

    g_free(seat->node);
    g_free(seat->volume);
    g_free(seat->id);
    g_free(seat->caller);
    g_free(seat->error);
    g_free(seat->obstacle);
    json_decref(seat->spec);
    json_decref(seat->info);
    json_decref(seat->facts);
    g_free(seat);
}

void seat_set_text(char **place, const char *text)
{
    char *old = *place;

    *place = g_strdup(text);
    g_free(old);
}

Attachment *attachment_new(void)
{
    Attachment *attachment = g_new0(Attachment, 1);

    attachment->seats = g_ptr_array_new_with_free_func(seat_free);
    return attachment;
}

void attachment_free(Attachment *attachment)
{
    if (attachment == NULL)
        return;
    g_ptr_array_unref(attachment->seats);
    json_decref(attachment->storage);
    g_free(attachment);
}

void attachment_add(Attachment *attachment, const Seat *seat)
{
    Seat *copy = g_memdup(seat, sizeof *seat);

    copy->node = g_strdup(seat->node);
    copy->volume = g_strdup(seat->volume);
    copy->id = g_strdup(seat->id);
    copy->caller = g_strdup(seat->caller);
    copy->error = g_strdup(seat->error);
    copy->obstacle = g_strdup(seat->obstacle);
    json_incref(copy->spec);
    json_incref(copy->info);
    json_incref(copy->facts);
    g_ptr_array_add(attachment->seats, copy);
}

Attachment *attachment_copy(const Attachment *attachment)
{
    Attachment *copy = attachment_new();

    FOR_EACH(const Seat, seat, attachment->seats)
        attachment_add(copy, seat);
    copy->storage = json_incref(attachment->storage);
    copy->revision = attachment->revision;
    return copy;
}

/* What is false, zero or absent is left out. */
static void put_unless_blank(json_t *object, const char *key, json_t *value)
{
    if (value == NULL || json_is_null(value) || json_is_false(value) ||
        (json_is_integer(value) && json_integer_value(value) == 0))
        json_decref(value);
    else
        put_json(object, key, value);
}

static json_t *seat_to_json(const Seat *seat)
{
    json_t *value = json_object();

    put_text(value, "node", seat->node);
    put_text(value, "id", seat->id);
    put_text(value, "volume", seat->volume);
    put_text(value, "purpose", purpose_names[seat->purpose]);
    put_text(value, "state", state_names[seat->state]);
    put_text(value, "call", call_names[seat->call]);
    put_unless_blank(value, "exclusive", json_boolean(seat->exclusive));
    put_unless_blank(value, "fences", json_boolean(seat->fences));
    put_unless_blank(value, "own_calls", json_boolean(seat->own_calls));
    put_unless_blank(value, "wanted", json_boolean(seat->wanted));
    put_unless_blank(value, "in_use", json_boolean(seat->in_use));
    put_unless_blank(value, "reported", json_boolean(seat->reported));
    put_unless_blank(value, "ousted", json_boolean(seat->ousted));
    put_unless_blank(value, "crossed", json_boolean(seat->crossed));
    put_unless_blank(value, "grant", json_integer((json_int_t)seat->grant));
    put_unless_blank(value, "unwanted_since", json_integer((json_int_t)seat->unwanted_since));
    put_unless_blank(value, "order", json_integer((json_int_t)seat->order));
    put_unless_blank(value, "epoch", json_integer((json_int_t)seat->epoch));
    put_unless_blank(value, "failures", json_integer(seat->failures));
    put_unless_blank(value, "caller", text_to_json(seat->caller));
    put_unless_blank(value, "error", text_to_json(seat->error));
    put_unless_blank(value, "obstacle", text_to_json(seat->obstacle));
    put_unless_blank(value, "spec", json_incref(seat->spec));
    put_unless_blank(value, "info", json_incref(seat->info));
    put_unless_blank(value, "facts", json_incref(seat->facts));
    return value;
}

json_t *attachment_to_json(const Attachment *attachment)
{
    json_t *value = json_object();
    json_t *seats = json_array();

    FOR_EACH(const Seat, seat, attachment->seats)
        push_json(seats, seat_to_json(seat));
    put_json(value, "seats", seats);
    put_unless_blank(value, "storage", json_incref(attachment->storage));
    return value;
}

static bool add_from_json(Attachment *attachment, const json_t *value)
{
    int purpose = name_index(purpose_names, get_text(value, "purpose"));
    int state = name_index(state_names, get_text(value, "state"));
    int call = name_index(call_names, get_text(value, "call"));
    const Seat seat = {
        .node = (char *)get_text(value, "node"),
        .volume = (char *)get_text(value, "volume"),
        .id = (char *)get_text(value, "id"),
        .purpose = (Purpose)MAX(purpose, 0),
        .exclusive = get_flag(value, "exclusive"),
        .fences = get_flag(value, "fences"),
        .own_calls = get_flag(value, "own_calls"),
        .spec = json_object_get(value, "spec"),
        .info = json_object_get(value, "info"),
        .wanted = get_flag(value, "wanted"),
        .in_use = get_flag(value, "in_use"),
        .obstacle = (char *)get_text(value, "obstacle"),
        .state = (StepState)MAX(state, 0),
        .reported = get_flag(value, "reported"),
        .ousted = get_flag(value, "ousted"),
        .grant = get_number(value, "grant"),
        .unwanted_since = get_number(value, "unwanted_since"),
        .call = (SeatCall)MAX(call, 0),
        .caller = (char *)get_text(value, "caller"),
        .order = get_number(value, "order"),
        .epoch = get_number(value, "epoch"),
        .facts = json_object_get(value, "facts"),
        .error = (char *)get_text(value, "error"),
        .failures = (unsigned)get_number(value, "failures"),
        .crossed = get_flag(value, "crossed"),
    };

    if (purpose < 0 || state < 0 || call < 0 || seat.node == NULL || seat.volume == NULL ||
        seat.id == NULL)
        return false;
    attachment_add(attachment, &seat);
    return true;
}

Attachment *attachment_from_json(const json_t *value, uint64_t revision)
{
    g_autoptr(Attachment) attachment = attachment_new();
    const json_t *seats = json_object_get(value, "seats");

    for (size_t i = 0; i < json_array_size(seats); i++) {
        if (!add_from_json(attachment, json_array_get(seats, i)))
            return NULL;
    }
    attachment->storage = json_incref(json_object_get(value, "storage"));
    attachment->revision = revision;
    return json_is_array(seats) ? g_steal_pointer(&attachment) : NULL;
}

Seat *attachment_find(const Attachment *attachment, const char *id, const char *volume)
{
    FOR_EACH(Seat, seat, attachment->seats) {
        if (strcmp(seat->id, id) == 0 && strcmp(seat->volume, volume) == 0)
            return seat;
    }
    return NULL;
}

uint64_t attachment_fenced(const Attachment *attachment)
{
    const char *grant = get_text(json_object_get(attachment->storage, "memory"), KEY_FENCED);

    return grant != NULL ? g_ascii_strtoull(grant, NULL, 10) : 0;
}

const Seat *attachment_rival(const Attachment *attachment, const Seat *seat)
{
    FOR_EACH(const Seat, other, attachment->seats) {
        bool may_write = other->in_use && !(other->ousted && seat->fences);

        if (other != seat && (seat->exclusive || other->exclusive) &&
            (other->state != STATE_NONE || may_write))
            return other;
    }
    return NULL;
}
