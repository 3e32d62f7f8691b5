/* SPDX-License-Identifier: MIT */
#include "base/packed.h"

#include "base/load.h"
#include "base/text.h"

#include <string.h>

void packed_set(char **packed, const json_t *object)
{
    g_autofree char *text = json_object_size(object) > 0 ? json_to_text(object) : NULL;

    text_set(packed, text); /* the copy is no larger than it must be */
}

json_t *packed_open(const char *packed)
{
    if (packed == NULL)
        return NULL;

    json_t *object = load_json(packed, strlen(packed), JSON_ALLOW_NUL, NULL);
    /* Going on would give a driver its defaults, and so other storage than the volume's. */
    if (object == NULL)
        g_error("cannot read back a JSON object");
    return object;
}

bool packed_equal(const char *left, const char *right)
{
    if (g_strcmp0(left, right) == 0)
        return true;

    g_autoptr(json_t) first = packed_open(left);
    g_autoptr(json_t) second = packed_open(right);
    return json_equal(first, second);
}
