/* SPDX-License-Identifier: MIT */
/* Prometheus's text format. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Page {
    GString *text;
    const char *family; /* of the samples that follow */
} Page;

/* Names and values in turn. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

void page_begin(Page *page, const char *family, const char *type, const char *help);

/* `labels` may be NULL. */
void page_add(Page *page, const char *const *labels, uint64_t value);

/* A sample whose name goes on after its family's, as those of a histogram do. */
void page_add_part(Page *page, const char *suffix, const char *const *labels, const char *value);
