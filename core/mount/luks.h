/* SPDX-License-Identifier: MIT */
/*
 * LUKS, by running berth-crypt (mount/crypt.c). Only that program loads libcryptsetup and reads a
 * key, so no key ever enters berthd. It dies with the thread that started it.
 */
#pragma once

#include "mount/device.h"
#include "mount/watch.h"

/* What berth-crypt can do with a device. */
typedef enum LuksVerb {
    LUKS_FORMAT,   /* write a header to a blank device */
    LUKS_REFORMAT, /* the same, after blanking it */
    LUKS_UNLOCK,   /* map it */
    LUKS_RESIZE,   /* fit its mapping to it; this takes no key */
    LUKS_CHECK,    /* only try the keys */
    LUKS_REKEY,    /* make the key the only one */
    LUKS_VERB_COUNT
} LuksVerb;

/* One run of berth-crypt. */
typedef struct LuksCall {
    LuksVerb verb;
    const Device *device; /* the program inherits it, and so its lock */
    const char *label;    /* the new header's UUID, or the mapping's name; may be NULL */
    const char *key_file;
    const char *old_key_file; /* tried if the first does not open it; may be NULL */

    /* Results. */
    bool used_old_key;
    bool changed; /* the header or the mapping may have changed, even if the call failed */
} LuksCall;

/* Fails with REASON_DENIED if the header is sound, but no key opens it. */
bool luks_run(LuksCall *call, const Watch *watch, GError **error);

/* ---- Only for berth-crypt: `berth-crypt VERB DEVICE LABEL KEY-FILE [OLD-KEY-FILE]` */

#define LUKS_PROGRAM "berth-crypt"

extern const char *const luks_verb_names[LUKS_VERB_COUNT + 1];

/* Its exit statuses, besides 0. The cause is on standard error. */
enum { LUKS_EXIT_FAILED = 1, LUKS_EXIT_USAGE, LUKS_EXIT_WRONG_KEY };

/* Its lines on standard output. The first comes ahead of the first change. */
#define LUKS_SAYS_CHANGING "changing\n"
#define LUKS_SAYS_OLD_KEY "old key\n"
