/* SPDX-License-Identifier: MIT */
/*
 * mount.berth, which mount(8) runs for the type berth. It only sends a request: berthd makes the
 * mount, and releases the volume when it sees the umount in the mount table.
 */
#include "api/client.h"
#include "base/text.h"
#include "front/fstab/order.h"

#include <fcntl.h>
#include <libmount/libmount.h>
#include <stdio.h>
#include <sys/stat.h>

/* Extra time for berthd's reply, which says what timed out. */
enum { GRACE_MS = 5000 };
enum { DAEMON_POLL_MS = 50 };

static void print_error(const MountArgs *args, const char *message)
{
    g_autofree char *line =
        args->at != NULL ? g_strconcat(args->at, ": ", message, NULL) : g_strdup(message);

    g_autofree char *safe = text_printable(line);

    (void)fprintf(stderr, "mount.berth: %s\n", safe); /* there is nowhere else to say so */
}

static bool report(const MountArgs *args, const json_t *reply)
{
    g_auto(GStrv) errors = json_to_strv(json_object_get(reply, "errors"));

    for (char **line = errors; *line != NULL; line++)
        print_error(args, *line);
    return get_flag(reply, "ok");
}

static json_t *send_mount_request(const MountArgs *args, uint64_t deadline)
{
    g_autoptr(json_t) request = request_new("mount");

    put_text(request, "name", args->name);
    put_text(request, "at", args->at);
    put_text(request, "sub_path", args->sub_path);
    put_flag(request, "read_only", args->read_only);
    put_flag(request, "dry_run", args->fake);
    put_number(request, "wait_ms", time_until(deadline));
    return client_call(args->run_dir, request, time_until(deadline) + GRACE_MS);
}

/* The request can be sent again, as the same mount twice changes nothing. */
static json_t *request_mount(const MountArgs *args)
{
    uint64_t deadline = clock_ms() + args->timeout_ms;
    json_t *reply = send_mount_request(args, deadline);

    if (!args->at_boot || !reply_has_code(reply, CODE_NO_DAEMON))
        return reply;
    print_error(args, "waiting for berthd");
    while (reply_has_code(reply, CODE_NO_DAEMON) && time_until(deadline) > 0) {
        g_usleep(DAEMON_POLL_MS * G_TIME_SPAN_MILLISECOND);
        replace_json(&reply, send_mount_request(args, deadline));
    }
    return reply;
}

/* Warns of an fstab entry that works by hand, but that systemd would mount before berthd starts. */
static void warn_of_early_entry(const MountArgs *args)
{
    static const char *const late_options[] = {"_netdev", "nofail", "noauto",
                                               "x-systemd.automount"};
    struct libmnt_table *fstab = g_file_test("/run/systemd/system", G_FILE_TEST_IS_DIR)
                                     ? mnt_new_table_from_file(mnt_get_fstab_path())
                                     : NULL;
    struct libmnt_fs *entry =
        fstab != NULL ? mnt_table_find_target(fstab, args->at, MNT_ITER_FORWARD) : NULL;
    bool early = entry != NULL && mnt_fs_match_fstype(entry, "berth") == 1;

    for (size_t i = 0; early && i < G_N_ELEMENTS(late_options); i++)
        early = mnt_fs_get_option(entry, late_options[i], NULL, NULL) != 0;
    mnt_unref_table(fstab);
    if (early)
        print_error(args, "warning: add _netdev to its entry in fstab, or systemd wants it mounted "
                          "before berthd can start, and the boot fails");
}

static bool is_mounted_here(const char *path)
{
    struct statx found;

    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, 0,
                 &found) == 0 &&
           (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

static void undo_mount(const MountArgs *args, const json_t *result)
{
    g_autoptr(json_t) request = request_new("delete");

    put_text(request, "kind", "workload");
    put_json(request, "names",
             strv_to_json((const char *const[]){get_text(result, "workload"), NULL}));
    put_number(request, "wait_ms", args->timeout_ms);

    g_autoptr(json_t) reply = client_call(args->run_dir, request, args->timeout_ms + GRACE_MS);
    (void)report(args, reply); /* the mount has failed either way */
}

static int run_mount(const MountArgs *args)
{
    g_autoptr(json_t) reply = request_mount(args);
    const json_t *result = json_object_get(reply, "result");

    if (!report(args, reply)) {
        if (args->nofail && reply_has_code(reply, "not-found"))
            return MNT_EX_SUCCESS;
        return reply_has_code(reply, CODE_INVALID) ? MNT_EX_USAGE : MNT_EX_FAIL;
    }
    if (!args->fake && !is_mounted_here(args->at)) {
        print_error(args, "berthd's mounts do not reach this mount namespace");
        if (get_flag(result, "changed"))
            undo_mount(args, result);
        return MNT_EX_FAIL;
    }
    warn_of_early_entry(args);
    const char *verb = get_flag(result, "changed") ? "mounted" : "was mounted already";
    if (args->verbose) /* the mount is made, whether or not this can be written */
        (void)printf("mount.berth: %s %s on %s.\n", args->name,
                     args->fake ? "would be mounted" : verb, args->at);
    return MNT_EX_SUCCESS;
}

int main(int argc, char **argv)
{
    g_auto(MountArgs) args = {0};
    g_autoptr(GError) error = NULL;

    if (!mount_args_parse(argc, argv, &args, &error)) {
        print_error(&args, error->message);
        return MNT_EX_USAGE;
    }
    if (!args.version)
        return run_mount(&args);
    return puts("mount.berth " PACKAGE_VERSION) >= 0 && fflush(stdout) == 0 ? MNT_EX_SUCCESS
                                                                            : MNT_EX_SYSERR;
}
