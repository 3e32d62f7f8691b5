/* SPDX-License-Identifier: MIT */
#include "contract.h"

const Contract contracts[CONTRACT_COUNT] = {
    [CONTRACT_LOAD] = {"load", "the file loads, and its table is valid", true},
    [CONTRACT_NO_CRASH] = {"no-crash", "a call never crashes or ends its process", true},
    [CONTRACT_DEADLINE] = {"deadline", "a call returns by its deadline", true},
    [CONTRACT_PROVISION] = {"provision", "provision gives valid params and the size asked for"},
    [CONTRACT_PROVISION_TWICE] = {"provision-twice", "provision again finds the same storage"},
    [CONTRACT_UNDO_WITHOUT_DO] = {"undo-without-do", "undoing what was never done succeeds"},
    [CONTRACT_SET_UP] = {"set-up", "done means that the device or the mount is there"},
    [CONTRACT_FILESYSTEM] = {"filesystem", "the device is blank, or holds the volume's fs"},
    [CONTRACT_SET_UP_TWICE] = {"set-up-twice", "doing a step again succeeds and changes nothing"},
    [CONTRACT_HEALTH] = {"health", "a working volume is reported as working"},
    [CONTRACT_NOTHING_LEFT] = {"nothing-left", "undoing leaves nothing mounted or open"},
    [CONTRACT_UNDO_TWICE] = {"undo-twice", "undoing a step again succeeds"},
    [CONTRACT_DESCRIPTORS] = {"descriptors", "calls leak no file descriptors"},
    [CONTRACT_DATA] = {"data", "data survives a remount"},
    [CONTRACT_FRESH_PROCESS] = {"fresh-process", "any process can redo or undo another's steps"},
    [CONTRACT_KILL] = {"kill", "a step killed half-way can be redone, or undone"},
    [CONTRACT_FENCE] = {"fence", "the largest grant has the storage, and keeps it when closed"},
    [CONTRACT_EXPAND] = {"expand", "expand grows, never shrinks, and keeps the data"},
    [CONTRACT_RECYCLE] = {"recycle", "recycle leaves the volume empty, and can be repeated"},
    [CONTRACT_SNAPSHOT] = {"snapshot", "a snapshot keeps what the volume held, and is no volume"},
    [CONTRACT_CLONE] = {"clone", "a clone has the snapshot's data, and shares no write"},
    [CONTRACT_ROLL_BACK] = {"roll-back", "roll_back restores the data, and keeps every snapshot"},
    [CONTRACT_DELETE_SNAPSHOT] = {"delete-snapshot",
                                  "a snapshot lasts until it is deleted by its id"},
    [CONTRACT_KILL_SNAPSHOT] = {"kill-snapshot", "a killed snapshot call can be redone, or undone"},
    [CONTRACT_ALIAS] = {"alias", "provision follows an alias until its volume is deleted"},
    [CONTRACT_DELETE] = {"delete", "delete_volume removes the storage, and can be repeated"},
    [CONTRACT_KILL_STORAGE] = {"kill-storage", "a killed provision or delete_volume can be redone"},
    [CONTRACT_PARALLEL] = {"parallel", "calls for different volumes do not disturb each other"},
    [CONTRACT_CLEAN_UP] = {"clean-up", "what the test set up can be taken away again", true},
};

/* The code of an error in this domain is a ContractId, or CONTRACT_COUNT for a skip. */
static GQuark domain(void)
{
    return g_quark_from_static_string("berth-contract");
}

bool contract_break(GError **error, ContractId contract, char *text)
{
    g_set_error_literal(error, domain(), (int)contract, text);
    g_free(text);
    return false;
}

ContractId contract_of(const GError *error, ContractId checked)
{
    return error != NULL && error->domain == domain() && error->code < CONTRACT_COUNT
               ? (ContractId)error->code
               : checked;
}

bool contract_skip(GError **error, const char *why)
{
    return contract_break(error, CONTRACT_COUNT, g_strdup(why));
}

bool contract_is_skipped(const GError *error)
{
    return g_error_matches(error, domain(), CONTRACT_COUNT);
}
