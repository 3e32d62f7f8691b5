/* SPDX-License-Identifier: MIT */
#include "ctl/arguments.h"

#include "base/text.h"
#include "base/units.h"
#include "ctl/commands.h"

#include <string.h>

const Option all_options[] = {
    {OPTION_FILE, 'f', "--file", "FILE", "the file to read; - is standard input", NULL},
    {OPTION_CONFIG, 0, "--config", "FILE", "the main file (" DEFAULT_CONFIG ")", NULL},
    {OPTION_DRIVER_DIR, 0, "--driver-dir", "DIR", "look for drivers only here; may be repeated",
     NULL},
    {OPTION_WAIT, 0, "--wait", NULL, "return once all that the change sets off is done", NULL},
    {OPTION_CLUSTER, 0, "--cluster", NULL, "the objects are the cluster's, and are kept in etcd",
     "cluster"},
    {OPTION_DRY_RUN, 0, "--dry-run", NULL, "change nothing, and list what would be done",
     "dry_run"},
    {OPTION_CHECK, 0, "--check", NULL, "exit with 1 if anything is wrong", NULL},
    {OPTION_TO, 0, "--to", "NODE", "the node that takes the workloads", "to"},
    {OPTION_GONE, 0, "--gone", NULL, "wait until the workloads are wholly unmounted", NULL},
    {OPTION_FOLLOW, 0, "--follow", NULL, "go on printing events as they happen", NULL},
    {OPTION_SINCE, 0, "--since", "N", "only the events after number N", NULL},
    {OPTION_YES, 0, "--yes", NULL, "go ahead without asking", NULL},
    {OPTION_UNDO, 0, "--undo", NULL, "let the volumes come up again", "undo"},
    {OPTION_WITH_SNAPSHOTS, 0, "--with-snapshots", NULL,
     "destroy a claim's or volume's snapshots too", "with_snapshots"},
    {OPTION_NAME, 0, "--name", "NAME", "the part after the @ (the time in UTC)", "name"},
    {OPTION_LIVE, 0, "--live", NULL, "accept a copy of data that changes meanwhile", "live"},
    {OPTION_MAX_FREEZE, 0, "--max-freeze", "TIME", "hold writers up for at most TIME (10s)",
     "max_freeze_ms"},
    {OPTION_OUTPUT, 'o', "--output", "FILE", "the archive to write; - is standard output (-)",
     NULL},
    {OPTION_SIZE, 0, "--size", "SIZE", "like 10GiB (its source's or its class's)", "size"},
    {OPTION_CLASS, 0, "--class", "CLASS", "the class of the new volume", "class"},
    {OPTION_FROM, 0, "--from", "FROM", "a snapshot, claim, volume or folder to copy", "from"},
    {OPTION_OLD, 0, "--old", "FILE", "the key that it had before the configured one",
     "old_key_file"},
    {OPTION_AT, 0, "--at", "DIR", "where to mount it", "at"},
    {OPTION_CHECKS, 0, "--only", "CHECKS", "make only these checks, like data,delete", "only"},
    {OPTION_CHECKS, 0, "--skip", "CHECKS", "leave these checks out", "skip"},
    {OPTION_CHECKS, 0, "--list", NULL, "name the checks, and make none", "list"},
    {OPTION_LANGUAGE, 0, "--language", "LANGUAGE", "of a new driver: c or python (c)", "language"},
    {OPTION_REPAIR, 0, "--repair", NULL, "put right what the check finds", "repair"},
    {OPTION_NO_SNAPSHOT, 0, "--no-snapshot", NULL, "take no snapshot before the repair",
     "no_snapshot"},
    {OPTION_TIMEOUT, 0, "--timeout", "TIME", "stop waiting after TIME, like 30s or infinity (2m)",
     NULL},
    {OPTION_RUN_DIR, 0, "--run-dir", "DIR",
     "berthd's run folder ($BERTH_RUN_DIR, or " DEFAULT_RUN_DIR ")", NULL},
    {OPTION_JSON, 0, "--json", NULL, "print JSON", NULL},
    {OPTION_HELP, 'h', "--help", NULL, "show this help", NULL},
    {OPTION_VERSION, 0, "--version", NULL, "show the version", NULL},
    {0},
};

const Option *option_find(const char *name, GError **error)
{
    Guess guess = {.typed = name + strspn(name, "-")};

    for (const Option *option = all_options; option->name != NULL; option++) {
        const char short_form[] = {'-', option->letter, '\0'};

        if (strcmp(name, option->name) == 0 ||
            (option->letter != 0 && strcmp(name, short_form) == 0))
            return option;
        guess_consider(&guess, option->name + strlen("--"));
    }
    if (guess.best != NULL)
        error_set(error, REASON_INVALID, "unknown option \"%s\"; did you mean \"--%s\"?", name,
                  guess.best);
    else
        error_set(error, REASON_INVALID, "unknown option \"%s\"; see berthctl --help", name);
    return NULL;
}

static bool read_time(const Option *option, const char *text, uint64_t *milliseconds,
                      GError **error)
{
    bool bare = text[strspn(text, G_CSET_DIGITS ".")] == '\0';
    g_autofree char *with_unit = g_strconcat(text, bare ? "s" : "", NULL);

    if (option->bit == OPTION_TIMEOUT && strcmp(text, "infinity") == 0) {
        *milliseconds = LONGEST_WAIT_MS;
        return true;
    }
    return duration_parse(with_unit, milliseconds, error) ||
           error_prefix(error, "%s: ", option->name);
}

