/* SPDX-License-Identifier: MIT */
/* The commands that change the declared objects, or show what would change. */
#include "config/files.h"
#include "config/parse.h"
#include "ctl/commands.h"
#include "ctl/kinds.h"
#include "ctl/reply.h"
#include "ctl/table.h"
#include "ctl/waiting.h"

#include <string.h>

static char *show_detail(const json_t *change)
{
    g_autofree char *storage = show_value(change, "params");

    if (!get_flag(change, "erases"))
        return show_value(change, "keys");
    return storage != NULL ? g_strconcat("with its data: ", storage, NULL)
                           : g_strdup("with its data");
}

static bool erases_any(const json_t *changes)
{
    FOR_EACH_JSON(change, changes) {
        if (get_flag(change, "erases"))
            return true;
    }
    return false;
}

void print_changes(const Invocation *invocation, json_t *result)
{
    json_t *changes = json_object_get(result, "changes");
    g_autoptr(Table) table = table_new(4, "");

    FOR_EACH_JSON(change, changes) {
        const char *action = get_text(change, "action");
        g_autofree char *keys = show_detail(change);

        table_add(table, tone_of(action), action);
        table_add(table, TONE_PLAIN, get_text(change, "kind"));
        table_add(table, TONE_PLAIN, get_text(change, "name"));
        table_take(table, TONE_PLAIN, keys != NULL ? g_strdup_printf("(%s)", keys) : g_strdup(""));
    }
    table_print(table);
    if (json_array_size(changes) == 0)
        output_print("No changes.\n");
    else if (invocation->command->run == run_plan)
        output_print("\nThis is a plan; `berthctl %s` carries it out.\n",
                     invocation->file != NULL ? "apply" : "reload");
    else if (invocation_has(invocation, OPTION_DRY_RUN))
        output_print("\nThis is a dry run, and changed nothing. Without --dry-run, %s.\n",
                     erases_any(changes) ? "what is shown with its data is erased"
                                         : "no data is erased");
}

/* JSON cannot carry invalid UTF-8 to the daemon, so the file is parsed here to locate the error. */
static json_t *reject_encoding(const char *file, const char *text, size_t length)
{
    g_autoptr(Problems) problems = problems_new();
    json_t *reply = reply_failure(CODE_INVALID, "%s: it is not UTF-8 text", file);

    document_free(config_parse(file, text, length, problems));
    if (problems_fatal(problems) > 0)
        put_json(reply, "errors", problems_to_json(problems, false));
    return reply;
}

/* Puts the file's name and text in the request. Returns NULL, or a failure reply. */
static json_t *attach_file(json_t *request, const char *path)
{
    const char *file = strcmp(path, "-") == 0 ? "standard input" : path;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = config_read_file(path, true, &error);

    if (bytes == NULL)
        return reply_failure(CODE_INVALID, "%s: %s", file, error->message);

    size_t length = g_bytes_get_size(bytes);
    const char *data = length > 0 ? g_bytes_get_data(bytes, NULL) : "";

    if (!g_utf8_validate_len(data, length, NULL))
        return reject_encoding(file, data, length);
    put_text(request, "file", file);
    put_json(request, "text", json_stringn_nocheck(data, length));
    return NULL;
}

static ExitStatus submit(const Invocation *invocation, json_t *request)
{
    bool waits = invocation->command->run != run_plan &&
                 !invocation_has(invocation, OPTION_DRY_RUN) &&
                 invocation_has(invocation, OPTION_WAIT | OPTION_TIMEOUT);
    json_t *reply = invocation->file != NULL ? attach_file(request, invocation->file) : NULL;

    put_all(request, invocation->fields);
    if (reply == NULL)
        reply = waits ? ask_and_wait(invocation, request) : client_ask(invocation, request);
    return report_reply(invocation, reply, print_changes);
}

ExitStatus run_plan(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new(invocation->file != NULL ? "apply" : "reload");

    if (invocation_has(invocation, OPTION_CLUSTER) && invocation->file == NULL)
        return report_usage_error(invocation, "plan --cluster needs -f FILE");
    put_flag(request, "dry_run", true);
    return submit(invocation, request);
}

ExitStatus run_apply(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("apply");

    if (invocation->file == NULL)
        return report_usage_error(invocation, "apply needs -f FILE; -f - reads standard input");
    return submit(invocation, request);
}

ExitStatus run_delete(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("delete");
    g_autoptr(GError) error = NULL;
    unsigned operands = invocation->operands->len;

    if (invocation->file != NULL ? operands > 0 : operands < 2)
        return report_usage_error(invocation, "delete takes either KIND NAME... or -f FILE");
    if (invocation->file != NULL)
        return submit(invocation, request);

    const KindView *kind = kind_find(invocation_operand(invocation, 0), &error);
    if (kind == NULL)
        return report_usage_error(invocation, "%s", error->message);
    if (!kind->deletable)
        return report_usage_error(
            invocation,
            "%s cannot be deleted; volumes, claims, classes, workloads and snapshots can",
            kind->plural);
    if (invocation_has(invocation, OPTION_WITH_SNAPSHOTS) && kind != &claim_view &&
        kind != &volume_view)
        return report_usage_error(invocation, "--with-snapshots is for claims and volumes");
    put_text(request, "kind", kind->name);
    put_json(request, "names", invocation_names(invocation, 1));
    return submit(invocation, request);
}

ExitStatus run_reload(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("reload");

    return submit(invocation, request);
}

ExitStatus run_create(const Invocation *invocation)
{
    const char *name = invocation_operand(invocation, 1);

    if (kind_find(invocation_operand(invocation, 0), NULL) != &claim_view)
        return report_usage_error(invocation, "only a claim can be created: berthctl create claim "
                                              "NAME; for the other kinds, use apply");

    g_autoptr(json_t) request = request_new("apply");
    json_t *claim = json_object();
    put_text(claim, "name", name);
    put_all(claim, invocation->fields);
    put_json(request, "objects", json_pack("{s[o]}", "claims", claim));
    put_flag(request, "create", true);
    put_flag(request, "fail_fast", json_object_get(claim, "from") != NULL);

    json_t *reply = ask_and_wait(invocation, request);
    if (json_object_get(reply, "taken_back") != NULL)
        push_json(json_object_get(reply, "errors"),
                  json_sprintf("claim \"%s\" is deleted again", name));
    else if (reply_has_code(reply, CODE_FAILED) && json_object_get(reply, "result") != NULL)
        push_json(json_object_get(reply, "errors"),
                  json_sprintf("berthd keeps trying, until `berthctl delete claim %s`", name));
    return report_reply(invocation, reply, print_changes);
}
