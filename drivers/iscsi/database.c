/* SPDX-License-Identifier: MIT */
/*
 * Where open-iscsi keeps its nodes is decided when it is built, and iscsiadm has no option that
 * prints it. An upgrade may leave the old folder behind, with records that nothing reads.
 */
#include "database.h"

#include "../lib/sysfs.h"
#include "program.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define OLD_NODES "/etc/iscsi/nodes"
#define NEW_ROOT "/var/lib/iscsi"
#define NEW_NODES NEW_ROOT "/nodes"

static const char *find_in(berth_call *call, const char *nodes, const Path *path,
                           const char *target)
{
    const char *portal = berth->print(call, "%s/%s/%s,%s", nodes, target, path->host, path->port);
    const char *file = sysfs_match(call, berth->print(call, "%s,*/%s", portal, path->iface), 0);

    /* A record made without a portal group is a file in the portal's place. */
    if (file == NULL && strcmp(path->iface, "default") == 0 && access(portal, F_OK) == 0)
        return portal;
    return file;
}

berth_status database_add(berth_call *call, const Path *path, const char *target)
{
    /* Any portal group will do: the target says at login which one it is. */
    const char *portal = berth->print(call, "%s,1", path->portal);

    return program_require(call,
                           ARGUMENTS("iscsiadm", "-m", "node", "-T", target, "-p", portal, "-I",
                                     path->iface, "-o", "new"),
                           berth->print(call, "make a node record with iface %s", path->iface));
}

berth_status database_remove(berth_call *call, const char *file)
{
    if (unlink(file) < 0)
        return berth->fail_errno(call, errno, "cannot remove %s", file);
    for (int level = 0; level < 2; level++) {
        file = berth->print(call, "%.*s", (int)(sysfs_name(file) - 1 - file), file);
        if (rmdir(file) < 0)
            break;
    }
    return BERTH_DONE;
}

/* Has iscsiadm write a record of a target that does not exist, and sees where that appears. */
static berth_status probe(berth_call *call, const Path *path, const char **nodes)
{
    const char *target = berth->print(call, "%.200s:berth-probe", path->iqn);

    berth_status status = database_add(call, path, target);
    if (status != BERTH_DONE)
        return status;
    *nodes = find_in(call, NEW_NODES, path, target) != NULL ? NEW_NODES : OLD_NODES;

    const char *file = find_in(call, *nodes, path, target);
    if (file == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "open-iscsi keeps its nodes in neither " OLD_NODES " nor " NEW_NODES);
    return database_remove(call, file);
}

berth_status database_find(berth_call *call, const Path *path, const char **file)
{
    bool has_new = access(NEW_ROOT, F_OK) == 0;
    bool has_record = find_in(call, OLD_NODES, path, path->iqn) != NULL ||
                      find_in(call, NEW_NODES, path, path->iqn) != NULL;
    const char *nodes = has_new ? NEW_NODES : OLD_NODES;
    berth_status status = BERTH_DONE;

    if (has_record && has_new && access(OLD_NODES, F_OK) == 0)
        status = probe(call, path, &nodes);
    if (status == BERTH_DONE)
        *file = find_in(call, nodes, path, path->iqn);
    return status;
}
