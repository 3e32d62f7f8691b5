/* SPDX-License-Identifier: MIT */
/* The steps of `berthctl fsck`: the estimate of a snapshot, and the check or repair itself. */
#include "exec/job.h"

#include "base/text.h"
#include "base/units.h"
#include "mount/filesystem.h"
#include "mount/fsck.h"

#include <string.h>

/* A snapshot is cheap if it takes no longer than this. */
enum { CHEAP_MS = 10000 };

static const char *const state_names[] = {[FSCK_CLEAN] = "clean",
                                          [FSCK_DAMAGED] = "damaged",
                                          [FSCK_UNREPLAYED] = "unreplayed",
                                          [FSCK_MENDED] = "repaired"};

bool step_estimate(Job *job, GError **error)
{
    Step *step = job->step;
    g_auto(Call) call = {.operation = OP_ESTIMATE_SNAPSHOT,
                         .spec = step->spec,
                         .size = step->size,
                         .facts = step->facts,
                         .memory = step->memory,
                         .node = step->node,
                         .target = step->staging,
                         .snapshot.id = "estimate"};
    g_autofree char *obstacle = NULL;

    if (!job_run_call(job, &call)) {
        Reason reason = error_reason(call.error);

        if (reason != REASON_UNSUPPORTED && reason != REASON_NO_SPACE)
            return error_set(error, reason, "%s", call.error->message);
        obstacle = g_strdup(call.error->message);
    } else if (call.estimate.duration_ms > CHEAP_MS) {
        g_autofree char *time = duration_format(call.estimate.duration_ms / 1000 * 1000);

        obstacle = g_strdup_printf("it would be a copy, which takes about %s", time);
    }
    step->result.report = json_with(REPORT_NO_SNAPSHOT, text_to_json(obstacle));
    return true;
}

/* The tools would take other data for a ruined filesystem, and write over it. */
static bool check_contents(const Step *step, const Contents *contents, GError **error)
{
    const char *wanted = filesystem_names[step->spec->fs];

    if (contents->partition_table[0] != '\0')
        return error_set(error, REASON_INVALID, "it holds a partition table (%s)",
                         contents->partition_table);
    if (contents->type[0] != '\0' && step->spec->fs != FS_AUTO &&
        strcmp(contents->type, wanted) != 0)
        return error_set(error, REASON_INVALID, "it holds %s, but fs is \"%s\"", contents->type,
                         wanted);
    if (contents->type[0] == '\0' && contents->zero_ends && !format_was_made(&step->history))
        return error_set(error, REASON_INVALID, "it is blank, and has never had a filesystem");
    return true;
}

/* Finds the filesystem whose tools are to be used. */
static bool choose_tools(const Step *step, const Device *device, Filesystem *fs, GError **error)
{
    const Contents *contents = &step->result.contents;
    FilesystemType type;

    if (step->spec->fs == FS_AUTO && contents->type[0] == '\0') {
        *fs = fsck_recognise(device, step->history.uuid);
        return *fs != FS_AUTO || error_set(error, REASON_INVALID,
                                           "no filesystem is found on it; write the one that it "
                                           "had as its fs, in place of \"auto\"");
    }
    if (!filesystem_find(step->spec->fs, device, &type, error))
        return false;
    *fs = type.fs;
    if (type.fs == FS_AUTO)
        return error_set(error, REASON_UNSUPPORTED, "it holds %s, which Berth can only mount",
                         type.name);
    return type.fs != FS_BTRFS || !step->repairs ||
           error_set(error, REASON_UNSUPPORTED, NO_BTRFS_REPAIR);
}

bool step_fsck(Job *job, GError **error)
{
    Step *step = job->step;
    StepResult *result = &step->result;
    g_auto(Device) device = DEVICE_CLOSED;
    Filesystem fs = FS_AUTO;

    if (!job_open_device(job, &device, error) || !device_lock(&device, error) ||
        !device_probe(&device, &result->contents, error) ||
        !check_contents(step, &result->contents, error) || !choose_tools(step, &device, &fs, error))
        return false;
    if (device_is_claimed(&device))
        return error_set(error, REASON_IN_USE, "%s is mounted, or in use otherwise", device.path);

    g_auto(Fsck) fsck = {.fs = fs,
                         .device = &device,
                         .watch = &job->watch,
                         .lacks_signature = result->contents.type[0] == '\0'};
    bool done = (step->repairs ? fsck_repair : fsck_check)(&fsck, error);
    g_autofree char *output = text_abridge(g_strdup(fsck.output != NULL ? fsck.output->str : ""));

    result->report = json_object();
    put_text(result->report, "fs", filesystem_names[fsck.fs]);
    put_text(result->report, REPORT_STATE, done ? state_names[fsck.state] : NULL);
    put_flag(result->report, REPORT_LOG_DROPPED, fsck.log_dropped);
    put_text(result->report, "output", output);
    return done;
}
