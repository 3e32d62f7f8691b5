/* SPDX-License-Identifier: MIT */
#include "contract.h"

const Contract contracts[CONTRACT_COUNT] = {
    [CONTRACT_LOAD] = {.name = "load",
                       .promise = "the file loads, and its table is valid",
                       .always = true},
    [CONTRACT_NO_CRASH] = {.name = "no-crash",
                           .promise = "a call never crashes or ends its process",
                           .always = true},
    [CONTRACT_DEADLINE] = {.name = "deadline",
                           .promise = "a call returns by its deadline, and the volume answers",
                           .always = true},
    [CONTRACT_PROVISION] = {.name = "provision",
                            .promise = "provision gives valid params and the size asked for"},
    [CONTRACT_PROVISION_TWICE] = {.name = "provision-twice",
                                  .promise = "provision again finds the same storage"},
    [CONTRACT_VALIDATION] = {.name = "validation",
                             .promise = "can_support and volume_id need neither files nor root"},
    [CONTRACT_UNDO_WITHOUT_DO] = {.name = "undo-without-do",
                                  .promise = "undoing what was never done succeeds"},
    [CONTRACT_SET_UP] = {.name = "set-up",
                         .promise = "done means that the device or the mount is there"},
    [CONTRACT_FILESYSTEM] = {.name = "filesystem",
                             .promise = "the device is blank, or holds the volume's fs"},
    [CONTRACT_SET_UP_TWICE] = {.name = "set-up-twice",
                               .promise = "doing a step again succeeds and changes nothing"},
    [CONTRACT_HEALTH] = {.name = "health", .promise = "a working volume is reported as working"},
    [CONTRACT_SIZE] = {.name = "size", .promise = "a volume has its size, and is kept within it"},
    [CONTRACT_ROOT_OWNER] = {.name = "root-owner",
                             .promise =
                                 "a new volume has its class's root_uid, root_gid and root_mode"},
    [CONTRACT_NOTHING_LEFT] = {.name = "nothing-left",
                               .promise = "undoing leaves nothing mounted or open"},
    [CONTRACT_UNDO_TWICE] = {.name = "undo-twice", .promise = "undoing a step again succeeds"},
    [CONTRACT_DESCRIPTORS] = {.name = "descriptors",
                              .promise = "calls leak no file descriptors or processes"},
    [CONTRACT_DATA] = {.name = "data", .promise = "data survives a remount"},
    [CONTRACT_PROVISION_KEEPS] = {.name = "provision-keeps",
                                  .promise = "provision never empties a volume that exists"},
    [CONTRACT_BUSY] = {.name = "busy",
                       .promise = "tear_down of a busy mount fails, and leaves it working"},
    [CONTRACT_READ_ONLY] = {.name = "read-only", .promise = "a read-only volume takes no writes"},
    [CONTRACT_MOUNT_OPTIONS] = {.name = "mount-options",
                                .promise = "the mount has the options that were asked for"},
    [CONTRACT_NOTIFY] = {.name = "notify", .promise = "notify takes repeated and unknown events"},
    [CONTRACT_FRESH_PROCESS] = {.name = "fresh-process",
                                .promise = "any process can redo or undo another's steps"},
    [CONTRACT_KILL] = {.name = "kill",
                       .promise = "a step killed half-way can be redone, or undone"},
    [CONTRACT_FENCE] = {.name = "fence",
                        .promise = "the largest grant has the storage, and keeps it when closed"},
    [CONTRACT_OTHER_NODE] = {.name = "other-node",
                             .promise = "detaching another node leaves this one attached"},
    [CONTRACT_POOL] = {.name = "pool",
                       .promise = "a class and its volumes name one pool, and nothing changes"},
    [CONTRACT_MODIFY] = {.name = "modify",
                         .promise = "modify can be repeated, and keeps the mount and the data"},
    [CONTRACT_EXPAND] = {.name = "expand",
                         .promise = "expand grows, never shrinks, and keeps the data"},
    [CONTRACT_RECYCLE] = {.name = "recycle",
                          .promise = "recycle leaves the volume empty, and can be repeated"},
    [CONTRACT_SNAPSHOT] = {.name = "snapshot",
                           .promise = "a snapshot keeps what the volume held, and is no volume"},
    [CONTRACT_CLONE] = {.name = "clone",
                        .promise = "a clone has the snapshot's data, and shares no write"},
    [CONTRACT_ROLL_BACK] = {.name = "roll-back",
                            .promise = "roll_back restores the data, and keeps every snapshot"},
    [CONTRACT_DELETE_SNAPSHOT] = {.name = "delete-snapshot",
                                  .promise = "a snapshot lasts until it is deleted by its id"},
    [CONTRACT_KILL_SNAPSHOT] = {.name = "kill-snapshot",
                                .promise = "a killed snapshot call can be redone, or undone"},
    [CONTRACT_ALIAS] = {.name = "alias",
                        .promise = "provision follows an alias until its volume is deleted"},
    [CONTRACT_DELETE] = {.name = "delete",
                         .promise = "delete_volume removes the storage, and can be repeated"},
    [CONTRACT_KILL_STORAGE] = {.name = "kill-storage",
                               .promise = "a killed provision or delete_volume can be redone"},
    [CONTRACT_SOURCE] = {.name = "source",
                         .promise = "no two volumes share a BERTH_SOURCE path or an id"},
    [CONTRACT_NEIGHBOURS] = {.name = "neighbours", .promise = "no call harms another volume"},
    [CONTRACT_UNPROVISIONED] = {.name = "unprovisioned",
                                .promise = "delete_volume spares what was not provisioned"},
    [CONTRACT_UNMOUNTED_POOL] = {.name = "unmounted-pool",
                                 .promise =
                                     "nothing counts as erased while its disk is not mounted"},
    [CONTRACT_MISSING] = {.name = "missing",
                          .promise = "storage that is gone is an error, and is not made anew"},
    [CONTRACT_SECRETS] = {.name = "secrets",
                          .promise = "no secret is among the results, memory or records"},
    [CONTRACT_PROCESS] = {.name = "process",
                          .promise = "calls leave umask, folder, environment and SIGCHLD alone"},
    [CONTRACT_PARALLEL] = {.name = "parallel",
                           .promise = "calls for different volumes do not disturb each other"},
    [CONTRACT_CLEAN_UP] = {.name = "clean-up",
                           .promise = "what the test set up can be taken away again",
                           .always = true},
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
