/* SPDX-License-Identifier: MIT */
/*
 * Standard error, written so that a reader who has stopped cannot stop the process.
 *
 * A regular file is written at once. For a pipe, socket or terminal the text is queued, and a
 * thread of its own writes it. When the queue is full, lines are dropped and later counted.
 */
#pragma once

/* From now on, g_printerr and GLib's own messages go this way too. */
void log_start(void);

/* `lines` must end in a newline. Any thread may call it. */
void log_write(const char *lines);

/* Waits until the queue is written, or the reader has taken nothing for a second. */
void log_flush(void);
