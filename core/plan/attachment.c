/* SPDX-License-Identifier: MIT */
#include "plan/attachment.h"

#include "base/each.h"
#include "base/load.h"
#include "model/field.h"

#include <string.h>

static const char *const purpose_names[] = {"use", "provision", "reclaim", NULL};
static const char *const call_names[] = {"none", "attach", "detach", NULL};
static const char *const state_names[] = {"detached", "uncertain", "attached", NULL};

/* The keys are those in etcd, so they never change. */
static const Field fields[] = {
    FIELD(NodeAttachment, "node", node, FIELD_TEXT),
    FIELD(NodeAttachment, "id", id, FIELD_TEXT),
    FIELD(NodeAttachment, "volume", volume, FIELD_TEXT),
    FIELD(NodeAttachment, "purpose", purpose, FIELD_CHOICE, .choices = purpose_names),
    FIELD(NodeAttachment, "state", state, FIELD_CHOICE, .choices = state_names),
    FIELD(NodeAttachment, "call", call, FIELD_CHOICE, .choices = call_names),
    FIELD(NodeAttachment, "exclusive", exclusive, FIELD_FLAG),
    FIELD(NodeAttachment, "fences", fences, FIELD_FLAG),
    FIELD(NodeAttachment, "own_calls", own_calls, FIELD_FLAG),
    FIELD(NodeAttachment, "wanted", wanted, FIELD_FLAG),
    FIELD(NodeAttachment, "in_use", in_use, FIELD_FLAG),
    FIELD(NodeAttachment, "reported", reported, FIELD_FLAG),
    FIELD(NodeAttachment, "ousted", preempted, FIELD_FLAG),
    FIELD(NodeAttachment, "crossed", raced, FIELD_FLAG),
    FIELD(NodeAttachment, "grant", grant, FIELD_NUMBER),
    FIELD(NodeAttachment, "unwanted_since", unwanted_since, FIELD_NUMBER),
    FIELD(NodeAttachment, "order", order, FIELD_NUMBER),
    FIELD(NodeAttachment, "epoch", epoch, FIELD_NUMBER),
    FIELD(NodeAttachment, "failures", failures, FIELD_ID),
    FIELD(NodeAttachment, "caller", caller, FIELD_TEXT),
    FIELD(NodeAttachment, "error", error, FIELD_TEXT),
    FIELD(NodeAttachment, "obstacle", obstacle, FIELD_TEXT),
    FIELD(NodeAttachment, "taken_by", taken_by, FIELD_TEXT),
    FIELD(NodeAttachment, "spec", spec, FIELD_GROUP),
    FIELD(NodeAttachment, "info", info, FIELD_GROUP),
    FIELD(NodeAttachment, "facts", facts, FIELD_GROUP),
    {0},
};

/* What an absent key stands for. No choice is valid, so these are always written, and required. */
#define NO_CHOICE 255
static const NodeAttachment blank = {.purpose = NO_CHOICE, .state = NO_CHOICE, .call = NO_CHOICE};

static void attachment_free(gpointer attachment)
{
    fields_clear(fields, attachment);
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
    fields_duplicate(fields, (Record *)copy);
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

static json_t *attachment_to_json(const NodeAttachment *attachment)
{
    g_autoptr(GString) text = g_string_new(NULL);

    fields_dump(fields, (const Record *)attachment, (const Record *)&blank, text);
    json_t *value = load_json(text->str, text->len, 0, NULL);
    if (value == NULL)
        g_error("out of memory");
    return value;
}

json_t *record_to_json(const AttachmentRecord *record)
{
    json_t *value = json_object();
    json_t *attachments = json_array();

    FOR_EACH(const NodeAttachment, attachment, record->attachments)
        push_json(attachments, attachment_to_json(attachment));
    put_json(value, "seats", attachments);
    if (record->storage != NULL && !json_is_null(record->storage))
        put_json(value, "storage", json_incref(record->storage));
    return value;
}

/* Adds the attachment, and returns whether it has all that is required. */
static bool add_from_json(AttachmentRecord *record, const json_t *value)
{
    NodeAttachment *attachment = g_memdup(&blank, sizeof blank);

    g_ptr_array_add(record->attachments, attachment);
    FOR_EACH_FIELD(field, fields) {
        json_t *member = json_object_get(value, field->name);
        if (member != NULL && field->type != FIELD_GROUP)
            (void)field_read(field, (Record *)attachment, member, NULL); /* else it stays blank */
    }
    /* field_read would drop an empty group, but here an empty one differs from none. */
    attachment->spec = json_incref(json_object_get(value, "spec"));
    attachment->info = json_incref(json_object_get(value, "info"));
    attachment->facts = json_incref(json_object_get(value, "facts"));
    return attachment->purpose != NO_CHOICE && attachment->state != NO_CHOICE &&
           attachment->call != NO_CHOICE && attachment->node != NULL &&
           attachment->volume != NULL && attachment->id != NULL;
}

AttachmentRecord *record_from_json(const json_t *value, uint64_t revision)
{
    g_autoptr(AttachmentRecord) record = record_new();
    const json_t *attachments = json_object_get(value, "seats");

    FOR_EACH_JSON(attachment, attachments) {
        if (!add_from_json(record, attachment))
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
