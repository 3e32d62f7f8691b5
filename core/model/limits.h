/* SPDX-License-Identifier: MIT */
/* What a class has promised, and its limits on that: `max_size` and `max_total`. */
#pragma once

#include "model/change.h"

/* A sum of sizes. It stops at the largest number that JSON holds. */
static inline uint64_t size_add(uint64_t left, uint64_t right)
{
    return left > (uint64_t)INT64_MAX - right ? (uint64_t)INT64_MAX : left + right;
}

/* The size that the volume is to have: its own, or its claim's if that is larger. */
uint64_t promised_to_volume(const Catalog *catalog, const Spec *volume);

/* The size that a claim which is not bound yet will get; 0 if nothing says. */
uint64_t promised_to_claim(const Catalog *catalog, const Spec *claim);

/* The class that the claim has its storage from, or will; NULL if there is none. */
const Spec *class_of_claim(const Catalog *catalog, const Spec *claim);

/* Whether the class, which may be NULL, has either limit. */
bool class_has_limits(const Spec *class);

/*
 * What the class's volumes count toward its `max_total`: those that are bound, and those that it
 * made and that are released with their data. It looks at them all.
 */
uint64_t class_total(const Catalog *catalog, const Spec *class);

/* Why the class allows no volume of `size`, with which it would have `total`; or NULL. */
char *why_over_limit(const Spec *class, uint64_t size, uint64_t total);

/* Refuses a change that takes a class past a limit. What was accepted before only gets warnings. */
void limits_validate(const Change *change, Problems *problems);
