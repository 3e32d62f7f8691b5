/* SPDX-License-Identifier: MIT */
#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *file, const char *const *names, LibraryTable *table, GError **error)
{
    gpointer library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

    if (library == NULL)
        return error_set(error, REASON_UNSUPPORTED, "the library %s is needed: %s", file,
                         dlerror());
    for (size_t i = 0; names[i] != NULL; i++) {
        gpointer function = dlsym(library, names[i]);

        if (function == NULL)
            return error_set(error, REASON_UNSUPPORTED, "%s is too old: it has no %s", file,
                             names[i]);
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return true;
}
