/* SPDX-License-Identifier: MIT */
/*
 * array: the shape of a driver for a storage array. It makes LUNs and snapshots, maps LUNs to
 * nodes and finds their devices; Berth checks, formats, mounts and grows what is on them.
 *
 * array-api.c plays the array's management interface, and losetup the node's transport.
 */
#include "array-api.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LOSETUP(...) ((const char *const[]){"losetup", __VA_ARGS__, NULL})

enum { CLOSE_TRIES = 50, PAUSE_US = 10000 };

static const char *lun_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "lun");
}

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    const char *lun = lun_of(volume); /* a class has none */

    if (lun != NULL && (lun[0] == '\0' || strpbrk(lun, "/@") != NULL))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "lun must be a name without / or @");
    return BERTH_DONE;
}

/* With this, Berth refuses two volumes that name one LUN. */
static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    berth->set_text(call, BERTH_KEY_ID, lun_of(volume));
    return BERTH_DONE;
}

/* ---- On the controller --------------------------------------------------------------------- */

/* A class and a volume have these params under the same names, so this serves both. */
static berth_status tune(const Session *session, const char *lun, const berth_values *params)
{
    const berth_values *labels = berth->map(params, "labels");
    const char *lines = "";
    const char *key = NULL;

    for (uint32_t i = 0; (key = berth->key(labels, i)) != NULL; i++)
        lines = berth->print(session->call, "%s%s=%s\n", lines, key, berth->text(labels, key));
    return api_tune(session, lun, berth->number(params, "iops"), lines);
}

/* Logs in, and refuses what the array would, while nothing has been changed yet. */
static berth_status begin_change(berth_call *call, const struct berth_volume *volume,
                                 Session *session)
{
    berth_status status = api_log_in(call, session);

    return status == BERTH_DONE ? api_check_iops(session, berth->number(volume->params, "iops"))
                                : status;
}

/* Tunes a new LUN, and gives its params: Berth calls modify wherever they later differ. */
static berth_status finish_lun(const Session *session, const struct berth_volume *volume)
{
    const berth_values *labels = berth->map(volume->params, "labels");
    berth_status status = tune(session, volume->name, volume->params);
    const char *key = NULL;

    berth->set_text(session->call, "lun", volume->name);
    berth->set_text(session->call, "tier", berth->text(volume->params, "tier"));
    berth->set_number(session->call, "iops", berth->number(volume->params, "iops"));
    for (uint32_t i = 0; (key = berth->key(labels, i)) != NULL; i++)
        berth->set_entry(session->call, "labels", key, berth->text(labels, key));
    return status == BERTH_DONE ? status : BERTH_UNCERTAIN | BERTH_REASON(status);
}

static berth_status modify(berth_call *call, const struct berth_request *request)
{
    Session session;

    berth_status status = begin_change(call, request->volume, &session);
    return status == BERTH_DONE ? tune(&session, lun_of(request->volume), request->volume->params)
                                : status;
}

/* The LUN is named after the volume, so a second call finds what the first one made. */
static berth_status provision(berth_call *call, const struct berth_request *request)
{
    const char *lun = request->volume->name;
    uint64_t bytes = request->volume->bytes;
    bool existed = false;
    Session session;

    if (bytes == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "a LUN needs a size; give the claim or its class one");
    berth_status status = begin_change(call, request->volume, &session);
    if (status == BERTH_DONE)
        status = api_create(&session, lun, &bytes, &existed);
    if (status != BERTH_DONE)
        return status;
    berth->set_number(call, BERTH_KEY_BYTES, bytes);
    berth->set_number(call, BERTH_KEY_EXISTED, existed);
    return finish_lun(&session, request->volume);
}

static berth_status expand(berth_call *call, const struct berth_request *request)
{
    uint64_t bytes = request->volume->bytes;
    Session session;

    berth_status status = api_log_in(call, &session);
    if (status == BERTH_DONE)
        status = api_grow(&session, lun_of(request->volume), &bytes);
    if (status == BERTH_DONE)
        berth->set_number(call, BERTH_KEY_BYTES, bytes);
    return status;
}

static berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    const char *lun = lun_of(request->volume);
    Session session;

    if (!(request->volume->flags & BERTH_VOLUME_PROVISIONED))
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "LUN %s was not provisioned, so it is never deleted", lun);
    berth_status status = api_log_in(call, &session);
    return status == BERTH_DONE ? api_delete(&session, lun) : status;
}

