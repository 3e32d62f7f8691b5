/* SPDX-License-Identifier: MIT */
/* Sizes that change after they were declared: by `berthctl resize`, or by the key `grow`. */
#pragma once

#include "model/observed.h"
#include "model/schema.h"
#include "model/validate.h"

/* The members of the group `grow`. */
struct Growth {
    Amount above; /* always a percentage */
    Amount by;
    uint64_t up_to;
};

/* The rows for a kind's table of keys, and the group's own keys. */
#define GROWTH_KEY                                                                                 \
    KEY("grow", grow, FIELD_STRUCT, .members = growth_keys, .item_size = sizeof(Growth))
#define RESIZED_KEYS                                                                               \
    INTERNAL_KEY("resized", resized, FIELD_FLAG),                                                  \
        INTERNAL_KEY("declared_size", declared_size, FIELD_SIZE)
extern const Field growth_keys[];

/* Fills and checks the Growth of the object that is being read. */
void growth_read(const Reader *reader);

/* The policy in force for a volume: its claim's, or that of the class that made it; or NULL. */
const Growth *growth_of(const Catalog *catalog, const Spec *volume);

/* Why `grow` can have no effect on a volume, or those of a class, in that mode; or NULL. */
const char *why_never_grows(const Spec *storage, Mode mode);

/* How full a volume is, from 0 to 1, as df counts. Inodes count too, if growth adds some. */
double growth_fullness(const Spec *volume, const Usage *usage);

/* The size to give a volume that has `size` and is that full; `size` itself if it need not grow. */
uint64_t growth_target(const Growth *growth, const Spec *volume, uint64_t size, double fullness);

/* Gives a claim or volume another size, and remembers the one that it was declared with. */
void change_resize(Change *change, const Spec *spec, uint64_t size);

/* Lets an object that is declared again keep the size that it has been given since. */
void spec_keep_resize(Spec *declared, const Spec *present);

/* Warns if the claim's or class's `grow` can have no effect on `storage`, which may be NULL. */
void check_can_grow(const Checker *checker, const Spec *spec, const Spec *storage);
