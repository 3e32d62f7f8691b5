/* SPDX-License-Identifier: MIT */
#include "program.h"

#include <string.h>

/* Well under a call's deadline, so that there is time left to undo. */
enum { LIMIT_MS = 45000 };

berth_status program_run_within(berth_call *call, const char *const *arguments, uint32_t limit_ms,
                                Exit *result)
{
    const struct berth_command command = {
        .size = sizeof command,
        .timeout_ms = limit_ms,
        .arguments = arguments,
    };
    struct berth_output output = {.size = sizeof output};

    berth_status status = berth->run(call, &command, &output);
    if (status != BERTH_DONE)
        return status;

    const char *words = output.errors[0] != '\0' ? output.errors : output.output;
    berth->log(call, BERTH_LOG_DEBUG, "%s exited with %d: %s", arguments[0], output.exit_status,
               words);
    result->status = output.exit_status;
    result->words = words[0] != '\0'
                        ? berth->print(call, "%.*s", (int)strcspn(words, "\n"), words)
                        : berth->print(call, "%s exited with %d", arguments[0], result->status);
    return BERTH_DONE;
}

berth_status program_run(berth_call *call, const char *const *arguments, Exit *result)
{
    return program_run_within(call, arguments, LIMIT_MS, result);
}

berth_status program_require(berth_call *call, const char *const *arguments, const char *goal)
{
    Exit result = {0};

    berth_status status = program_run(call, arguments, &result);
    if (status != BERTH_DONE || result.status == 0)
        return status;
    return berth->fail(call, BERTH_FAILED, "cannot %s: %s", goal, result.words);
}
