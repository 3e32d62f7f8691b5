/* SPDX-License-Identifier: MIT */
/* A file of objects in JSON, as programs write it. It has the same lists and keys as any other. */
#pragma once

#include "model/document.h"

/* Whether the text is meant as JSON: in the other syntax, no file starts with a bracket. */
bool config_is_json(const char *text, size_t length);

/* NULL, with a problem added, if the text is not well formed. */
Document *config_parse_json(const char *file, const char *text, size_t length, Problems *problems);
