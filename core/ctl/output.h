/* SPDX-License-Identifier: MIT */
/* Standard output and standard error. A failed write is remembered until output_finish. */
#pragma once

#include "api/protocol.h"
#include "base/json.h"

/* How text is styled on a terminal: plain, bold, green, yellow or red. */
typedef enum Tone { TONE_PLAIN, TONE_HEADING, TONE_GOOD, TONE_UNSURE, TONE_BAD } Tone;

/* Does not escape, so text from the daemon or the user must go through output_text instead. */
void output_print(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Escapes control characters, and colours the text on a terminal. NULL prints nothing. */
void output_text(Tone tone, const char *text);

/* Prints a message and a newline. Its further lines are indented, so none can pass for another. */
void output_lines(const char *text, int indent);

/* Prints a line, with control characters escaped. */
void output_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* An empty line, then "TITLE:". */
void output_heading(const char *title);

/* Prints the value indented, or else on one line. */
void output_json(const json_t *value, bool one_line);

/* False if any write has failed. */
bool output_flush(void);

/* Flushes. If any write failed, reports it and turns EXIT_DONE into EXIT_FAILED. */
ExitStatus output_finish(ExitStatus status);

/* A message on standard error; `text` is escaped, and its further lines are indented. */
void output_message(const char *prefix, const char *text);

/* Prints a question on standard error, with no newline. */
void output_prompt(const char *text);

/* Whether standard error is a terminal that can redraw a line. */
bool output_shows_progress(void);

/* Replaces the progress line, cut to the terminal's width. NULL removes it. */
void output_progress(const char *text);

/* The width of standard output: its terminal's, or else 80. */
size_t output_columns(void);

/* The columns that printable text takes on a terminal. */
size_t display_width(const char *text);

/* Appends `safe` in the tone's colour. It must be escaped already. */
void append_toned(GString *line, Tone tone, const char *safe);
