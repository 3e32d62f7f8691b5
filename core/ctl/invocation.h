/* SPDX-License-Identifier: MIT */
/* What the user asked for: a command, its operands and its options. */
#pragma once

#include "api/protocol.h"
#include "base/json.h"

/* The options, as bits of a set. arguments.c has their names. */
typedef enum OptionBit {
    OPTION_FILE = 1U << 0U,
    OPTION_CONFIG = 1U << 1U,
    OPTION_DRIVER_DIR = 1U << 2U,
    OPTION_WAIT = 1U << 3U,
    OPTION_GONE = 1U << 4U,
    OPTION_FOLLOW = 1U << 5U,
    OPTION_SINCE = 1U << 6U,
    OPTION_YES = 1U << 7U,
    OPTION_TIMEOUT = 1U << 8U,
    OPTION_RUN_DIR = 1U << 9U,
    OPTION_JSON = 1U << 10U,
    OPTION_HELP = 1U << 11U,
    OPTION_VERSION = 1U << 12U,
    OPTION_UNDO = 1U << 13U,
    OPTION_CLUSTER = 1U << 14U,
    OPTION_NAME = 1U << 15U,
    OPTION_LIVE = 1U << 16U,
    OPTION_MAX_FREEZE = 1U << 17U,
    OPTION_OUTPUT = 1U << 18U,
    OPTION_SIZE = 1U << 19U,
    OPTION_CLASS = 1U << 20U,
    OPTION_FROM = 1U << 21U,
    OPTION_AT = 1U << 22U,
    OPTION_WITH_SNAPSHOTS = 1U << 23U,
    OPTION_CHECKS = 1U << 24U, /* --only, --skip and --list, which `fields` tells apart */
    OPTIONS_GLOBAL = OPTION_RUN_DIR | OPTION_JSON | OPTION_HELP | OPTION_VERSION,
} OptionBit;

typedef struct Invocation Invocation;

/* Carries a command out, and reports the outcome. */
typedef ExitStatus Runner(const Invocation *invocation);

/* Prints a result for people. */
typedef void Printer(const Invocation *invocation, json_t *result);

/* One berthctl command: how it is parsed, run and explained. */
typedef struct Command {
    const char *name; /* also that of its request, where it has one */
    Runner *run;
    const char *fields[2]; /* the field that takes each operand; "names" takes them all */
    Printer *print;        /* for run_request and run_procedure; may be NULL */
    const char *done;      /* for print_volume_done and print_names_done */
    bool slow;             /* it may copy a whole volume, so only --timeout limits it */
    unsigned options;      /* of OptionBit, besides the global ones */
    unsigned least_operands, most_operands;
    const char *synopsis;
    const char *summary;
    const char *details;
    const char *examples; /* lines, each without "berthctl " */
} Command;

/* The strings belong to argv. */
struct Invocation {
    const Command *command; /* NULL if none was named */
    GPtrArray *operands;
    unsigned given; /* of OptionBit */
    const char *file;
    const char *output;
    const char *config;
    const char *run_dir;
    GPtrArray *driver_dirs; /* ends in NULL, unless it is empty */
    uint64_t timeout_ms;
    uint64_t since;
    json_t *fields; /* what the options add to the request */
};

/* Whether any of `options`, a set of OptionBit, was given. */
static inline bool invocation_has(const Invocation *invocation, unsigned options)
{
    return (invocation->given & options) != 0;
}

/* NULL past the last one. */
static inline const char *invocation_operand(const Invocation *invocation, unsigned index)
{
    return index < invocation->operands->len ? invocation->operands->pdata[index] : NULL;
}

/* The operands from `first` on, as a JSON array. */
static inline json_t *invocation_names(const Invocation *invocation, unsigned first)
{
    json_t *names = json_array();

    for (unsigned i = first; i < invocation->operands->len; i++)
        push_json(names, text_to_json(invocation->operands->pdata[i]));
    return names;
}
