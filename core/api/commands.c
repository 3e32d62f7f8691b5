/* SPDX-License-Identifier: MIT */
/* The table of commands, and the checks that a request passes before its handler sees it. */
#include "api/private.h"

#include "base/text.h"
#include "engine/recover.h"

#include <string.h>

/* What sets a command apart. */
typedef enum CommandFlag {
    QUERY = 1U << 0U,          /* it changes nothing: a reader may send it, also with dry_run */
    NEEDS_CLIENT = 1U << 1U,   /* it is not carried out for a client that has left */
    SEES_UMOUNTS = 1U << 2U,   /* holds that umount(8) has just ended are removed first */
    DESPITE_DAMAGE = 1U << 3U, /* it works before `recover`, though a client cannot wait for it */
    INTERNAL = 1U << 4U,       /* only a front end has it; the control socket does not */
    LOCAL = 1U << 5U,          /* it never needs the cluster's objects that are for other nodes */
} CommandFlag;

enum { MOST_FIELDS = 12 };

typedef struct Command {
    const char *name;
    Handler *run;
    unsigned flags;                      /* of CommandFlag */
    unsigned required;                   /* how many of the fields, from the first */
    const char *fields[MOST_FIELDS + 1]; /* all that it acts on, besides the common ones */
} Command;

/* List "dry_run" only for a command that honours it. */
/* clang-format off */
static const Command commands[] = {
    {"apply", admit_apply, SEES_UMOUNTS | DESPITE_DAMAGE, 0,
     {"text", "file", "objects", "cluster", "create", "owner", "fail_fast", "dry_run"}},
    {"reload", admit_reload, SEES_UMOUNTS | DESPITE_DAMAGE, 0, {"dry_run"}},
    {"delete", admit_delete, SEES_UMOUNTS, 0,
     {"kind", "names", "text", "file", "objects", "cluster", "with_snapshots", "owner",
      "fail_fast", "dry_run"}},
    {"release", admit_release, 0, 1, {"volume", "dry_run"}},
    {"unprotect", command_unprotect, 0, 1, {"name"}},
    {"wait", command_wait, QUERY, 0, {"workloads", "gone", "claims", "scope", "fail_fast"}},
    {"retry", command_retry, LOCAL, 0, {"volume"}},
    {"remount", command_remount, SEES_UMOUNTS, 1, {"volume", "erase"}},
    {"adopt", command_adopt, 0, 1, {"volume"}},
    {"format", command_format, SEES_UMOUNTS | NEEDS_CLIENT, 1, {"volume"}},
    {"forget", command_forget, SEES_UMOUNTS | NEEDS_CLIENT, 1, {"volume"}},
    {"snapshot", command_procedure, NEEDS_CLIENT, 1,
     {"names", "name", "live", "max_freeze_ms", "owner"}},
    {"stop", command_procedure, SEES_UMOUNTS | NEEDS_CLIENT, 1, {"names"}},
    {"start", command_procedure, 0, 1, {"names"}},
    {"restore", command_procedure, SEES_UMOUNTS | NEEDS_CLIENT, 1, {"name", "old_key_file"}},
    {"export", command_procedure, NEEDS_CLIENT, 1, {"name", "live", "max_freeze_ms", "old_key_file"}},
    {"import", command_procedure, SEES_UMOUNTS | NEEDS_CLIENT, 1, {"name"}},
    {"move", command_procedure, SEES_UMOUNTS | NEEDS_CLIENT, 1, {"name", "class", "decrypt"}},
    {"rekey", command_procedure, NEEDS_CLIENT, 1, {"name", "old_key_file"}},
    {"resize", command_resize, 0, 2, {"name", "size", "owner", "fail_fast", "dry_run"}},
    {"trim", command_trim, NEEDS_CLIENT, 0, {"names"}},
    {"fsck", command_procedure, SEES_UMOUNTS | NEEDS_CLIENT, 1, {"name", "repair", "no_snapshot"}},
    {"drain", command_drain, LOCAL, 0, {"undo"}},
    {"recover", command_recover, DESPITE_DAMAGE | LOCAL, 0, {NULL}},
    {"out-of-service", command_out_of_service, 0, 1, {"name"}},
    {"evacuate", command_evacuate, 0, 2, {"name", "to", "dry_run"}},
    {"remove-node", command_remove_node, 0, 1, {"name"}},
    {"resume", command_resume, LOCAL, 0, {"force"}},
    {"upgrade", command_upgrade, 0, 0, {NULL}},
    {"restart", command_restart, DESPITE_DAMAGE | LOCAL, 1, {"name"}},
    {"status", query_status, QUERY | DESPITE_DAMAGE | LOCAL, 0, {"brief"}},
    {"ls", query_ls, QUERY | DESPITE_DAMAGE | LOCAL, 0, {NULL}},
    {"get", query_get, QUERY | DESPITE_DAMAGE, 1, {"kind", "name", "usage", "cluster"}},
    {"describe", query_describe, QUERY | DESPITE_DAMAGE, 2, {"kind", "name", "usage", "cluster"}},
    {"path", query_path, QUERY, 2, {"workload", "mount"}},
    {"events", query_events, QUERY | DESPITE_DAMAGE | LOCAL, 0, {"since", "stream"}},
    {"metrics", query_metrics, QUERY | DESPITE_DAMAGE | LOCAL, 0, {NULL}},
    {"mount", command_mount, 0, 2,
     {"name", "at", "sub_path", "read_only", "mount_options", "fs_group", "owner", "dry_run"}},

    /* What a container engine can ask for. */
    {"offers", query_offers, INTERNAL | QUERY | DESPITE_DAMAGE, 0, {NULL}},
    {"offer", query_offer, INTERNAL | QUERY | DESPITE_DAMAGE, 1, {"name"}},
    {"create", command_create, INTERNAL, 2, {"name", "engine", "options"}},
    {"remove", command_remove, INTERNAL | SEES_UMOUNTS, 1, {"name", "engine", "prunes"}},
    {"hold", command_hold, INTERNAL, 2, {"name", "id"}},
    {"unhold", command_unhold, INTERNAL | DESPITE_DAMAGE | LOCAL, 2, {"name", "id"}},
    /* What berthd asks of itself. */
    {"grow", command_grow, INTERNAL, 2, {"name", "bytes"}},
};
/* clang-format on */

