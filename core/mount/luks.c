/* SPDX-License-Identifier: MIT */
/* Runs berth-crypt, and reads its answer. */
#include "mount/luks.h"

#include "base/text.h"
#include "mount/program.h"

#include <string.h>

const char *const luks_verb_names[LUKS_VERB_COUNT + 1] = {
    [LUKS_FORMAT] = "format", [LUKS_REFORMAT] = "reformat", [LUKS_UNLOCK] = "unlock",
    [LUKS_RESIZE] = "resize", [LUKS_CHECK] = "check",       [LUKS_REKEY] = "rekey",
};

bool luks_run(LuksCall *call, const Watch *watch, GError **error)
{
    g_autofree char *file = program_helper(LUKS_PROGRAM);
    const char *const arguments[] = {LUKS_PROGRAM,
                                     luks_verb_names[call->verb],
                                     call->device->path,
                                     call->label != NULL ? call->label : "-",
                                     call->key_file,
                                     call->old_key_file,
                                     NULL};
    const Program program = {
        .arguments = arguments, .file = file, .inherited = &call->device->fd, .inherited_count = 1};
    g_auto(Output) output = {0};
    bool exited = program_run(&program, watch, &output, error);

    /* If its answer could not be read, it may have said anything. */
    const char *answer = output.output != NULL ? output.output : LUKS_SAYS_CHANGING;
    call->changed = output.started && strstr(answer, LUKS_SAYS_CHANGING) != NULL;
    if (!exited)
        return false;
    call->used_old_key = strstr(answer, LUKS_SAYS_OLD_KEY) != NULL;
    if (output.status == 0)
        return true;
    if (output.status != LUKS_EXIT_FAILED && output.status != LUKS_EXIT_WRONG_KEY)
        return program_report_failure(&program, &output, error);

    g_autofree char *cause = text_printable(g_strstrip(g_strdelimit(output.errors, "\n", ' ')));
    return error_set(error, output.status == LUKS_EXIT_WRONG_KEY ? REASON_DENIED : REASON_OTHER,
                     "%s", cause);
}