static berth_status attach(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request)
{
    const char *initiator = berth->text(request->facts, "initiator");
    const char *export = NULL;
    Session session;

    (void)self;
    if (initiator == NULL)
        return berth->fail(call, BERTH_TRY_AGAIN, "%s has not named its initiator", request->node);
    berth_status status = api_log_in(call, &session);
    if (status == BERTH_DONE)
        status = api_map(&session, lun_of(request->volume), request->node, initiator, &export);
    if (status == BERTH_DONE)
        berth->set_text(call, "export", export);
    return status;
}

/* It goes by the node's name, not by attach's results, which a crash may have lost. */
static berth_status detach(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request)
{
    Session session;

    (void)self;
    berth_status status = api_log_in(call, &session);
    return status == BERTH_DONE ? api_unmap(&session, lun_of(request->volume), request->node)
                                : status;
}

static berth_status is_attached(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    Session session;

    (void)self;
    berth_status status = api_log_in(call, &session);
    return status == BERTH_DONE ? api_is_mapped(&session, lun_of(request->volume), request->node)
                                : status;
}

/* ---- Snapshots ----------------------------------------------------------------------------- */

/* Berth has frozen the filesystem. An array that takes long would wait in finish_snapshot. */
static berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    uint64_t bytes = 0;
    Session session;

    berth_status status = api_log_in(call, &session);
    if (status == BERTH_DONE)
        status = api_snapshot(&session, lun_of(request->volume), request->snapshot->id, &bytes);
    berth->set_number(call, BERTH_KEY_BYTES, bytes);
    return status;
}

/* It goes by the id, not by create_snapshot's results, which a crash may have lost. */
static berth_status delete_snapshot(berth_call *call, const struct berth_request *request)
{
    Session session;

    berth_status status = api_log_in(call, &session);
    return status == BERTH_DONE ? api_delete_snapshot(&session, request->snapshot->id) : status;
}

/* A throw-away clone needs nothing special here, since a volume has all of a class's params. */
static berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const char *lun = request->volume->name;
    uint64_t bytes = 0;
    bool own = true;
    Session session;

    berth_status status = begin_change(call, request->volume, &session);
    if (status == BERTH_DONE && !api_find(&session, lun, request->snapshot->id, &bytes, &own))
        status = api_restore(&session, request->snapshot->id, lun, &bytes);
    berth->set_number(call, BERTH_KEY_BYTES, bytes);
    berth->set_number(call, BERTH_KEY_EXISTED, !own);
    return status == BERTH_DONE ? finish_lun(&session, request->volume) : status;
}

static berth_status roll_back(berth_call *call, const struct berth_request *request)
{
    uint64_t bytes = 0;
    Session session;

    berth_status status = api_log_in(call, &session);
    if (status == BERTH_DONE)
        status = api_restore(&session, request->snapshot->id, lun_of(request->volume), &bytes);
    berth->set_number(call, BERTH_KEY_BYTES, bytes);
    return status;
}

/* ---- On the node --------------------------------------------------------------------------- */

static berth_status node_info(berth_call *call)
{
    struct utsname machine;

    if (uname(&machine) < 0)
        return berth->fail_errno(call, errno, "cannot learn the host name");
    berth->set_text(call, "initiator",
                    berth->print(call, "iqn.2026-01.example:%s", machine.nodename));
    return BERTH_DONE;
}

/* `line`, if wanted, becomes the first line that the program printed. */
static berth_status run(berth_call *call, const char *const *arguments, const char **line)
{
    const struct berth_command command = {.size = sizeof command, .arguments = arguments};
    struct berth_output ran = {.size = sizeof ran};

    berth_status status = berth->run(call, &command, &ran);
    if (status != BERTH_DONE)
        return status;
    if (ran.exit_status != 0)
        return berth->fail(call, BERTH_UNCERTAIN, "%s exited with %d: %.*s", arguments[0],
                           ran.exit_status, (int)strcspn(ran.errors, "\n"), ran.errors);
    if (line != NULL)
        *line = berth->print(call, "%.*s", (int)strcspn(ran.output, "\n"), ran.output);
    return BERTH_DONE;
}

/* "" if there is none. It asks the kernel, since a device's name may be another's by now. */
static berth_status find_device(berth_call *call, const struct berth_volume *volume,
                                const char **device)
{
    const char *image = api_image(call, lun_of(volume));

    if (image == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "the setting address is missing");
    return run(call, LOSETUP("--noheadings", "--raw", "--output", "NAME", "--associated", image),
               device);
}

