/* SPDX-License-Identifier: MIT */
/* The text of a configuration file, as a Document. */
#pragma once

#include "config/scan.h"
#include "model/document.h"

/* NULL, with a problem added, if the text is not well formed. */
Document *config_parse(const char *file, const char *text, size_t length, Problems *problems);

/* The same for one piece of that file. */
Document *config_parse_piece(const char *file, const Piece *piece, Problems *problems);
