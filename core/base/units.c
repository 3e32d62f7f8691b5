/* SPDX-License-Identifier: MIT */
#include "base/units.h"

#include <inttypes.h>
#include <string.h>

typedef struct Unit {
    const char *names; /* each between spaces */
    uint64_t factor;
} Unit;

static const Unit size_units[] = {
    {"  b ", 1},
    {" k ki kib ", KIB},
    {" m mi mib ", MIB},
    {" g gi gib ", GIB},
    {" t ti tib ", GIB << 10U},
    {" p pi pib ", GIB << 20U},
    {" kb ", UINT64_C(1000)},
    {" mb ", UINT64_C(1000000)},
    {" gb ", UINT64_C(1000000000)},
    {" tb ", UINT64_C(1000000000000)},
    {" pb ", UINT64_C(1000000000000000)},
    {NULL, 0},
};

static const Unit time_units[] = {
    {" ms ", 1},      {" s sec ", 1000}, {" m min ", 60000},
    {" h ", 3600000}, {" d ", 86400000}, {NULL, 0},
};

typedef enum Reading { READ_OK, READ_INVALID, READ_TOO_LARGE } Reading;

static uint64_t factor_of(const Unit *units, const char *name, size_t length)
{
    g_autofree char *lower = g_ascii_strdown(name, (gssize)length);
    g_autofree char *spaced = g_strconcat(" ", lower, " ", NULL);

    while (units->names != NULL && strstr(units->names, spaced) == NULL)
        units++;
    return units->factor;
}

/* Reads one "1.5 GiB" and moves past it. Whole-number arithmetic keeps large values exact. */
static Reading read_amount(const char **text, const Unit *units, uint64_t *amount)
{
    const char *at = *text + strspn(*text, " ");
    size_t digits = strspn(at, G_CSET_DIGITS);
    uint64_t whole = g_ascii_strtoull(at, NULL, 10);
    size_t decimals = at[digits] == '.' ? strspn(at + digits + 1, G_CSET_DIGITS) : 0;
    const char *unit = at + digits + (decimals > 0 ? decimals + 1 : 0);

    unit += strspn(unit, " ");
    size_t letters = strspn(unit, G_CSET_a_2_z G_CSET_A_2_Z);
    uint64_t factor = factor_of(units, unit, letters);
    if (digits == 0 || factor == 0 || (decimals > 0 && factor == 1))
        return READ_INVALID;
    if (whole > LARGEST_AMOUNT / factor)
        return READ_TOO_LARGE;

    uint64_t fraction = 0;
    for (size_t i = decimals; i > 0; i--)
        fraction = (fraction + (uint64_t)(at[digits + i] - '0') * factor) / 10;
    if (whole * factor + fraction > LARGEST_AMOUNT)
        return READ_TOO_LARGE;
    *amount = whole * factor + fraction;
    *text = unit + letters + strspn(unit + letters, " ");
    return READ_OK;
}

bool size_parse(const char *text, uint64_t *bytes, GError **error)
{
    const char *rest = text;
    uint64_t amount = 0;
    Reading reading = read_amount(&rest, size_units, &amount);

    if (reading == READ_TOO_LARGE)
        return error_set(error, REASON_INVALID, "\"%s\" is more than 1024PiB", text);
    if (reading != READ_OK || *rest != '\0')
        return error_set(error, REASON_INVALID,
                         "\"%s\" is not a size; write it like \"10GiB\", \"1.5G\" or \"500MB\"",
                         text);
    *bytes = amount;
    return true;
}

char *size_format(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;

    while (unit + 1 < G_N_ELEMENTS(names) && bytes >> (10 * (unit + 1)) != 0)
        unit++;
    uint64_t factor = UINT64_C(1) << (10 * unit);
    if (bytes % factor == 0)
        return g_strdup_printf("%" PRIu64 "%s", bytes / factor, names[unit]);
    return g_strdup_printf("%" PRIu64 ".%" PRIu64 "%s", bytes / factor,
                           bytes % factor * 10 / factor, names[unit]);
}

bool duration_parse(const char *text, uint64_t *milliseconds, GError **error)
{
    const uint64_t longest = UINT64_C(365) * 86400000;
    const char *rest = text;
    uint64_t total = 0;

    do {
        uint64_t amount = 0;
        Reading reading = read_amount(&rest, time_units, &amount);

        if (reading == READ_INVALID)
            return error_set(error, REASON_INVALID,
                             "\"%s\" is not a duration; write it like \"500ms\", \"30s\" or \"2m\"",
                             text);
        total += amount;
        if (reading == READ_TOO_LARGE || total > longest)
            return error_set(error, REASON_INVALID, "\"%s\" is more than a year", text);
    } while (*rest != '\0');
    *milliseconds = total;
    return true;
}

char *duration_format(uint64_t milliseconds)
{
    uint64_t seconds = milliseconds / 1000;

    if (seconds == 0)
        return g_strdup_printf("%" PRIu64 "ms", milliseconds);
    if (seconds < 60)
        return g_strdup_printf("%" PRIu64 "s", seconds);
    if (seconds % 60 == 0)
        return g_strdup_printf("%" PRIu64 "m", seconds / 60);
    return g_strdup_printf("%" PRIu64 "m%" PRIu64 "s", seconds / 60, seconds % 60);
}
