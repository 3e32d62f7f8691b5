/* SPDX-License-Identifier: MIT */
/* The command line. Options may stand anywhere before a "--". */
#pragma once

#include "base/error.h"
#include "ctl/invocation.h"

/* One command-line option, for parsing, help and completion. */
typedef struct Option {
    OptionSet bit;
    char letter; /* 0 if it has no short form */
    const char *name;
    const char *value; /* what its value is called; NULL if it takes none */
    const char *help;
    const char *field; /* of the request, which gets its value; may be NULL */
} Option;

/* The last entry has a NULL name. */
extern const Option all_options[];

/* The option of that long or short name; or NULL, with an error that suggests one. */
const Option *option_find(const char *name, GError **error);

/* Keeps parsing after an error, so that a later --json still decides how it is reported. */
bool arguments_parse(int argc, char **argv, Invocation *invocation, GError **error);

void invocation_clear(Invocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)
