/* SPDX-License-Identifier: MIT */
/* The command line. Options may stand anywhere before a "--". */
#pragma once

#include "base/error.h"
#include "ctl/invocation.h"

typedef struct Option {
    OptionBit bit;
    char letter; /* 0 if it has no short form */
    const char *name;
    const char *value; /* what its value is called; NULL if it takes none */
    const char *help;
} Option;

/* Ends in one without a name. */
extern const Option all_options[];

/* Reads all that it can even if it fails, so that the failure is reported as --json asks. */
bool arguments_parse(int argc, char **argv, Invocation *invocation, GError **error);

void invocation_clear(Invocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)
