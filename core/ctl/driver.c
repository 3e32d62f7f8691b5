/* SPDX-License-Identifier: MIT */
/* The commands for those who write and ship drivers. The work is done in sdk/. */
#include "../../sdk/conformance/suite.h"
#include "../../sdk/scaffold/scaffold.h"
#include "base/each.h"
#include "base/text.h"
#include "ctl/capabilities.h"
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"
#include "ctl/show.h"
#include "plugin/process.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE_INDENT = 8 };

typedef struct Tally {
    bool quiet;
    json_t *findings;
    unsigned passed, failed, skipped;
} Tally;

/* Takes over `result`. */
static ExitStatus report_result(const Invocation *invocation, json_t *result, Printer *print)
{
    return report_reply(invocation, json_pack("{sbso}", "ok", true, "result", result), print);
}

static void print_next_steps(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    const char *build = get_text(result, "build");
    g_autofree char *files = show_value(result, "files");

    output_print("Wrote %s. Next:\n\n  cd %s\n", files, get_text(result, "name"));
    if (build != NULL)
        output_print("  %s\n", build);
    output_print("  sudo berthctl driver test %s -f test.conf\n", get_text(result, "driver"));
}

static ExitStatus run_new(const Invocation *invocation, const char *name)
{
    g_autoptr(GError) error = NULL;
    json_t *written = scaffold_write(name, get_text(invocation->fields, "language"), &error);

    if (written != NULL)
        return report_result(invocation, written, print_next_steps);

    const char *code = error_reason(error) == REASON_INVALID ? CODE_INVALID : CODE_FAILED;
    return report_reply(invocation, reply_failure(code, "%s", error->message), NULL);
}

static ExitStatus run_info(const Invocation *invocation, const char *file)
{
    /* Given a name without a slash, dlopen would search the library path. */
    g_autofree char *path = g_canonicalize_filename(file, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Driver) driver = process_describe_driver(path, LOAD_SLOW_MS, &error);

    if (driver == NULL)
        return report_reply(invocation, reply_failure(CODE_FAILED, "%s: %s", file, error->message),
                            NULL);
    return report_result(invocation, capabilities_to_json(driver), capabilities_print);
}

static void print_restarted(const Invocation *invocation, json_t *result G_GNUC_UNUSED)
{
    output_line("driver \"%s\": restarted", invocation_operand(invocation, 1));
}

static ExitStatus run_restart(const Invocation *invocation, const char *name)
{
    g_autoptr(json_t) request = request_new("restart");

    put_text(request, "name", name);
    return report_reply(invocation, client_ask(invocation, request), print_restarted);
}

static void print_finding(const json_t *finding, const json_t *previous, Tone tone)
{
    static const char *const marks[] = {
        [TONE_GOOD] = "ok  ", [TONE_BAD] = "FAIL", [TONE_UNSURE] = "skip"};
    const char *subject = get_text(finding, "subject");

    if (g_strcmp0(subject, get_text(previous, "subject")) != 0)
        output_heading(subject);
    output_print("  ");
    output_text(tone, marks[tone]);
    output_print("  %-16s ", get_text(finding, "contract"));
    output_lines(get_text(finding, tone == TONE_UNSURE ? "message" : "promise"), MESSAGE_INDENT);
    if (tone == TONE_BAD) {
        output_print("%*s", MESSAGE_INDENT, "");
        output_lines(get_text(finding, "message"), MESSAGE_INDENT);
    }
    (void)output_flush(); /* output_finish reports a failure */
}

static void on_finding(json_t *finding, void *listener)
{
    Tally *tally = listener;
    bool passed = strcmp(get_text(finding, "result"), "passed") == 0;
    bool failed = strcmp(get_text(finding, "result"), "failed") == 0;
    Tone unpassed = failed ? TONE_BAD : TONE_UNSURE;

    tally->passed += passed;
    tally->failed += failed;
    tally->skipped += !passed && !failed;
    if (!tally->quiet)
        print_finding(finding,
                      json_array_get(tally->findings, json_array_size(tally->findings) - 1),
                      passed ? TONE_GOOD : unpassed);
    push_json(tally->findings, json_incref(finding));
}

/* A failure reply if the test configuration is unusable, or NULL. */
static json_t *check_test_config(const Invocation *invocation, const json_t *reading)
{
    json_t *errors = json_object_get(reading, "errors");
    size_t subjects = json_array_size(json_object_get(reading, "volumes")) +
                      json_array_size(json_object_get(reading, "classes"));

    if (json_array_size(errors) == 0 && subjects > 0)
        return NULL;

    json_t *refusal = reply_failure(CODE_INVALID, "%s has no volume or class for the driver \"%s\"",
                                    invocation->file, get_text(reading, "name"));
    put_json(refusal, "warnings", json_incref(json_object_get(reading, "warnings")));
    if (json_array_size(errors) > 0)
        put_json(refusal, "errors", json_incref(errors));
    return refusal;
}

