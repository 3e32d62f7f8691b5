/* SPDX-License-Identifier: MIT */
/*
 * The names of users and groups. They become numbers as a file is read, so the catalog has only
 * numbers. The name service may hang, or not be up yet at boot: so a look-up has a deadline, and
 * the daemon falls back on the number that a name had last.
 */
#pragma once

#include "base/error.h"
#include "model/document.h"

#include <stdint.h>

typedef enum AccountKind { ACCOUNT_USER, ACCOUNT_GROUP } AccountKind;

/* Asks the name service, and waits a few seconds at most. Not for the daemon's main thread. */
bool account_look_up(AccountKind kind, const char *name, uint32_t *id, GError **error);

/* What one reading of the files has learnt, so that it asks for each name once. Threads may share
 * it. */
typedef struct AccountAnswers AccountAnswers;

AccountAnswers *account_answers_new(void);
void account_answers_free(AccountAnswers *answers);

/* Replaces each name in the document's objects by its number, or reports it. It may wait too. */
void accounts_resolve(Document *document, AccountAnswers *answers, Problems *problems);

/* Has the numbers kept in the state folder. Call it once, before any other thread runs. */
void accounts_keep_in(const char *state_dir);

/* Writes the numbers there, if any is new. */
bool accounts_save(GError **error);
