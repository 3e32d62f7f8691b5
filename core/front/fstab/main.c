/* SPDX-License-Identifier: MIT */
/*
 * mount.berth, which mount(8) runs for the type berth. It only asks: berthd makes the mount, and
 * lets the volume go when the kernel tells it of the umount.
 */
#include "ctl/client.h"
#include "ctl/output.h"
#include "ctl/reply.h"
#include "front/fstab/order.h"
#include "mount/fd.h"

#include <libmount/libmount.h>

/* For the answer that says what timed out. */
enum { GRACE_MS = 5000 };
enum { DAEMON_POLL_MS = 50 };

static void complain(const Order *order, const char *message)
{
    g_autofree char *line =
        order->at != NULL ? g_strconcat(order->at, ": ", message, NULL) : g_strdup(message);

    output_message("mount.berth: ", line);
}

static bool report(const Order *order, const json_t *reply)
{
    g_auto(GStrv) errors = json_to_strv(json_object_get(reply, "errors"));

    for (char **line = errors; *line != NULL; line++)
        complain(order, *line);
    return get_flag(reply, "ok");
}

static json_t *ask_once(Client *client, const Order *order, uint64_t deadline)
{
    g_autoptr(json_t) request = request_new("mount");

    put_text(request, "name", order->name);
    put_text(request, "at", order->at);
    put_text(request, "sub_path", order->sub_path);
    put_flag(request, "read_only", order->read_only);
    put_flag(request, "dry_run", order->fake);
    put_number(request, "wait_ms", time_until(deadline));
    return client_call(client, request, time_until(deadline) + GRACE_MS);
}

/* The request can be sent again, as the same mount twice changes nothing. */
static json_t *ask_to_mount(Client *client, const Order *order)
{
    uint64_t deadline = clock_ms() + order->timeout_ms;
    json_t *reply = ask_once(client, order, deadline);

    if (!order->at_boot || !reply_has_code(reply, CODE_NO_DAEMON))
        return reply;
    complain(order, "waiting for berthd");
    while (reply_has_code(reply, CODE_NO_DAEMON) && time_until(deadline) > 0) {
        g_usleep(DAEMON_POLL_MS * G_TIME_SPAN_MILLISECOND);
        replace_json(&reply, ask_once(client, order, deadline));
    }
    return reply;
}

/* An entry that works by hand would then fail the next boot. */
static void warn_of_early_entry(const Order *order)
{
    static const char *const cures[] = {"_netdev", "nofail", "noauto", "x-systemd.automount"};
    struct libmnt_table *fstab = g_file_test("/run/systemd/system", G_FILE_TEST_IS_DIR)
                                     ? mnt_new_table_from_file(mnt_get_fstab_path())
                                     : NULL;
    struct libmnt_fs *entry =
        fstab != NULL ? mnt_table_find_target(fstab, order->at, MNT_ITER_FORWARD) : NULL;
    bool early = entry != NULL && mnt_fs_match_fstype(entry, "berth") == 1;

    for (size_t i = 0; early && i < G_N_ELEMENTS(cures); i++)
        early = mnt_fs_get_option(entry, cures[i], NULL, NULL) != 0;
    mnt_unref_table(fstab);
    if (early)
        complain(order, "warning: add _netdev to its entry in fstab, or systemd wants it mounted "
                        "before berthd can start, and the boot fails");
}

static bool is_mounted_here(const char *path)
{
    struct statx found;

    return fd_stat(AT_FDCWD, path, &found) == 0 && is_mount_root(&found);
}

static void take_back(Client *client, const Order *order, const json_t *result)
{
    g_autoptr(json_t) request = request_new("delete");

    put_text(request, "kind", "workload");
    put_json(request, "names",
             strv_to_json((const char *const[]){get_text(result, "workload"), NULL}));
    put_number(request, "wait_ms", order->timeout_ms);

    g_autoptr(json_t) reply = client_call(client, request, order->timeout_ms + GRACE_MS);
    (void)report(order, reply); /* the mount has failed either way */
}

static int carry_out(const Order *order)
{
    g_auto(Client) client = {.run_dir = order->run_dir};
    g_autoptr(json_t) reply = ask_to_mount(&client, order);
    const json_t *result = json_object_get(reply, "result");

    if (!report(order, reply)) {
        if (order->nofail && reply_has_code(reply, "not-found"))
            return MNT_EX_SUCCESS;
        return reply_has_code(reply, CODE_INVALID) ? MNT_EX_USAGE : MNT_EX_FAIL;
    }
    if (!order->fake && !is_mounted_here(order->at)) {
        complain(order, "berthd's mounts do not reach this mount namespace");
        if (get_flag(result, "changed"))
            take_back(&client, order, result);
        return MNT_EX_FAIL;
    }
    warn_of_early_entry(order);
    if (order->verbose)
        output_print("mount.berth: %s %s on %s.\n", order->name,
                     order->fake                   ? "would be mounted"
                     : get_flag(result, "changed") ? "mounted"
                                                   : "was mounted already",
                     order->at);
    return MNT_EX_SUCCESS;
}

int main(int argc, char **argv)
{
    g_auto(Order) order = {0};
    g_autoptr(GError) error = NULL;

    if (!order_parse(argc, argv, &order, &error)) {
        complain(&order, error->message);
        return MNT_EX_USAGE;
    }
    if (!order.version)
        return carry_out(&order);
    output_print("mount.berth %s\n", PACKAGE_VERSION);
    return output_flush() ? MNT_EX_SUCCESS : MNT_EX_SYSERR;
}