/* A reply if the suite could not be run to its end; or NULL. */
static json_t *run_suite(const Invocation *invocation, const char *file, const Selection *selection,
                         Tally *tally)
{
    uint64_t limit_ms = invocation_has(invocation, OPTION_TIMEOUT) ? invocation->timeout_ms : 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(Suite) suite = suite_new(file, on_finding, tally, &error);

    if (suite == NULL)
        return reply_failure(CODE_FAILED, "%s", error->message);

    const json_t *reading = suite_read(suite, invocation->file, limit_ms);
    json_t *refusal = reading != NULL ? check_test_config(invocation, reading) : NULL;
    if (reading == NULL || refusal != NULL)
        return refusal;
    report_messages(reading);
    output_message("note: ", "this test writes to the volumes that it is given. It formats those "
                             "that are blank, and erases those with reclaim = \"recycle\".");
    return suite_run(suite, selection) ? NULL
                                       : reply_failure(CODE_FAILED, "the test was interrupted");
}

static void print_checks(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    FOR_EACH_JSON(check, result)
        output_line("%-16s %s", get_text(check, "contract"), get_text(check, "promise"));
}

static ExitStatus run_test(const Invocation *invocation, const char *file)
{
    g_autoptr(json_t) findings = json_array();
    g_autoptr(json_t) verdict = json_object();
    Tally tally = {.quiet = invocation_has(invocation, OPTION_JSON), .findings = findings};
    g_autoptr(GError) error = NULL;
    Selection selection;

    if (!selection_parse(&selection, get_text(invocation->fields, "only"),
                         get_text(invocation->fields, "skip"), &error))
        return report_usage_error(invocation, "%s", error->message);
    if (get_flag(invocation->fields, "list"))
        return report_result(invocation, selection_to_json(&selection), print_checks);
    if (!invocation_has(invocation, OPTION_FILE))
        return report_usage_error(invocation,
                                  "driver test needs -f CONFIG, with volumes to write to");
    if (access(file, R_OK) < 0)
        return report_usage_error(invocation, "cannot read %s: %s", file, g_strerror(errno));

    json_t *refusal = run_suite(invocation, file, &selection, &tally);
    if (refusal != NULL)
        return report_reply(invocation, refusal, NULL);
    put_flag(verdict, "ok", tally.failed == 0);
    put_number(verdict, "passed", tally.passed);
    put_number(verdict, "failed", tally.failed);
    put_number(verdict, "skipped", tally.skipped);
    put_json(verdict, "checks", json_incref(findings));
    if (tally.quiet)
        output_json(verdict, false);
    else
        output_print("\n%u passed, %u failed, %u skipped\n", tally.passed, tally.failed,
                     tally.skipped);
    return tally.failed == 0 ? EXIT_DONE : EXIT_FAILED;
}

ExitStatus run_driver(const Invocation *invocation)
{
    static const struct {
        const char *name;
        ExitStatus (*run)(const Invocation *invocation, const char *operand);
    } actions[] = {
        {"new", run_new}, {"info", run_info}, {"test", run_test}, {"restart", run_restart}};
    const char *names[G_N_ELEMENTS(actions) + 1] = {NULL};
    const char *action = invocation_operand(invocation, 0);

    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        names[i] = actions[i].name;

    int index = name_index(names, action);
    if (index < 0) {
        g_autofree char *hint = hint_from(action, names);

        return report_usage_error(invocation, "unknown command \"driver %s\"%s", action, hint);
    }
    if (actions[index].run != run_test && invocation_has(invocation, OPTION_FILE))
        return report_usage_error(invocation, "driver %s takes no -f", action);
    if (actions[index].run != run_test && invocation_has(invocation, OPTION_CHECKS))
        return report_usage_error(invocation, "--only, --skip and --list are for driver test");
    if (invocation->operands->len < 2 && !get_flag(invocation->fields, "list")) {
        g_autofree char *usage = command_usage(invocation->command);

        return report_usage_error(invocation, "too few arguments; usage: %s", usage);
    }
    if (actions[index].run != run_new && invocation_has(invocation, OPTION_LANGUAGE))
        return report_usage_error(invocation, "driver %s takes no --language", action);
    return actions[index].run(invocation, invocation_operand(invocation, 1));
}
