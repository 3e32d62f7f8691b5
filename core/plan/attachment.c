/* SPDX-License-Identifier: MIT */
#include "plan/attachment.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>

static const char *const purpose_names[] = {"use", "provision", "reclaim", NULL};
static const char *const call_names[] = {"none", "attach", "detach", NULL};
static const char *const state_names[] = {"detached", "uncertain", "attached", NULL};

static void attachment_free(gpointer data)
{
    NodeAttachment *attachment = data;

    g_free(attachment->node);
    g_free(attachment->volume);
    g_free(attachment->id);
    g_free(attachment->caller);
    g_free(attachment->error);
    g_free(attachment->obstacle);
    json_decref(attachment->spec);
    json_decref(attachment->info);
    json_decref(attachment->facts);
    g_free(attachment);
}

AttachmentRecord *record_new(void)
{
    AttachmentRecord *record = g_new0(AttachmentRecord, 1);

    record->attachments = g_ptr_array_new_with_free_func(attachment_free);
    return record;
}

void record_free(AttachmentRecord *record)
{
    if (record == NULL)
        return;
    g_ptr_array_unref(record->attachments);
    json_decref(record->storage);
    g_free(record);
}

void record_add(AttachmentRecord *record, const NodeAttachment *attachment)
{
    NodeAttachment *copy = g_new(NodeAttachment, 1);

    *copy = *attachment;
    copy->node = g_strdup(attachment->node);
    copy->volume = g_strdup(attachment->volume);
    copy->id = g_strdup(attachment->id);
    copy->caller = g_strdup(attachment->caller);
    copy->error = g_strdup(attachment->error);
    copy->obstacle = g_strdup(attachment->obstacle);
    json_incref(copy->spec);
    json_incref(copy->info);
    json_incref(copy->facts);
    g_ptr_array_add(record->attachments, copy);
}

AttachmentRecord *record_copy(const AttachmentRecord *record)
{
    AttachmentRecord *copy = record_new();

    FOR_EACH(const NodeAttachment, attachment, record->attachments)
        record_add(copy, attachment);
    copy->storage = json_incref(record->storage);
    copy->revision = record->revision;
    return copy;
}

/* Takes over `value`, and leaves it out if it is false, zero or absent. */
static void put_unless_blank(json_t *object, const char *key, json_t *value)
{
    if (value == NULL || json_is_null(value) || json_is_false(value) ||
        (json_is_integer(value) && json_integer_value(value) == 0))
        json_decref(value);
    else
        put_json(object, key, value);
}

static json_t *attachment_to_json(const NodeAttachment *attachment)
{
    json_t *value = json_object();

    put_text(value, "node", attachment->node);
    put_text(value, "id", attachment->id);
    put_text(value, "volume", attachment->volume);
    put_text(value, "purpose", purpose_names[attachment->purpose]);
    put_text(value, "state", state_names[attachment->state]);
    put_text(value, "call", call_names[attachment->call]);
    put_unless_blank(value, "exclusive", json_boolean(attachment->exclusive));
    put_unless_blank(value, "fences", json_boolean(attachment->fences));
    put_unless_blank(value, "own_calls", json_boolean(attachment->own_calls));
    put_unless_blank(value, "wanted", json_boolean(attachment->wanted));
    put_unless_blank(value, "in_use", json_boolean(attachment->in_use));
    put_unless_blank(value, "reported", json_boolean(attachment->reported));
    put_unless_blank(value, "ousted", json_boolean(attachment->preempted));
    put_unless_blank(value, "crossed", json_boolean(attachment->raced));
    put_unless_blank(value, "grant", json_integer((json_int_t)attachment->grant));
    put_unless_blank(value, "unwanted_since", json_integer((json_int_t)attachment->unwanted_since));
    put_unless_blank(value, "order", json_integer((json_int_t)attachment->order));
    put_unless_blank(value, "epoch", json_integer((json_int_t)attachment->epoch));
    put_unless_blank(value, "failures", json_integer(attachment->failures));
    put_unless_blank(value, "caller", text_to_json(attachment->caller));
    put_unless_blank(value, "error", text_to_json(attachment->error));
    put_unless_blank(value, "obstacle", text_to_json(attachment->obstacle));
    put_unless_blank(value, "spec", json_incref(attachment->spec));
    put_unless_blank(value, "info", json_incref(attachment->info));
    put_unless_blank(value, "facts", json_incref(attachment->facts));
    return value;
}

json_t *record_to_json(const AttachmentRecord *record)
{
    json_t *value = json_object();
    json_t *attachments = json_array();

    FOR_EACH(const NodeAttachment, attachment, record->attachments)
        push_json(attachments, attachment_to_json(attachment));
    put_json(value, "seats", attachments);
    put_unless_blank(value, "storage", json_incref(record->storage));
    return value;
}

static bool add_from_json(AttachmentRecord *record, const json_t *value)
{
    int purpose = name_index(purpose_names, get_text(value, "purpose"));
    int state = name_index(state_names, get_text(value, "state"));
    int call = name_index(call_names, get_text(value, "call"));
    const NodeAttachment attachment = {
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
        .preempted = get_flag(value, "ousted"),
        .grant = get_number(value, "grant"),
        .unwanted_since = get_number(value, "unwanted_since"),
        .call = (AttachmentCall)MAX(call, 0),
        .caller = (char *)get_text(value, "caller"),
        .order = get_number(value, "order"),
        .epoch = get_number(value, "epoch"),
        .facts = json_object_get(value, "facts"),
        .error = (char *)get_text(value, "error"),
        .failures = (unsigned)get_number(value, "failures"),
        .raced = get_flag(value, "crossed"),
    };

    if (purpose < 0 || state < 0 || call < 0 || attachment.node == NULL ||
        attachment.volume == NULL || attachment.id == NULL)
        return false;
    record_add(record, &attachment);
    return true;
}

AttachmentRecord *record_from_json(const json_t *value, uint64_t revision)
{
    g_autoptr(AttachmentRecord) record = record_new();
    const json_t *attachments = json_object_get(value, "seats");

    for (size_t i = 0; i < json_array_size(attachments); i++) {
        if (!add_from_json(record, json_array_get(attachments, i)))
            return NULL;
    }
    record->storage = json_incref(json_object_get(value, "storage"));
    record->revision = revision;
    return json_is_array(attachments) ? g_steal_pointer(&record) : NULL;
}

NodeAttachment *record_find(const AttachmentRecord *record, const char *id, const char *volume)
{
    FOR_EACH(NodeAttachment, attachment, record->attachments) {
        if (strcmp(attachment->id, id) == 0 && strcmp(attachment->volume, volume) == 0)
            return attachment;
    }
    return NULL;
}

uint64_t record_fenced(const AttachmentRecord *record)
{
    const char *grant = get_text(json_object_get(record->storage, "memory"), KEY_FENCED);

    return grant != NULL ? g_ascii_strtoull(grant, NULL, 10) : 0;
}

const NodeAttachment *record_rival(const AttachmentRecord *record, const NodeAttachment *attachment)
{
    FOR_EACH(const NodeAttachment, other, record->attachments) {
        bool may_write = other->in_use && !(other->preempted && attachment->fences);

        if (other != attachment && (attachment->exclusive || other->exclusive) &&
            (other->state != STATE_NONE || may_write))
            return other;
    }
    return NULL;
}
