/* SPDX-License-Identifier: MIT */
#include "ctl/events.h"

#include "ctl/commands.h"
#include "ctl/reply.h"

#include <inttypes.h>

enum { MESSAGE_INDENT = 8 };

void finding_print(const json_t *finding, Tone tone)
{
    const char *kind = get_text(finding, "kind");
    const char *name = get_text(finding, "name");
    g_autofree char *subject = kind != NULL && name != NULL && name[0] != '\0'
                                   ? g_strdup_printf("%s \"%s\"", kind, name)
                                   : g_strdup(kind);

    if (subject != NULL) {
        output_text(tone, subject);
        output_print(": ");
    }
    output_lines(get_text(finding, "message"), MESSAGE_INDENT);
}

void event_print(const json_t *event)
{
    bool warning = g_strcmp0(get_text(event, "level"), "warning") == 0;

    output_print("%5" PRIu64 "  ", get_number(event, "seq"));
    output_text(TONE_PLAIN, get_text(event, "time"));
    output_print("  ");
    output_text(warning ? TONE_UNSURE : TONE_PLAIN, warning ? "warning" : "info   ");
    output_print("  ");
    finding_print(event, TONE_PLAIN);
}

void events_warn_of_loss(const json_t *result)
{
    if (json_is_false(json_object_get(result, "complete")))
        output_message("warning: ", "berthd no longer has some of the earlier events; "
                                    "berthctl get shows the present state");
}

static void print_events(const Invocation *invocation G_GNUC_UNUSED, json_t *events)
{
    FOR_EACH_JSON(event, events)
        event_print(event);
}

ExitStatus run_events(const Invocation *invocation)
{
    if (invocation_has(invocation, OPTION_FOLLOW))
        return follow_events(invocation);

    g_autoptr(json_t) request = request_new("events");
    put_number(request, "since", invocation->since);

    json_t *reply = client_ask(invocation, request);
    const json_t *result = json_object_get(reply, "result");
    events_warn_of_loss(result);
    put_json(reply, "result", json_incref(json_object_get(result, "events")));
    return report_reply(invocation, reply, print_events);
}
