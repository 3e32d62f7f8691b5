/* SPDX-License-Identifier: MIT */
#include "plugin/wire/reply.h"

#include "base/text.h"
#include "plugin/host.h"

enum { REASON_SHIFT = 8 };

static const char *const outcomes[] = {"done", "failed", "try-again", "uncertain", NULL};
static const char *const reasons[] = {"other",  "not-found",   "exists",  "in-use", "no-space",
                                      "denied", "unsupported", "invalid", NULL};
static const char *const findings[] = {"healthy", "degraded", "unreachable",
                                       "stale",   "missing",  NULL};
G_STATIC_ASSERT(G_N_ELEMENTS(outcomes) == OUTCOME_COUNT + 1);
G_STATIC_ASSERT(G_N_ELEMENTS(reasons) == REASON_COUNT + 1);

/* The members of a reply, as they were given. */
typedef struct Reply {
    uint32_t status;
    const char *reason, *message, *health, *health_message;
    json_t *results, *remember;
} Reply;

static const Member reply_members[] = {
    MEMBER(Reply, status, MEMBER_CHOICE, .names = outcomes, .required = true, .strict = true),
    MEMBER(Reply, reason, MEMBER_TEXT),
    MEMBER(Reply, message, MEMBER_TEXT),
    MEMBER(Reply, health, MEMBER_TEXT),
    MEMBER(Reply, health_message, MEMBER_TEXT),
    MEMBER(Reply, results, MEMBER_VALUES),
    MEMBER(Reply, remember, MEMBER_VALUES),
    {0},
};

void reply_write_status(json_t *reply, berth_status status, const char *message)
{
    put_text(reply, "status", outcomes[MIN(BERTH_OUTCOME(status), BERTH_UNCERTAIN)]);
    if (status == BERTH_DONE)
        return;
    put_text(reply, "reason",
             reasons[status >> REASON_SHIFT < REASON_COUNT ? status >> REASON_SHIFT : 0]);
    put_text(reply, "message", message);
}

void reply_write(json_t *reply, const Call *call)
{
    reply_write_status(reply, call->outcome | (unsigned)error_reason(call->error) << REASON_SHIFT,
                       call->error != NULL ? call->error->message : NULL);
    put_json(reply, "results", json_incref(call->results));
    put_json(reply, "remember", json_incref(call->remembered));
    if (call->health_message != NULL) {
        put_text(reply, "health", findings[call->health]);
        put_text(reply, "health_message", call->health_message);
    }
}

static bool holds_only_texts(json_t *group)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach(group, key, value) {
        if (!json_is_string(value))
            return false;
    }
    FOR_EACH_JSON(item, group) {
        if (!json_is_string(item))
            return false;
    }
    return json_is_array(group) || json_is_object(group);
}

/* A result is what the header's services could have set; so a flag becomes a number. */
static bool read_results(Call *call, json_t *results, GError **error)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach(results, key, value) {
        if (json_is_boolean(value))
            put_number(call->results, key, json_is_true(value) ? 1 : 0);
        else if (json_is_string(value) || json_is_integer(value) || holds_only_texts(value))
            put_json(call->results, key, json_incref(value));
        else if (!json_is_null(value))
            return layout_mismatch(key, "a text, a whole number, a flag, or a list or map of texts",
                                   value, error);
    }
    return true;
}

static bool read_memory(Call *call, json_t *remember, GError **error)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach(remember, key, value) {
        if (!json_is_string(value) && !json_is_null(value))
            return layout_mismatch(key, "a text or null, to be remembered", value, error);
        host_table.remember(call, key, json_string_value(value));
    }
    return true;
}

static berth_status blame_driver(Call *call, const GError *error)
{
    return call_refuse(call, BERTH_UNCERTAIN | BERTH_INVALID,
                       "the %s driver has a bug: in its reply, %s", call->driver->table.name,
                       error->message);
}

berth_status reply_read(Call *call, const json_t *reply)
{
    g_autoptr(GError) error = NULL;
    Reply given = {0};

    if (!layout_read(reply_members, reply, &given, NULL, &error) ||
        !read_memory(call, given.remember, &error) || !read_results(call, given.results, &error))
        return blame_driver(call, error);
    /* As in the header, a finding that this Berth does not know counts as degraded. */
    if (given.health != NULL)
        host_table.health(call, (uint32_t)name_index(findings, given.health), "%s",
                          given.health_message != NULL ? given.health_message : given.health);
    if (given.status == BERTH_DONE)
        return BERTH_DONE;
    if (given.message != NULL) {
        g_free(call->message);
        call->message = text_abridge(call_scrub(call, given.message));
    }

    int reason = given.reason != NULL ? name_index(reasons, given.reason) : 0;
    return given.status | (unsigned)MAX(reason, 0) << REASON_SHIFT;
}

berth_status reply_read_struct(Call *call, const json_t *object, const Layout *layout, void *to)
{
    g_autoptr(GError) error = NULL;

    return layout_read(layout->members, object, to, NULL, &error) ? BERTH_DONE
                                                                  : blame_driver(call, error);
}
