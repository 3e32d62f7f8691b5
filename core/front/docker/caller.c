/* SPDX-License-Identifier: MIT */
#include "front/docker/caller.h"

#include <string.h>

/* The kernel adds this to the path of a program that an upgrade has replaced. */
#define DELETED " (deleted)"

typedef struct KnownEngine {
    const char *program; /* a part of the file's name, as packages add prefixes and suffixes */
    Caller caller;
} KnownEngine;

static const KnownEngine known_engines[] = {
    {"dockerd", {.name = "docker", .identified = true, .falls_back = true}},
    {"podman", {.name = "podman", .identified = true, .prunes_listed = true}},
};

Caller caller_identify(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", (int)pid);
    g_autofree char *path = g_file_read_link(link, NULL);

    if (path == NULL)
        return (Caller){.name = "an unknown engine"};
    if (g_str_has_suffix(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = '\0';

    g_autofree char *file = g_path_get_basename(path);
    g_autofree char *program = g_utf8_make_valid(file, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(known_engines); i++) {
        if (strstr(program, known_engines[i].program) != NULL)
            return known_engines[i].caller;
    }
    return (Caller){.name = g_intern_string(program), .identified = true};
}

/* Why the caller may not remove the claim, or NULL if it may. */
static char *removal_obstacle(const Caller *caller, const char *creator)
{
    if (!caller->identified)
        return g_strdup("berthd cannot tell which engine is asking, as it cannot see its process");
    if (creator != NULL && strcmp(creator, caller->name) != 0)
        return g_strdup_printf("it was made by %s, so %s cannot remove it", creator, caller->name);
    /* With no record of the creator, only a removal that somebody asked for by name is safe. */
    if (creator == NULL && caller->prunes_listed)
        return g_strdup_printf("there is no record of which engine made it, and %s may be pruning "
                               "another engine's volume",
                               caller->name);
    return NULL;
}

bool caller_may_remove(const Caller *caller, const char *claim, const char *creator, GError **error)
{
    g_autofree char *obstacle = removal_obstacle(caller, creator);

    return obstacle == NULL ||
           error_set(error, REASON_DENIED,
                     "claim \"%s\": %s; to destroy it, run `berthctl delete claim %s`", claim,
                     obstacle, claim);
}
