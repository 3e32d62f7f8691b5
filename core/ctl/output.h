/* SPDX-License-Identifier: MIT */
/* Standard output and standard error. A failed write is remembered until output_finish. */
#pragma once

#include "api/protocol.h"
#include "base/json.h"

typedef enum Tone { TONE_PLAIN, TONE_HEADING, TONE_GOOD, TONE_UNSURE, TONE_BAD } Tone;

/* For the program's own words only: the rest goes through output_text. */
void output_print(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Escapes control characters, and colours the text on a terminal. NULL prints nothing. */
void output_text(Tone tone, const char *text);

/* An empty line, then "TITLE:". */
void output_heading(const char *title);

void output_json(const json_t *value, bool one_line);

/* False if any write has failed. */
bool output_flush(void);

/* Reports a failed write, which makes a failure of a success. */
ExitStatus output_finish(ExitStatus status);

/* A line on standard error; `text` is escaped. */
void output_message(const char *prefix, const char *text);

/* Leaves the cursor on the line. */
void output_prompt(const char *text);

/* Whether standard error is a terminal that can redraw a line. */
bool output_shows_progress(void);

/* Replaces the progress line, cut to the terminal's width. NULL removes it. */
void output_progress(const char *text);

/* The columns that printable text takes on a terminal. */
size_t display_width(const char *text);

/* `safe` must be printable already. */
void append_toned(GString *line, Tone tone, const char *safe);
