/* SPDX-License-Identifier: MIT */
/* The process of an isolated driver. link.h describes what it says. */
#pragma once

/* Returns only if it cannot go on, and has then said why on standard error. */
void serve_driver(const char *file, const char *folder);
