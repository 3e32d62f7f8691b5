/* SPDX-License-Identifier: MIT */
/* What the user asked for: a command, its operands and its options. */
#pragma once

#include "api/protocol.h"
#include "base/json.h"

/* The options, as bits of a set, which is wider than an enum. arguments.c has their names. */
typedef uint64_t OptionSet;

#define OPTION_BIT(number) ((OptionSet)1 << (number##U))
#define OPTION_FILE OPTION_BIT(0)
#define OPTION_CONFIG OPTION_BIT(1)
#define OPTION_DRIVER_DIR OPTION_BIT(2)
#define OPTION_WAIT OPTION_BIT(3)
#define OPTION_GONE OPTION_BIT(4)
#define OPTION_FOLLOW OPTION_BIT(5)
#define OPTION_SINCE OPTION_BIT(6)
#define OPTION_YES OPTION_BIT(7)
#define OPTION_TIMEOUT OPTION_BIT(8)
#define OPTION_RUN_DIR OPTION_BIT(9)
#define OPTION_JSON OPTION_BIT(10)
#define OPTION_HELP OPTION_BIT(11)
#define OPTION_VERSION OPTION_BIT(12)
#define OPTION_UNDO OPTION_BIT(13)
#define OPTION_CLUSTER OPTION_BIT(14)
#define OPTION_NAME OPTION_BIT(15)
#define OPTION_LIVE OPTION_BIT(16)
#define OPTION_MAX_FREEZE OPTION_BIT(17)
#define OPTION_OUTPUT OPTION_BIT(18)
#define OPTION_SIZE OPTION_BIT(19)
#define OPTION_CLASS OPTION_BIT(20)
#define OPTION_FROM OPTION_BIT(21)
#define OPTION_AT OPTION_BIT(22)
#define OPTION_WITH_SNAPSHOTS OPTION_BIT(23)
#define OPTION_CHECKS OPTION_BIT(24)
#define OPTION_CHECK OPTION_BIT(25)
#define OPTION_DRY_RUN OPTION_BIT(26)
#define OPTION_LANGUAGE OPTION_BIT(27)
#define OPTION_REPAIR OPTION_BIT(40)
#define OPTION_NO_SNAPSHOT OPTION_BIT(41)
#define OPTION_TO OPTION_BIT(42)
#define OPTION_OLD OPTION_BIT(50)

#define OPTIONS_GLOBAL (OPTION_RUN_DIR | OPTION_JSON | OPTION_HELP | OPTION_VERSION)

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
    OptionSet options;     /* besides the global ones */
    unsigned least_operands, most_operands;
    const char *synopsis;
    const char *summary;
    const char *details;
    const char *examples; /* lines, each without "berthctl " */
} Command;

/* The strings belong to argv. */
struct Invocation {
    char **argv;
    const Command *command; /* NULL if none was named */
    GPtrArray *operands;
    OptionSet given;
    const char *file;
    const char *output;
    const char *config;
    const char *run_dir;
    GPtrArray *driver_dirs; /* ends in NULL, unless it is empty */
    uint64_t timeout_ms;
    uint64_t since;
    json_t *fields; /* what the options add to the request */
};

/* Whether any of `options` was given. */
static inline bool invocation_has(const Invocation *invocation, OptionSet options)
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
