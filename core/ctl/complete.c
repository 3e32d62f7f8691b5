/* SPDX-License-Identifier: MIT */
/* What may come next follows from the tables of commands and options, and from each synopsis. */
#include "ctl/complete.h"

#include "api/client.h"
#include "base/each.h"
#include "ctl/arguments.h"
#include "ctl/commands.h"
#include "ctl/kinds.h"

#include <string.h>

enum { QUERY_TIMEOUT_MS = 1000 };

typedef struct Completion {
    const Invocation *typed; /* the words before the partial one */
    const char *partial;
} Completion;

static void offer(const Completion *completion, const char *word)
{
    if (word != NULL && g_str_has_prefix(word, completion->partial))
        output_line("%s", word);
}

static const Option *option_with_value(const char *word)
{
    const Option *option = option_find(word, NULL);

    return option != NULL && option->value != NULL ? option : NULL;
}

static void offer_paths(const char *placeholder)
{
    if (g_str_equal(placeholder, "FILE"))
        output_print(":files\n");
    else if (g_str_equal(placeholder, "DIR"))
        output_print(":folders\n");
}

static void offer_options(const Completion *completion)
{
    const Command *command = completion->typed->command;
    OptionSet allowed = OPTIONS_GLOBAL | (command != NULL ? command->options : 0);

    for (const Option *option = all_options; option->name != NULL; option++) {
        if ((allowed & option->bit) != 0)
            offer(completion, option->name);
    }
}

static void offer_commands(const Completion *completion)
{
    for (const CommandGroup *const *group = command_groups; *group != NULL; group++) {
        for (const Command *command = (*group)->commands; command->name != NULL; command++)
            offer(completion, command->name);
    }
}

static void offer_kinds(const Completion *completion)
{
    const Command *command = completion->typed->command;

    for (const KindView *const *kind = all_kinds; *kind != NULL; kind++) {
        if ((*kind)->deletable || command->run != run_delete)
            offer(completion, command->print == print_objects ? (*kind)->plural : (*kind)->name);
    }
    if (command->print == print_objects)
        offer(completion, EVERY_KIND);
}

/* NULL if there is no such kind, or the daemon does not say. `name` may be NULL. */
static json_t *fetch(const Completion *completion, const char *kind_name, const char *name)
{
    const KindView *kind = kind_find(kind_name, NULL);
    g_autoptr(json_t) request = request_new("get");

    if (kind == NULL)
        return NULL;
    put_text(request, "kind", kind->name);
    if (name != NULL)
        put_text(request, "name", name);

    g_autoptr(json_t) reply = client_call(completion->typed->run_dir, request, QUERY_TIMEOUT_MS);
    return json_incref(json_object_get(reply, "result"));
}

static void offer_names(const Completion *completion, const json_t *objects)
{
    FOR_EACH_JSON(object, objects) {
        const char *name = get_text(object, "name");

        /* An attachment has no name, and is identified by its volume. */
        offer(completion, name != NULL ? name : get_text(object, "volume"));
    }
}

static void offer_objects(const Completion *completion, const char *kind)
{
    g_autoptr(json_t) objects = fetch(completion, kind, NULL);

    offer_names(completion, objects);
}

static void offer_sources(const Completion *completion)
{
    offer_objects(completion, "claim");
    offer_objects(completion, "volume");
}

static void offer_mounts(const Completion *completion, const char *workload)
{
    g_autoptr(json_t) found = fetch(completion, "workload", workload);

    offer_names(completion, json_object_get(json_array_get(found, 0), "mounts"));
}

static void offer_operand(const Completion *completion, const char *word)
{
    const char *first = invocation_operand(completion->typed, 0);
    g_autofree char *kind = g_ascii_strdown(word, -1);

    if (g_ascii_islower(word[0]))
        offer(completion, word);
    else if (g_str_equal(word, "COMMAND"))
        offer_commands(completion);
    else if (g_str_equal(word, "KIND"))
        offer_kinds(completion);
    else if (g_str_equal(word, "SOURCE"))
        offer_sources(completion);
    else if (g_str_equal(word, "NAME") && first != NULL)
        offer_objects(completion, first);
    else if (g_str_equal(word, "MOUNT") && first != NULL)
        offer_mounts(completion, first);
    else if (kind_find(kind, NULL) != NULL)
        offer_objects(completion, kind);
    else
        offer_paths(word);
}

/* Of "get KIND [NAME...] [-f FILE]": get, KIND and NAME..., which point into `words`. */
static GPtrArray *operands_among(char **words)
{
    GPtrArray *operands = g_ptr_array_new();

    for (char **word = words; *word != NULL; word++) {
        if (g_ascii_isalpha(**word) && (word == words || option_with_value(word[-1]) == NULL))
            g_ptr_array_add(operands, *word);
    }
    return operands;
}

/* Offers the operand that comes next in a synopsis, if those before it fit what was typed. */
static void follow_form(const Completion *completion, const char *form)
{
    g_auto(GStrv) words = g_strsplit_set(form, " []|", -1);
    g_autoptr(GPtrArray) operands = operands_among(words);
    unsigned position = 0;

    FOR_EACH(char, operand, operands) {
        const char *typed = invocation_operand(completion->typed, position++);

        if (typed == NULL || g_str_has_suffix(operand, "...")) {
            operand[strcspn(operand, ".")] = '\0';
            offer_operand(completion, operand);
            return;
        }
        if (g_ascii_islower(operand[0]) && !g_str_equal(operand, typed))
            return;
    }
}

/* A synopsis may have one choice, as in "(A | B) C". */
static void follow_synopsis(const Completion *completion, const char *synopsis)
{
    g_auto(GStrv) parts = g_strsplit_set(synopsis, "()", 3);

    if (g_strv_length(parts) < 3) {
        follow_form(completion, synopsis);
        return;
    }

    g_auto(GStrv) choices = g_strsplit(parts[1], "|", -1);
    for (char **choice = choices; *choice != NULL; choice++) {
        g_autofree char *form = g_strconcat(parts[0], *choice, parts[2], NULL);

        follow_form(completion, form);
    }
}

/* The option whose value the last word is, as in "--file x" and "--file=x"; or NULL. */
static const Option *option_being_given(int argc, char **argv)
{
    const char *partial = argv[argc - 1];
    g_autofree char *name = g_strndup(partial, strcspn(partial, "="));

    return option_with_value(strchr(partial, '=') != NULL ? name : argv[argc - 2]);
}

ExitStatus complete_words(int argc, char **argv)
{
    if (argc < 2)
        return EXIT_USAGE;

    const Option *option = option_being_given(argc, argv);
    if (option != NULL && (option->bit & (OPTION_CLASS | OPTION_FROM | OPTION_TO)) == 0) {
        offer_paths(option->value);
        return EXIT_DONE;
    }

    g_auto(Invocation) typed = {0};
    const Completion completion = {.typed = &typed, .partial = argv[argc - 1]};
    /* An unfinished line is seldom valid, so a parse error matters only if no command was found. */
    if (!arguments_parse(argc - 1, argv, &typed, NULL) && typed.command == NULL && option == NULL)
        return EXIT_DONE;
    if (option != NULL && option->bit == OPTION_TO)
        offer_objects(&completion, "node");
    else if (option != NULL)
        offer_objects(&completion, option->bit == OPTION_CLASS ? "class" : "snapshot");
    else if (completion.partial[0] == '-')
        offer_options(&completion);
    else if (typed.command == NULL)
        offer_commands(&completion);
    else if (typed.command->synopsis != NULL)
        follow_synopsis(&completion, typed.command->synopsis);
    return EXIT_DONE;
}
