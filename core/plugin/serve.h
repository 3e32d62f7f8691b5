/* SPDX-License-Identifier: MIT */
/* The main function of an isolated driver's process. link.h describes its messages. */
#pragma once

/* Returns only if it cannot go on, and has then said why on standard error. */
void serve_driver(const char *file, const char *folder);
