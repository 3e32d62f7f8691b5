/* SPDX-License-Identifier: MIT */
#include "tool.h"

#include <stdbool.h>
#include <string.h>

/* The host keeps this much of a program's output. */
enum { OUTPUT_LIMIT = 1 << 20 };

/*
 * What lvm.conf must not change: the form of reports and messages; discards, after which extents
 * that were zeroed for a volume's growth could read as anything; and that lvm makes the nodes in
 * /dev that no udev has made, since thin_check needs one to activate a pool.
 */
static const char overrides[] =
    "report{output_format=\"basic\" list_item_separator=\",\" columns_as_rows=0 prefixes=0 "
    "compact_output=0 compact_output_cols=\"\"} "
    "log{report_command_log=0 verbose=0 command_names=0 prefix=\"\"} devices{issue_discards=0} "
    "activation{verify_udev_operations=1}";

void words_add(Words *words, const char *const *more)
{
    for (; *more != NULL; more++, words->count++) {
        if (words->count < MAX_WORDS - 1)
            words->list[words->count] = *more;
    }
}

void words_add_each(berth_call *call, Words *words, const char *option, const char *items,
                    const char *separators)
{
    for (items += strspn(items, separators); *items != '\0'; items += strspn(items, separators)) {
        size_t length = strcspn(items, separators);

        words_add(words, WORDS(option));
        words_add(words, WORDS(berth->print(call, "%.*s", (int)length, items)));
        items += length;
    }
}

/* Joins the lines that tell of the failure, and leaves out the warnings, which every run has. */
static const char *complaint_of(berth_call *call, const struct berth_output *output)
{
    const char *complaint = "";

    for (const char *line = output->errors; *line != '\0'; line += strspn(line, "\n")) {
        line += strspn(line, " ");

        int length = (int)strcspn(line, "\n");

        if (length > 0 && strncmp(line, "WARNING", strlen("WARNING")) != 0)
            complaint = berth->print(call, "%s%s%.*s", complaint, *complaint != '\0' ? " " : "",
                                     length, line);
        line += length;
    }
    return *complaint != '\0' ? complaint
                              : berth->print(call, "lvm exited with %d", output->exit_status);
}

/* BERTH_DONE if lvm exited, whatever its status. */
static berth_status run(berth_call *call, const char *const *words, struct berth_output *output)
{
    Words all = {0};
    const struct berth_command command = {.size = sizeof command, .arguments = all.list};

    words_add(&all, WORDS("lvm", words[0], "--config", overrides));
    words_add(&all, words + 1);
    if (all.count >= MAX_WORDS)
        return berth->fail(call, BERTH_FAILED, "%s would need over %d arguments", words[0],
                           MAX_WORDS);

    berth_status status = berth->run(call, &command, output);

    if (status == (BERTH_FAILED | BERTH_UNSUPPORTED))
        return berth->fail(call, status, "there is no lvm: the package lvm2 is not installed");
    return status;
}

berth_status lvm_change(berth_call *call, const char *goal, const char *const *words)
{
    struct berth_output output = {.size = sizeof output, .output = "", .errors = ""};
    berth_status status = run(call, words, &output);

    if (status != BERTH_DONE || output.exit_status == 0)
        return status;

    /* lvm looks for room before it changes anything. */
    bool is_full = strstr(output.errors, "nsufficient") != NULL;

    return berth->fail(call, is_full ? BERTH_FAILED | BERTH_NO_SPACE : BERTH_UNCERTAIN,
                       "cannot %s: %s", goal, complaint_of(call, &output));
}

berth_status lvm_report(berth_call *call, const char *command, const char *vg, const char *subject,
                        const char *fields, const char **rows)
{
    struct berth_output output = {.size = sizeof output, .output = "", .errors = ""};
    berth_status status = run(call,
                              WORDS(command, "--noheadings", "--separator", "|", "--units", "b",
                                    "--nosuffix", "--options", fields, subject),
                              &output);

    if (status != BERTH_DONE)
        return BERTH_OUTCOME(status) == BERTH_UNCERTAIN ? BERTH_TRY_AGAIN : status;
    if (output.exit_status != 0 &&
        strstr(output.errors, berth->print(call, "group \"%s\" not found", vg)) != NULL)
        return berth->fail(call, BERTH_TRY_AGAIN,
                           "there is no volume group \"%s\"; are its disks attached? `vgs` lists "
                           "the groups",
                           vg);
    if (output.exit_status != 0)
        return berth->fail(call, BERTH_TRY_AGAIN, "cannot read the volume group \"%s\": %s", vg,
                           complaint_of(call, &output));
    /* What is missing from a report that was cut short must not pass for deleted. */
    if (strlen(output.output) >= OUTPUT_LIMIT)
        return berth->fail(call, BERTH_FAILED, "the volume group \"%s\" is too large to list", vg);
    *rows = output.output;
    return BERTH_DONE;
}

const char *report_field(berth_call *call, const char **rows)
{
    const char *start = *rows + strspn(*rows, " ");
    size_t length = strcspn(start, "|\n");

    *rows = start[length] != '\0' ? start + length + 1 : start + length;
    return berth->print(call, "%.*s", (int)length, start);
}
