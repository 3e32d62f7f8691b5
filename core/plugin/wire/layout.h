/* SPDX-License-Identifier: MIT */
/*
 * The structs of <berth/driver.h> as JSON. Each is described once, by a table of its members, and
 * both ends of the wire follow that. docs/driver-protocol.md is the contract.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <stddef.h>

/* How a member is written. Numbers, bits and choices have 32 or 64 bits in the struct. */
typedef enum MemberKind {
    MEMBER_TEXT,
    MEMBER_PATH,  /* a text that starts with a slash */
    MEMBER_TEXTS, /* a list that ends in NULL */
    MEMBER_NUMBER,
    MEMBER_NUMBER_OR_UNSET, /* BERTH_UNSET is null */
    MEMBER_CHOICE,          /* the name at that index */
    MEMBER_BIT,             /* the name of its one bit */
    MEMBER_BITS,            /* a list with the name of each bit */
    MEMBER_VALUES,          /* berth_values */
    MEMBER_STRUCT,          /* a pointer to a struct of `layout` */
} MemberKind;

typedef struct Layout Layout;

/* One member of a struct. */
typedef struct Member {
    const char *name;
    size_t offset, width;
    const char *const *names; /* ending in NULL; for bits, from the lowest */
    const Layout *layout;
    MemberKind kind;
    bool required;
    bool strict; /* an unknown bit is refused, where otherwise it is taken for a later Berth's */
} Member;

/* A struct that starts with its size. Its members end with one that has no name. */
struct Layout {
    uint32_t size;
    const Member *members;
};

/* A row for the `member` of `Type`, under the name `key`. Its kind follows. */
#define MEMBER_AS(key, Type, member, ...)                                                          \
    {                                                                                              \
        .name = (key), .offset = offsetof(Type, member),                                           \
        .width = sizeof(__typeof__(((Type *)0)->member)), .kind = __VA_ARGS__                      \
    }
#define MEMBER(Type, member, ...) MEMBER_AS(#member, Type, member, __VA_ARGS__)

/* Adds the members of the struct at `from` to `object`. */
void layout_write(const Member *members, const void *from, json_t *object);

/*
 * Fills in the members that `object` has, and leaves the others. Texts and values point into
 * `object`; what else is needed goes into `arena`, an array that frees its items with g_free.
 */
bool layout_read(const Member *members, const json_t *object, void *to, GPtrArray *arena,
                 GError **error);

/* Sets `"KEY" must be EXPECTED, not VALUE`, and returns false. */
bool layout_mismatch(const char *key, const char *expected, const json_t *value, GError **error);