static bool store_field(json_t *fields, const Option *option, const char *value, GError **error)
{
    uint64_t milliseconds = 0;

    if (json_object_get(fields, option->field) != NULL)
        return error_set(error, REASON_INVALID, "%s is given twice; give it once", option->name);
    if (!g_utf8_validate(value, -1, NULL))
        return error_set(error, REASON_INVALID, "%s: the value is not UTF-8", option->name);
    if (option->bit != OPTION_MAX_FREEZE) {
        put_text(fields, option->field, value);
        return true;
    }
    if (!read_time(option, value, &milliseconds, error))
        return false;
    put_number(fields, option->field, milliseconds);
    return milliseconds > 0 || error_set(error, REASON_INVALID, "--max-freeze must be more than 0");
}

static bool store_value(Invocation *invocation, const Option *option, char *value, GError **error)
{
    if (value == NULL || value[0] == '\0')
        return error_set(error, REASON_INVALID, "%s needs a value: %s %s", option->name,
                         option->name, option->value);
    if (invocation_has(invocation, option->bit & (OPTION_FILE | OPTION_CONFIG | OPTION_OUTPUT)))
        return error_set(error, REASON_INVALID, "%s is given twice; it takes one file",
                         option->name);

    if (option->bit == OPTION_OLD) {
        /* It is the daemon's side that opens the file, from another working folder. */
        g_autofree char *absolute = g_canonicalize_filename(value, NULL);

        return store_field(invocation->fields, option, absolute, error);
    }
    if (option->field != NULL)
        return store_field(invocation->fields, option, value, error);
    if (option->bit == OPTION_TIMEOUT)
        return read_time(option, value, &invocation->timeout_ms, error);
    if (option->bit == OPTION_SINCE)
        return g_ascii_string_to_unsigned(value, 10, 0, INT64_MAX, &invocation->since, NULL) ||
               error_set(error, REASON_INVALID, "--since: \"%s\" is not an event's number", value);
    if (option->bit == OPTION_DRIVER_DIR)
        g_ptr_array_add(invocation->driver_dirs, value);
    else if (option->bit == OPTION_FILE)
        invocation->file = value;
    else if (option->bit == OPTION_OUTPUT)
        invocation->output = value;
    else if (option->bit == OPTION_CONFIG)
        invocation->config = value;
    else
        invocation->run_dir = value;
    return true;
}

/* Reads the option at `*index`, and moves on to its value if that is a word of its own. */
static bool read_option(Invocation *invocation, char **argv, int *index, GError **error)
{
    char *word = argv[*index];
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    char *value = word[strlen(name)] == '=' ? word + strlen(name) + 1 : NULL;
    const Option *option = option_find(name, error);

    if (option == NULL)
        return false;
    if (option->value == NULL && value != NULL)
        return error_set(error, REASON_INVALID, "%s takes no value", option->name);
    if (option->value != NULL && value == NULL && argv[*index + 1] != NULL)
        value = argv[++*index];
    if (option->value != NULL && !store_value(invocation, option, value, error))
        return false;
    if (option->value == NULL && option->field != NULL)
        put_flag(invocation->fields, option->field, true);
    invocation->given |= option->bit;
    return true;
}

static bool read_words(int argc, char **argv, Invocation *invocation, GError **error)
{
    bool ok = true;
    bool options_ended = false;

    for (int i = 1; i < argc; i++) {
        if (options_ended || argv[i][0] != '-' || argv[i][1] == '\0')
            g_ptr_array_add(invocation->operands, argv[i]);
        else if (strcmp(argv[i], "--") == 0)
            options_ended = true;
        else if (!read_option(invocation, argv, &i, ok ? error : NULL))
            ok = false;
    }
    return ok;
}

static bool fits_command(const Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    g_autofree char *usage = command_usage(command);
    OptionSet foreign = ~(command->options | OPTIONS_GLOBAL);

    for (const Option *option = all_options; option->name != NULL; option++) {
        if (invocation_has(invocation, option->bit & foreign) &&
            (option->field == NULL || json_object_get(invocation->fields, option->field) != NULL))
            return error_set(error, REASON_INVALID, "%s does not take %s; usage: %s", command->name,
                             option->name, usage);
    }
    if (invocation->operands->len < command->least_operands)
        return error_set(error, REASON_INVALID, "too few arguments; usage: %s", usage);
    if (invocation->operands->len > command->most_operands)
        return error_set(error, REASON_INVALID, "unexpected argument \"%s\"; usage: %s",
                         invocation_operand(invocation, command->most_operands), usage);
    return true;
}

bool arguments_parse(int argc, char **argv, Invocation *invocation, GError **error)
{
    const char *run_dir = g_getenv("BERTH_RUN_DIR");

    *invocation = (Invocation){
        .argv = argv,
        .operands = g_ptr_array_new(),
        .driver_dirs = g_ptr_array_new(),
        .config = DEFAULT_CONFIG,
        .run_dir = run_dir != NULL && run_dir[0] != '\0' ? run_dir : DEFAULT_RUN_DIR,
        .timeout_ms = DEFAULT_WAIT_MS,
        .fields = json_object(),
    };
    if (!read_words(argc, argv, invocation, error))
        return false;
    if (invocation->driver_dirs->len > 0)
        g_ptr_array_add(invocation->driver_dirs, NULL);
    if (invocation->operands->len == 0)
        return true;

    invocation->command = command_find(g_ptr_array_steal_index(invocation->operands, 0), error);
    if (invocation->command == NULL)
        return false;
    return invocation_has(invocation, OPTION_HELP | OPTION_VERSION) ||
           fits_command(invocation, error);
}

void invocation_clear(Invocation *invocation)
{
    g_clear_pointer(&invocation->operands, g_ptr_array_unref);
    g_clear_pointer(&invocation->driver_dirs, g_ptr_array_unref);
    replace_json(&invocation->fields, NULL);
}
