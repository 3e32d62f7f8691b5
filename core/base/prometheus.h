/* SPDX-License-Identifier: MIT */
/* Prometheus's text format. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Page {
    GString *text;
    const char *family; /* of the samples that follow */
} Page;

/* A list of labels: name, value, name, value and so on. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Starts a metric family with its HELP and TYPE lines. */
void page_begin(Page *page, const char *family, const char *type, const char *help);

/* Adds a sample to the current family. `labels` may be NULL. */
void page_add(Page *page, const char *const *labels, uint64_t value);

/* Adds a sample named after the family plus `suffix`, such as a histogram's "_bucket". */
void page_add_part(Page *page, const char *suffix, const char *const *labels, const char *value);