static const char *const common_fields[] = {"version", "command", "wait_ms", NULL};

/* The fields of each pair are two ways to name the objects, so a request may have only one. */
static const char *const exclusive_fields[][2] = {
    {"text", "objects"}, {"kind", "text"},     {"kind", "objects"},
    {"names", "text"},   {"names", "objects"}, {"owner", "cluster"},
};

static const Command *find_command(const Request *request, GError **error)
{
    const char *given = get_text(request->fields, "command");
    const char *name = given != NULL ? given : "";
    const char *names[G_N_ELEMENTS(commands) + 1] = {NULL};

    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(commands); i++) {
        if ((commands[i].flags & INTERNAL) != 0 && request->envelope != NULL)
            continue;
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
        names[count++] = commands[i].name;
    }

    g_autofree char *hint = hint_from(name, names);
    error_set(error, REASON_INVALID, "there is no command \"%.40s\"%s", name, hint);
    return NULL;
}

static bool check_takes_field(const Command *command, const char *field, GError **error)
{
    if (name_index(common_fields, field) >= 0 || name_index(command->fields, field) >= 0)
        return true;
    if (strcmp(field, "dry_run") == 0)
        return (command->flags & QUERY) != 0 ||
               error_set(error, REASON_INVALID, "%s has no dry run; nothing was done",
                         command->name);

    g_autofree char *hint = hint_from(field, command->fields);
    return error_set(error, REASON_INVALID, "%s does not take the field \"%s\"%s", command->name,
                     field, hint);
}

