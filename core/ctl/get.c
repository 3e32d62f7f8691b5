/* SPDX-License-Identifier: MIT */
/* berthctl get and describe: a table of one kind's objects, and all about one of them. */
#include "ctl/commands.h"
#include "ctl/events.h"
#include "ctl/kinds.h"
#include "ctl/reply.h"

void print_objects(const Invocation *invocation, json_t *result)
{
    const KindView *kind = kind_find(invocation_operand(invocation, 0), NULL);

    if (json_array_size(result) > 0)
        facts_print_columns(kind->facts, result, "");
    else
        output_print("No %s.\n", kind->plural);
}

void print_description(const Invocation *invocation, json_t *result)
{
    const json_t *mounts = json_object_get(result, "mounts");
    const json_t *events = json_object_get(result, "events");

    facts_print_lines(kind_find(invocation_operand(invocation, 0), NULL)->facts, result);
    if (json_array_size(mounts) > 0) {
        output_heading("Mounts");
        facts_print_columns(mount_facts, mounts, "  ");
    }
    if (json_array_size(events) > 0)
        output_heading("Events");
    FOR_EACH_JSON(event, events)
        event_print(event);
}

static void print_all(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    const char *gap = "";

    for (const KindView *const *kind = all_kinds; *kind != NULL; kind++) {
        const json_t *objects = json_object_get(result, (*kind)->plural);

        if (json_array_size(objects) == 0)
            continue;
        output_print("%s%c%s:\n", gap, g_ascii_toupper((*kind)->plural[0]), (*kind)->plural + 1);
        facts_print_columns((*kind)->facts, objects, "  ");
        gap = "\n";
    }
}

/* Asks for each kind in turn, and makes one result with a list for each. */
static ExitStatus get_all(const Invocation *invocation)
{
    g_autoptr(json_t) lists = json_object();

    if (invocation->operands->len > 1)
        return report_usage_error(invocation, "get all takes no name");
    for (const KindView *const *kind = all_kinds; *kind != NULL; kind++) {
        g_autoptr(json_t) request = request_new("get");

        put_all(request, invocation->fields);
        put_text(request, "kind", (*kind)->name);
        put_flag(request, "usage", invocation_has(invocation, OPTION_JSON));

        g_autoptr(json_t) reply = client_ask(invocation, request);
        if (!get_flag(reply, "ok"))
            return report_reply(invocation, g_steal_pointer(&reply), NULL);
        report_messages(reply);
        put_json(lists, (*kind)->plural, json_incref(json_object_get(reply, "result")));
    }
    return report_reply(invocation, json_pack("{sbsO}", "ok", true, "result", lists), print_all);
}

/* Sends the operands, KIND and perhaps NAME, in a request that has the command's name. */
ExitStatus run_query(const Invocation *invocation)
{
    if (invocation->command->print == print_objects &&
        strcmp(invocation_operand(invocation, 0), EVERY_KIND) == 0)
        return get_all(invocation);

    const Command *command = invocation->command;
    const char *name = invocation_operand(invocation, 1);
    g_autoptr(json_t) request = request_new(command->name);
    g_autoptr(GError) error = NULL;
    const KindView *kind = kind_find(invocation_operand(invocation, 0), &error);

    if (kind == NULL)
        return report_usage_error(invocation, "%s", error->message);
    put_all(request, invocation->fields);
    put_text(request, "kind", kind->name);
    if (name != NULL)
        put_text(request, "name", name);
    if (command->print == print_objects)
        put_flag(request, "usage", name != NULL || invocation_has(invocation, OPTION_JSON));
    return report_reply(invocation, client_ask(invocation, request), command->print);
}
