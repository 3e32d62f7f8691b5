/* SPDX-License-Identifier: MIT */
#include "model/problems.h"

#include "base/each.h"
#include "base/text.h"

static void problem_free(gpointer data)
{
    Problem *problem = data;

    g_free(problem->message);
    g_free(problem);
}

Problems *problems_new(void)
{
    Problems *problems = g_new0(Problems, 1);

    problems->all = g_ptr_array_new_with_free_func(problem_free);
    return problems;
}

void problems_add_all(Problems *problems, const Problems *more)
{
    unsigned counts[SEVERITY_COUNT];

    for (Severity severity = 0; severity < SEVERITY_COUNT; severity++)
        counts[severity] = problems->counts[severity] + more->counts[severity];
    FOR_EACH(const Problem, problem, more->all)
        problems_add(problems, problem->severity, problem->place, "%s", problem->message);
    memcpy(problems->counts, counts, sizeof counts);
    if (problems->reason == REASON_OTHER)
        problems->reason = more->reason;
}

Problems *problems_copy(const Problems *problems)
{
    Problems *copy = problems_new();

    problems_add_all(copy, problems);
    return copy;
}

void problems_free(Problems *problems)
{
    if (problems == NULL)
        return;
    g_ptr_array_unref(problems->all);
    g_free(problems);
}

bool problems_wanted(const Problems *problems, Severity severity)
{
    return problems->counts[severity] < PROBLEM_LIMIT;
}

void problems_add(Problems *problems, Severity severity, Place place, const char *format, ...)
{
    if (problems_wanted(problems, severity)) {
        Problem *problem = g_new(Problem, 1);

        *problem = (Problem){severity, place, text_abridge(FORMAT_ARGUMENTS(format))};
        g_ptr_array_add(problems->all, problem);
    }
    problems->counts[severity]++;
    problems->last = severity;
}

void problems_give_reason(Problems *problems, Reason reason)
{
    if (problems->last != SEVERITY_WARNING && problems->reason == REASON_OTHER)
        problems->reason = reason;
}

Reason problems_reason(const Problems *problems)
{
    bool malformed = problems->reason == REASON_OTHER && problems->counts[SEVERITY_ERROR] > 0;

    return malformed ? REASON_INVALID : problems->reason;
}

unsigned problems_fatal(const Problems *problems)
{
    return problems->counts[SEVERITY_REFUSAL] + problems->counts[SEVERITY_ERROR];
}

static int by_place(gconstpointer left, gconstpointer right)
{
    const Place *first = &(*(const Problem *const *)left)->place;
    const Place *second = &(*(const Problem *const *)right)->place;
    int order = g_strcmp0(first->file, second->file);

    return order != 0 ? order : (first->line > second->line) - (first->line < second->line);
}

static char *format_problem(const Problem *problem)
{
    if (problem->place.file == NULL)
        return g_strdup(problem->message);
    if (problem->place.line == 0)
        return g_strdup_printf("%s: %s", problem->place.file, problem->message);
    return g_strdup_printf("%s:%u: %s", problem->place.file, problem->place.line, problem->message);
}

json_t *problems_to_json(Problems *problems, bool warnings)
{
    json_t *lines = json_array();
    size_t total = warnings ? problems->counts[SEVERITY_WARNING] : problems_fatal(problems);

    g_ptr_array_sort(problems->all, by_place);
    FOR_EACH(const Problem, problem, problems->all) {
        if ((problem->severity == SEVERITY_WARNING) == warnings) {
            g_autofree char *line = format_problem(problem);

            push_json(lines, text_to_json(line));
        }
    }
    if (total > json_array_size(lines))
        push_json(lines, json_sprintf("and %zu more", total - json_array_size(lines)));
    return lines;
}
