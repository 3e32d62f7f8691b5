/* SPDX-License-Identifier: MIT */
/* What a driver promises. Every finding of the conformance suite is about one of these. */
#pragma once

#include "base/error.h"

typedef enum ContractId {
    CONTRACT_LOAD,
    CONTRACT_NO_CRASH,
    CONTRACT_DEADLINE,
    CONTRACT_PROVISION,
    CONTRACT_PROVISION_TWICE,
    CONTRACT_VALIDATION,
    CONTRACT_UNDO_WITHOUT_DO,
    CONTRACT_SET_UP,
    CONTRACT_FILESYSTEM,
    CONTRACT_SET_UP_TWICE,
    CONTRACT_HEALTH,
    CONTRACT_SIZE,
    CONTRACT_ROOT_OWNER,
    CONTRACT_NOTHING_LEFT,
    CONTRACT_UNDO_TWICE,
    CONTRACT_DESCRIPTORS,
    CONTRACT_DATA,
    CONTRACT_PROVISION_KEEPS,
    CONTRACT_BUSY,
    CONTRACT_READ_ONLY,
    CONTRACT_MOUNT_OPTIONS,
    CONTRACT_NOTIFY,
    CONTRACT_FRESH_PROCESS,
    CONTRACT_KILL,
    CONTRACT_FENCE,
    CONTRACT_OTHER_NODE,
    CONTRACT_POOL,
    CONTRACT_MODIFY,
    CONTRACT_EXPAND,
    CONTRACT_RECYCLE,
    CONTRACT_SNAPSHOT,
    CONTRACT_CLONE,
    CONTRACT_ROLL_BACK,
    CONTRACT_DELETE_SNAPSHOT,
    CONTRACT_KILL_SNAPSHOT,
    CONTRACT_ALIAS,
    CONTRACT_DELETE,
    CONTRACT_KILL_STORAGE,
    CONTRACT_SOURCE,
    CONTRACT_NEIGHBOURS,
    CONTRACT_UNPROVISIONED,
    CONTRACT_UNMOUNTED_POOL,
    CONTRACT_MISSING,
    CONTRACT_SECRETS,
    CONTRACT_PROCESS,
    CONTRACT_PARALLEL,
    CONTRACT_CLEAN_UP,
    CONTRACT_COUNT
} ContractId;

/* A contract's name and its one-line description, as a finding shows them. */
typedef struct Contract {
    const char *name;
    const char *promise;
    bool always; /* it has no check of its own that could be left out */
} Contract;

extern const Contract contracts[CONTRACT_COUNT];

/* Sets an error that counts against `contract`, in any check. Frees `text`; returns false. */
bool contract_break(GError **error, ContractId contract, char *text);

/* The contract that contract_break() put in `error`, which may be NULL; otherwise `checked`. */
ContractId contract_of(const GError *error, ContractId checked);

/* Sets an error that marks the check as skipped. Returns false. */
bool contract_skip(GError **error, const char *why);
bool contract_is_skipped(const GError *error);
