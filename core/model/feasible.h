/* SPDX-License-Identifier: MIT */
/*
 * Finds requests that can never work. Each returns a reason for g_free, or NULL if it finds none.
 */
#pragma once

#include "model/catalog.h"

/* The smallest device that mkfs takes. */
uint64_t filesystem_least_size(Filesystem fs);

/* The least size that the kernel grows it to; 0 if any will do. */
uint64_t filesystem_least_growth(Filesystem fs);

/* Why a filesystem cannot be made in that size; 0 stands for an unknown one. */
char *why_too_small(Filesystem fs, uint64_t size);

/* Why the volume's filesystem, which was made for the size `from`, cannot grow to `to`. */
char *why_cannot_grow(const Spec *volume, uint64_t from, uint64_t to);

/* Why the class cannot make a volume of the claim's mode and access. */
char *why_cannot_provision(const Spec *claim, const Spec *class);

/* Why the claim could not be mounted if bound to the volume. The text follows the volume's name. */
char *why_cannot_mount(const Catalog *catalog, const Spec *claim, const Spec *volume);

/* Why a claim that has no storage yet can use neither a free volume of its class nor a new one. */
char *why_cannot_bind(const Catalog *catalog, const Spec *claim);