/* An unexpected field is refused: ignoring it would do something other than the client asked. */
static bool check_fields(const Command *command, const Request *request, GError **error)
{
    const char *field = NULL;
    json_t *value = NULL;

    json_object_foreach(request->fields, field, value) {
        if (request_has(request, field) && !check_takes_field(command, field, error))
            return false;
    }
    for (unsigned i = 0; i < command->required; i++) {
        if (!request_has(request, command->fields[i]))
            return error_set(error, REASON_INVALID, "%s needs \"%s\"", command->name,
                             command->fields[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(exclusive_fields); i++) {
        const char *const *pair = exclusive_fields[i];

        if (request_has(request, pair[0]) && request_has(request, pair[1]))
            return error_set(error, REASON_INVALID, "%s takes \"%s\" or \"%s\", but not both",
                             command->name, pair[0], pair[1]);
    }
    return true;
}

/* The other owners have ways in of their own. */
static bool take_owner(Request *request, GError **error)
{
    const char *owner = get_text(request->fields, "owner");

    if (owner == NULL || strcmp(owner, owner_names[OWNER_API]) == 0)
        return true;
    if (strcmp(owner, owner_names[OWNER_CSI]) != 0)
        return error_set(error, REASON_INVALID, "the owner must be api or csi, not \"%.40s\"",
                         owner);
    request->owner = OWNER_CSI;
    request->snapshot_owner = SNAPSHOT_BY_CSI;
    return true;
}

static void run_checked(Server *server, Request *request)
{
    const Command *command = find_command(request, NULL);

    /* The client may have given up while its request sat in the socket of a stalled daemon. */
    if ((command->flags & NEEDS_CLIENT) != 0 && request->envelope != NULL &&
        envelope_has_hung_up(request->envelope))
        request_free(request);
    else
        command->run(server, request);
}

static void run_widened(Server *server, Request *request)
{
    if ((find_command(request, NULL)->flags & SEES_UMOUNTS) != 0)
        holds_catch_up(server, request, run_checked);
    else
        run_checked(server, request);
}

static void run_here(Server *server, Request *request)
{
    widen_for(server, request, (find_command(request, NULL)->flags & QUERY) != 0, run_widened);
}

/* Fails a request that cannot be served before `recover`, and says whether it did. */
static bool refuse_for_damage(const Server *server, const Command *command, Request *request)
{
    g_autofree char *notice = engine_damage_notice(server->engine);
    bool internal = (command->flags & INTERNAL) != 0;

    if (notice == NULL ||
        ((command->flags & DESPITE_DAMAGE) != 0 && (internal || !request_has(request, "wait_ms"))))
        return false;
    /* A container's user may never see `berthctl status`, and so gets the whole story. */
    request_fail(request, "refused", "%s",
                 internal
                     ? notice
                     : "the journal was damaged, so berthd holds still until `berthctl recover`, "
                       "and nothing can be erased or waited for; see `berthctl status`");
    return true;
}

static bool is_allowed(const Command *command, const Request *request)
{
    return (command->flags & QUERY) != 0 || request->envelope == NULL ||
           !envelope_is_from_reader(request->envelope);
}

static void refuse_reader(Request *request)
{
    request->reason = REASON_DENIED;
    request_fail(
        request, "refused",
        "permission denied: a member of read_group may only look; this needs root, so try sudo");
}

void commands_dispatch(Server *server, Request *request)
{
    g_autoptr(GError) error = NULL;
    const Command *command = find_command(request, &error);

    if (command != NULL && !is_allowed(command, request))
        refuse_reader(request);
    else if (command == NULL || !check_fields(command, request, &error) ||
             !take_owner(request, &error))
        request_fail(request, "invalid", "%s", error->message);
    else if (refuse_for_damage(server, command, request))
        return;
    else if ((command->flags & LOCAL) != 0)
        run_widened(server, request);
    else if (server->cluster == NULL || !forward_request(server, request, run_here))
        run_here(server, request);
}

void server_submit(Server *server, Request *request)
{
    const Command *command = find_command(request, NULL);

    /* A change is dropped unanswered, so that its client asks the next daemon. */
    if (server->status->stopping && command != NULL && (command->flags & QUERY) == 0)
        request_free(request);
    else
        commands_dispatch(server, request);
}
