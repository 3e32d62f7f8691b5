/* SPDX-License-Identifier: MIT */
#include "model/selinux.h"

#include "model/options.h"

#include <string.h>

enum { CONTEXT_LIMIT = 1024 };

/* The context goes between quotes in a list of mount options, so it may have none itself. */
static bool is_context(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);

    return strlen(text) <= CONTEXT_LIMIT && g_strv_length(parts) >= 3 &&
           !g_strv_contains((const char *const *)parts, "") &&
           text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.:,-")] == '\0';
}

void selinux_context_read(const Reader *reader)
{
    const Spec *spec = reader->draft->spec;

    if (!is_context(spec->selinux_context))
        READER_REPORT(reader, NULL, "selinux_context",
                      "selinux_context must be USER:ROLE:TYPE:LEVEL, like "
                      "\"system_u:object_r:container_file_t:s0\"");
    /* A provisioned volume may get the two from its claim and its class; its mount then fails. */
    for (char **option = reader->journal ? NULL : spec->mount_options;
         option != NULL && *option != NULL; option++) {
        if (g_str_has_prefix(*option, "context=") || g_str_has_prefix(*option, "defcontext="))
            READER_REPORT(reader, NULL, "selinux_context",
                          "has both selinux_context and the mount option %s; keep one", *option);
    }
}

const char *selinux_context_wanted(const Spec *claim, const Spec *class)
{
    if (claim != NULL && claim->selinux_context != NULL)
        return claim->selinux_context;
    return class != NULL ? class->selinux_context : NULL;
}

char *mount_options_with_context(const Spec *volume)
{
    g_autofree char *options = options_join(volume->mount_options);

    if (volume->selinux_context == NULL)
        return g_steal_pointer(&options);
    return g_strdup_printf("%s%scontext=\"%s\"", options, options[0] != '\0' ? "," : "",
                           volume->selinux_context);
}
