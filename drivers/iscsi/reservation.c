/* SPDX-License-Identifier: MIT */
/* Through SG_IO: the kernel's IOC_PR_* calls can neither read nor ask for persistence (APTPL). */
#include "reservation.h"

#include "disk.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <scsi/scsi.h>
#include <scsi/sg.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { READ_KEYS = 0, READ_RESERVATION = 1 };
enum { STATUS_CHECK = 0x02, STATUS_CONFLICT = 0x18, STATUS_ABORTED = 0x40 };
enum { NO_SUCH_COMMAND = 0x20, BAD_COMMAND_FIELD = 0x24, BAD_PARAMETER = 0x26 };
enum { APTPL = 0x01, COMMAND_MS = 10000, MOST_ATTENTIONS = 16 };

typedef struct Command {
    uint8_t block[10];
    void *data;
    uint16_t length;
    const char *goal;
} Command;

typedef struct Answer {
    bool arrived;
    uint8_t status;
    uint8_t sense_key, code, qualifier;
} Answer;

/* Returns an errno. */
static int send_once(int fd, Command *command, Answer *answer)
{
    uint8_t sense[32] = {0};
    sg_io_hdr_t request = {
        .interface_id = 'S',
        .dxfer_direction =
            command->block[0] == PERSISTENT_RESERVE_IN ? SG_DXFER_FROM_DEV : SG_DXFER_TO_DEV,
        .cmd_len = sizeof command->block,
        .cmdp = command->block,
        .dxfer_len = command->length,
        .dxferp = command->data,
        .mx_sb_len = sizeof sense,
        .sbp = sense,
        .timeout = COMMAND_MS,
    };

    if (ioctl(fd, SG_IO, &request) < 0)
        return errno;

    bool descriptor_format = (sense[0] & 0x7eU) == 0x72;
    *answer = (Answer){
        .arrived = request.host_status == 0 || request.status != 0,
        .status = request.status,
        .sense_key = sense[descriptor_format ? 1 : 2] & 0x0fU,
        .code = sense[descriptor_format ? 2 : 12],
        .qualifier = sense[descriptor_format ? 3 : 13],
    };
    return 0;
}

static bool senses(const Answer *answer, uint8_t sense_key)
{
    return answer->status == STATUS_CHECK && answer->sense_key == sense_key;
}

static berth_status explain(berth_call *call, const Path *path, const char *goal,
                            const Answer *answer)
{
    const char *start =
        berth->print(call, "portal %s: cannot %s of LUN %" PRIu64, path->portal, goal, path->lun);

    if (!answer->arrived)
        return berth->fail(call, BERTH_UNCERTAIN, "%s: the target did not answer", start);
    if (answer->status == STATUS_CONFLICT)
        return berth->fail(call, CONFLICT, "%s: another initiator has reserved it", start);
    /* Other illegal requests, as to a LUN that has gone or has no room for a key, may pass. */
    if (senses(answer, ILLEGAL_REQUEST) &&
        (answer->code == NO_SUCH_COMMAND || answer->code == BAD_COMMAND_FIELD ||
         answer->code == BAD_PARAMETER))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s: the target has no persistent reservations, or none that outlast "
                           "its restart (sense code %02x/%02x)",
                           start, answer->code, answer->qualifier);
    return berth->fail(call, BERTH_UNCERTAIN,
                       "%s: SCSI status %02x, sense %x/%02x/%02x; see the target's log", start,
                       answer->status, answer->sense_key, answer->code, answer->qualifier);
}

static berth_status send_command(berth_call *call, const Path *path, Command command)
{
    int fd = open(disk_node(call, path->disk), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int error = fd < 0 ? errno : 0;
    Answer answer = {0};

    command.block[7] = (uint8_t)(command.length >> 8U);
    command.block[8] = (uint8_t)command.length;
    /* A unit attention is news in place of running the command. A rival's preemption aborts it. */
    for (int tries = 0; error == 0 && tries < MOST_ATTENTIONS; tries++) {
        error = send_once(fd, &command, &answer);
        if (!senses(&answer, UNIT_ATTENTION) && answer.status != STATUS_ABORTED)
            break;
    }
    if (fd >= 0)
        close(fd);
    if (error != 0) {
        (void)berth->fail_errno(call, error, "cannot %s of /dev/%s", command.goal, path->disk);
        return BERTH_UNCERTAIN; /* an errno's own reason would speak of the storage */
    }
    return answer.arrived && answer.status == 0 ? BERTH_DONE
                                                : explain(call, path, command.goal, &answer);
}

berth_status reservation_read(berth_call *call, const Path *path, Reservation *reservation)
{
    struct {
        uint32_t generation, length;
        uint64_t key;
        uint8_t reserved[5], scope_and_type, obsolete[2];
    } data = {0};

    berth_status status = send_command(
        call, path,
        (Command){
            {PERSISTENT_RESERVE_IN, READ_RESERVATION}, &data, sizeof data, "read the reservation"});
    if (status == BERTH_DONE)
        *reservation = data.length == 0 ? (Reservation){0}
                                        : (Reservation){be64toh(data.key), data.scope_and_type};
    return status;
}

berth_status reservation_read_keys(berth_call *call, const Path *path, Keys *keys)
{
    struct {
        uint32_t generation, length;
        uint64_t keys[MOST_KEYS];
    } data = {0};

    berth_status status = send_command(
        call, path,
        (Command){
            {PERSISTENT_RESERVE_IN, READ_KEYS}, &data, sizeof data, "read the registered keys"});
    if (status != BERTH_DONE)
        return status;
    if (be32toh(data.length) > sizeof data.keys)
        return berth->fail(call, BERTH_FAILED, "LUN %" PRIu64 " has more than %d registered keys",
                           path->lun, MOST_KEYS);
    keys->count = be32toh(data.length) / (uint32_t)sizeof *data.keys;
    for (uint32_t i = 0; i < keys->count; i++)
        keys->each[i] = be64toh(data.keys[i]);
    return BERTH_DONE;
}

berth_status reservation_act(berth_call *call, const Path *path, Action action, uint64_t own,
                             uint64_t other)
{
    /* The last registration's flag counts for the whole LUN, even if it only removes a key. */
    bool registers = action == ACTION_REGISTER || action == ACTION_CHANGE_KEY;
    struct {
        uint64_t own, other;
        uint8_t obsolete[4], flags, reserved[3];
    } data = {.own = htobe64(own), .other = htobe64(other), .flags = registers ? APTPL : 0};

    return send_command(
        call, path,
        (Command){{PERSISTENT_RESERVE_OUT, (uint8_t)action,
                   registers || action == ACTION_CLEAR ? 0 : REGISTRANTS_WRITE},
                  &data,
                  sizeof data,
                  registers ? "change the registered keys" : "change the reservation"});
}
