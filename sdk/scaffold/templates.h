/* SPDX-License-Identifier: MIT */
/* The files of a new driver, as strings, so that berthctl needs no data files. */
#pragma once

/* In both, @NAME@ stands for the driver's name. */
typedef struct Template {
    const char *file;
    const char *text;
} Template;

/* Ends in one without a file. */
extern const Template templates[];