static berth_status open_device(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    const char *export = berth->text(request->facts, "export");
    const char *options = request->volume->flags & BERTH_VOLUME_READ_ONLY ? "-fLr" : "-fL";
    const char *device = "";

    (void)self;
    if (export == NULL)
        return berth->fail(call, BERTH_FAILED, "the LUN is not mapped to this node");
    if (access(export, F_OK) < 0)
        return berth->fail_errno(call, errno, "cannot reach %s", export);
    berth_status status = find_device(call, request->volume, &device);
    if (status == BERTH_DONE && device[0] == '\0')
        status = run(call, LOSETUP(options, "--show", export), &device);
    if (status == BERTH_DONE)
        berth->set_text(call, BERTH_KEY_DEVICE, device);
    return status;
}

static berth_status refresh_device(const struct berth_attacher *self, berth_call *call,
                                   const struct berth_request *request)
{
    const char *device = "";

    (void)self;
    berth_status status = find_device(call, request->volume, &device);
    if (status != BERTH_DONE)
        return status;
    if (device[0] == '\0')
        return berth->fail(call, BERTH_FAILED, "the LUN has no device on this node");
    return run(call, LOSETUP("--set-capacity", device), NULL);
}

static berth_status close_device(const struct berth_attacher *self, berth_call *call,
                                 const struct berth_request *request)
{
    const char *device = "";

    (void)self;
    berth_status status = find_device(call, request->volume, &device);
    if (status == BERTH_DONE && device[0] != '\0')
        status = run(call, LOSETUP("--detach", device), NULL);
    /* The device stays while anything has it open, as udev briefly does. Done means gone. */
    for (int tries = 0; status == BERTH_DONE && device[0] != '\0'; tries++) {
        if (tries == CLOSE_TRIES || berth->cancelled(call))
            return berth->fail(call, BERTH_UNCERTAIN | BERTH_IN_USE, "%s is still open", device);
        if (tries > 0)
            (void)usleep(PAUSE_US); /* a short pause only makes the next look sooner */
        status = find_device(call, request->volume, &device);
    }
    return status;
}

/* ---- The tables ---------------------------------------------------------------------------- */

static berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher array = {
        .size = sizeof array,
        .attach = attach,
        .detach = detach,
        .is_attached = is_attached,
        .open_device = open_device,
        .refresh_device = refresh_device,
        .close_device = close_device,
    };

    (void)call;
    (void)volume;
    *attacher = &array;
    return BERTH_DONE;
}

static const struct berth_param settings[] = {
    BERTH_PARAM("address", BERTH_PATH, BERTH_REQUIRED, NULL, "the folder that plays the array"),
    BERTH_PARAM("password_file", BERTH_SECRET_FILE, BERTH_REQUIRED, NULL, "the array's password"),
    BERTH_PARAMS_END,
};

/* Volumes follow what is changeable in their class or claim; what is modifiable needs no remount.
 */
static const struct berth_param class_params[] = {
    BERTH_PARAM_CHOICE("tier", "flash|disk", 0, "disk", "the media that a LUN is made on"),
    BERTH_PARAM("iops", BERTH_NUMBER, BERTH_CHANGEABLE, "1000", "the most operations a second"),
    BERTH_PARAM("labels", BERTH_MAP, BERTH_CHANGEABLE, NULL, "shown in the array's console"),
    BERTH_PARAMS_END,
};

static const struct berth_param volume_params[] = {
    BERTH_PARAM("lun", BERTH_TEXT, BERTH_REQUIRED, NULL, "the LUN's name on the array"),
    BERTH_PARAM_CHOICE("tier", "flash|disk", 0, "disk", "the media that it was made on"),
    BERTH_PARAM("iops", BERTH_NUMBER, BERTH_MODIFIABLE, "1000", "the most operations a second"),
    BERTH_PARAM("labels", BERTH_MAP, BERTH_MODIFIABLE, NULL, "shown in the array's console"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .name = "array",
    .version = "1.0",
    .summary = "LUNs of a pretend storage array",
    .settings = settings,
    .class_params = class_params,
    .volume_params = volume_params,
    .can_support = can_support,
    .volume_id = volume_id,
    .new_attacher = new_attacher,
    .provision = provision,
    .delete_volume = delete_volume,
    .expand = expand,
    .modify = modify,
    .node_info = node_info,
    /* A real array's snapshots are instant, so its `flags` have BERTH_DRIVER_ATOMIC_SNAPSHOTS. */
    .create_snapshot = create_snapshot,
    .delete_snapshot = delete_snapshot,
    .clone_snapshot = clone_snapshot,
    .roll_back = roll_back,
};

BERTH_DRIVER(driver)
