/* SPDX-License-Identifier: MIT */
/* The files of a new driver, for each language. */
#pragma once

#include <stdbool.h>

/* In both texts, @NAME@ stands for the driver's name, and @SUFFIX@ for its language's suffix. */
typedef struct Template {
    const char *file;
    const char *text;
    bool executable;
} Template;

/* A language that a new driver can be written in. */
typedef struct Language {
    const char *name;
    const char *suffix;        /* of the file that Berth loads */
    const char *build;         /* the command that makes that file; or NULL */
    const Template *templates; /* ending in one without a file */
} Language;

/* The first is the default, and the last has no name. */
extern const Language languages[];
