/* SPDX-License-Identifier: MIT */
/* The key `encryption` of a volume, class or claim, and which key file opens what. */
#pragma once

#include "model/schema.h"
#include "model/validate.h"

/* What the header that Berth writes takes of a device. It has room for eight keys. */
enum { LUKS_HEADER_BYTES = 2 * 1024 * 1024 };

/* The members of the group `encryption`. */
struct Encryption {
    char *key_file;
};

/* The row for a kind's table of keys, and the group's own keys. */
#define ENCRYPTION_KEY                                                                             \
    KEY("encryption", encryption, FIELD_STRUCT, .members = encryption_keys,                        \
        .item_size = sizeof(Encryption))
extern const Field encryption_keys[];

/* Fills and checks the Encryption of the object that is being read. */
void encryption_read(const Reader *reader);

/* The key file that the object names. NULL if it names none, or is NULL itself. */
const char *key_file_of(const Spec *spec);

/* Gives an object that is not yet shared that key file, or with NULL no encryption. */
void encryption_set(Spec *spec, const char *key_file);

/* The same for a volume that exists, which can get another key file, but stays encrypted or not. */
void encryption_follow(Spec *volume, const char *key_file);

/* The key file that a claim of that class is to have, or NULL. Either may be NULL. */
const char *key_file_wanted(const Spec *claim, const Spec *class);

/* The key file that the snapshot's source has now, or else had then. NULL if it is in the clear. */
const char *key_file_of_snapshot(const Catalog *catalog, const Spec *snapshot);

/* Whether both are encrypted, or neither. */
bool encrypted_alike(const Spec *left, const Spec *right);

/*
 * Whether the claim asks for encryption that its volume lacks, or no longer for what it
 * has. Only a move changes that.
 */
bool encryption_awaits_move(const Catalog *catalog, const Spec *claim, const Spec *volume);

/* The size of a device that gives a workload as many bytes as `source` does with `size`. */
uint64_t size_for_copy(const Spec *source, uint64_t size, const Spec *target);

/* Warns of what an edit of a volume's or class's encryption leaves the admin to do. */
void check_encryption(const Checker *checker, const Edit *edit);
