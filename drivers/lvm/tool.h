/* SPDX-License-Identifier: MIT */
/* Running lvm(8), which alone may read and change a volume group's metadata. */
#pragma once

#include <berth/driver.h>

#include <stddef.h>

enum { MAX_WORDS = 512 };

/* A command of lvm and its arguments, ending in NULL. One that fills the list is never run. */
typedef struct Words {
    size_t count;
    const char *list[MAX_WORDS];
} Words;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Appends a list that ends in NULL. */
void words_add(Words *words, const char *const *more);

/* Appends each item of a text, after `option` unless that is NULL. */
void words_add_each(berth_call *call, Words *words, const char *option, const char *items,
                    const char *separators);

/*
 * Runs a command that changes the group; `words` end in NULL. The message is "cannot GOAL: " and
 * lvm's complaint. A command that fails may have done a part, so the outcome is then uncertain.
 */
berth_status lvm_change(berth_call *call, const char *goal, const char *const *words);

/*
 * Runs `command`, which is lvs or vgs, about `subject` in the group `vg`. It gives a line for
 * each row, with the `fields` in it and sizes in bytes. A group that is not there is
 * BERTH_TRY_AGAIN, as its disks may be late.
 */
berth_status lvm_report(berth_call *call, const char *command, const char *vg, const char *subject,
                        const char *fields, const char **rows);

/* Takes the next field off a report's rows; "" past the last. */
const char *report_field(berth_call *call, const char **rows);
