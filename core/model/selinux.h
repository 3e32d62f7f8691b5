/* SPDX-License-Identifier: MIT */
/* The key `selinux_context` of a volume, class or claim, which labels all its files at once. */
#pragma once

#include "model/schema.h"

/* The row for a kind's table of keys. */
#define SELINUX_KEY KEY("selinux_context", selinux_context, FIELD_TEXT)

/* Checks the context of the object that is being read. */
void selinux_context_read(const Reader *reader);

/* The context that a claim of that class is to have, or NULL. Either may be NULL. */
const char *selinux_context_wanted(const Spec *claim, const Spec *class);

/* The volume's mount options and its context, as one string for g_free. */
char *mount_options_with_context(const Spec *volume);
