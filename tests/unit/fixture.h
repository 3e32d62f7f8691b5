/* SPDX-License-Identifier: MIT */
/* What the unit tests share: configuration as text, given to the simulation's model machine. */
#pragma once

#include "../sim/sim.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* A test whose body has a fresh machine as `sim`. */
#define SIM_TEST(name)                                                                             \
    static void name##_on(Sim *sim);                                                               \
    static void name(G_GNUC_UNUSED void **state)                                                   \
    {                                                                                              \
        g_autoptr(Sim) sim = fixture_new();                                                        \
        name##_on(sim);                                                                            \
    }                                                                                              \
    static void name##_on(Sim *sim)
#define TEST(name) static void name(G_GNUC_UNUSED void **state)

#define VOLUME(name, type, path, keys)                                                             \
    "{ name = \"" name "\"; type = \"" type "\"; params = { path = \"" path "\"; }; " keys " }"
#define CLASS(keys)                                                                                \
    "classes = ( { name = \"k\"; type = \"disk\"; size = \"1G\"; params = { pool = \"/pool\"; "    \
    "}; " keys " } );"
#define CLAIM(keys) "claims = ( { name = \"db\"; class = \"k\"; " keys " } );"
#define WORKLOAD(name, keys) "{ name = \"" name "\"; mounts = ( { name = \"m\"; " keys " } ); }"

Sim *fixture_new(void);
static inline void assert_contains(const char *text, const char *part)
{
    if (text == NULL || strstr(text, part) == NULL)
        fail_msg("expected <%s> in <%s>", part, text != NULL ? text : "nothing");
}
/* As assert_contains, and frees `text`. */
static inline void assert_says(char *text, const char *part)
{
    assert_contains(text, part);
    g_free(text);
}
/* The errors and refusals, one a line. */
char *problems_text(Problems *problems);

/* These return the problems, or "" if the change was accepted. */
char *try_submit(Sim *sim, Owner owner, const char *text);
char *try_delete(Sim *sim, Kind kind, const char *name);
/* These must be accepted. Nothing is planned until the daemon is run. */
void configure(Sim *sim, const char *text);
void apply(Sim *sim, const char *text);
void delete_object(Sim *sim, Kind kind, const char *name);

/* Runs until all is quiet, and forgets which steps that took. */
void settle(Sim *sim);
/* Runs until all is quiet, and compares the steps begun since the last look. */
void assert_steps(Sim *sim, const char *expected);
/* Runs until a step of this kind has begun, which is then the first call. */
void run_until(Sim *sim, StepKind kind);
void fail_next(Sim *sim, StepKind kind, Fault fault);

Volume *volume_named(const Sim *sim, const char *name);
Mount *mount_named(const Sim *sim, const char *key);
/* The name of the claim's volume, or "". */
const char *bound_to(const Sim *sim, const char *claim);
