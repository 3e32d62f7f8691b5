/* SPDX-License-Identifier: MIT */
#include "ctl/reply.h"

#include "base/text.h"
#include "ctl/output.h"

#include <string.h>

enum { LEAST_TIMEOUT_MS = 1000 };

json_t *client_ask(const Invocation *invocation, const json_t *request)
{
    return client_call(invocation->run_dir, request, MAX(invocation->timeout_ms, LEAST_TIMEOUT_MS));
}

/* Editors jump to a line that starts with "FILE:LINE: ", so those get no prefix. */
static bool starts_with_place(const char *line)
{
    const char *colon = strchrnul(line, ':');
    size_t digits = *colon == ':' ? strspn(colon + 1, G_CSET_DIGITS) : 0;

    return digits > 0 && colon[digits + 1] == ':';
}

void report_messages(const json_t *reply)
{
    g_auto(GStrv) warnings = json_to_strv(json_object_get(reply, "warnings"));
    g_auto(GStrv) errors = json_to_strv(json_object_get(reply, "errors"));

    for (char **line = warnings; *line != NULL; line++)
        output_message("warning: ", *line);
    for (char **line = errors; *line != NULL; line++)
        output_message(starts_with_place(*line) ? "" : "berthctl: ", *line);
}

static void print_failure_json(const json_t *reply)
{
    g_autoptr(json_t) failure = json_object();

    put_flag(failure, "ok", false);
    put_text(failure, "code", get_text(reply, "code"));
    put_text(failure, "reason", get_text(reply, "reason"));
    put_json(failure, "errors", json_incref(json_object_get(reply, "errors")));
    output_json(failure, false);
}

static ExitStatus exit_status_of(const json_t *reply)
{
    if (get_flag(reply, "ok"))
        return EXIT_DONE;
    if (reply_has_code(reply, CODE_NO_DAEMON))
        return EXIT_NO_DAEMON;
    return reply_has_code(reply, CODE_INVALID) ? EXIT_USAGE : EXIT_FAILED;
}

ExitStatus report_reply(const Invocation *invocation, json_t *reply, Printer *print)
{
    json_t *result = json_object_get(reply, "result");
    ExitStatus status = exit_status_of(reply);
    bool has_result = json_is_array(result) || json_object_size(result) > 0 ||
                      (json_is_object(result) && status == EXIT_DONE);

    if (!invocation_has(invocation, OPTION_JSON)) {
        if (has_result && print != NULL)
            print(invocation, result);
    } else if (has_result) {
        output_json(result, false);
    } else if (status != EXIT_DONE) {
        print_failure_json(reply);
    }
    report_messages(reply);
    if (reply_has_code(reply, CODE_TIMEOUT) && json_is_object(json_object_get(reply, "scope")))
        output_message("berthctl: ", "timed out; nothing was cancelled, and berthd keeps trying");
    json_decref(reply);
    return status;
}

ExitStatus report_usage_error(const Invocation *invocation, const char *format, ...)
{
    g_autofree char *message = FORMAT_ARGUMENTS(format);

    return report_reply(invocation, reply_failure(CODE_INVALID, "%s", message), NULL);
}
