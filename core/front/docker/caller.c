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
