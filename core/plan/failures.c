/* SPDX-License-Identifier: MIT */
#include "plan/failures.h"

const Failure no_failures[BACK_OFF_COUNT] = {{0}};

void failure_clear(Failure *failure)
{
    g_free(failure->message);
    *failure = (Failure){0};
}

Failure *volume_edit_failure(Volume *volume, BackOffClass back_off_class)
{
    if (volume->failures == no_failures)
        volume->failures = g_new0(Failure, BACK_OFF_COUNT);
    return (Failure *)&volume->failures[back_off_class];
}

void volume_clear_failure(Volume *volume, BackOffClass back_off_class)
{
    if (volume->failures != no_failures)
        failure_clear(volume_edit_failure(volume, back_off_class));
}

void volume_end_back_off(Volume *volume, BackOffClass back_off_class)
{
    if (volume->failures != no_failures)
        volume_edit_failure(volume, back_off_class)->retry_at = 0;
}

void volume_reset_back_offs(Volume *volume)
{
    if (volume->failures == no_failures)
        return;
    for (BackOffClass back_off_class = 0; back_off_class < BACK_OFF_COUNT; back_off_class++)
        volume_edit_failure(volume, back_off_class)->count = 0;
}

void volume_free_failures(Volume *volume)
{
    if (volume->failures == no_failures)
        return;
    for (BackOffClass back_off_class = 0; back_off_class < BACK_OFF_COUNT; back_off_class++)
        volume_clear_failure(volume, back_off_class);
    g_free((Failure *)volume->failures);
}
