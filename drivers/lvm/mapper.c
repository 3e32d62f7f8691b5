/* SPDX-License-Identifier: MIT */
#include "mapper.h"

#include "../lib/device.h"
#include "../lib/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/dm-ioctl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#define CONTROL "/dev/mapper/control"
#define POOL_LAYER "-tpool"

enum { SECTOR = 512, STATUS_ROOM = 1024 };

typedef struct Question {
    struct dm_ioctl header;
    char answer[sizeof(struct dm_target_spec) + STATUS_ROOM];
} Question;

/* A single hyphen separates the parts of a device's name, so those within a part are doubled. */
static const char *escape(berth_call *call, const char *name)
{
    char escaped[2 * DM_NAME_LEN] = "";

    for (size_t length = 0; *name != '\0' && length < sizeof escaped - 2; name++) {
        if (*name == '-')
            escaped[length++] = '-';
        escaped[length++] = *name;
    }
    return berth->print(call, "%s", escaped);
}

static Mapping read_answer(berth_call *call, const Question *question)
{
    const struct dm_ioctl *header = &question->header;
    const dev_t number = (dev_t)header->dev;
    Mapping mapping = {
        .path = berth->print(call, "/dev/dm-%u", minor(number)),
        .sysfs = berth->print(call, "/sys/block/dm-%u", minor(number)),
        .number = number,
        .name = berth->print(call, "%.*s", DM_NAME_LEN, header->name),
        .uuid = berth->print(call, "%.*s", DM_UUID_LEN, header->uuid),
        .open_count = header->open_count,
        .suspended = (header->flags & DM_SUSPEND_FLAG) != 0,
        .target = "",
        .status = "",
    };

    /* Only a volume of many segments overflows the answer, and their status says nothing. */
    if (header->target_count == 1 && (header->flags & DM_BUFFER_FULL_FLAG) == 0) {
        const char *spec = (const char *)question + header->data_start;

        mapping.target = berth->print(call, "%.*s", DM_MAX_TYPE_NAME,
                                      spec + offsetof(struct dm_target_spec, target_type));
        mapping.status = berth->print(call, "%s", spec + sizeof(struct dm_target_spec));
    }
    return mapping;
}

/* Without DM_NOFLUSH_FLAG, a thin pool first commits its metadata. Returns 0 or an errno. */
static int ask(const char *name, uint32_t flags, Question *question)
{
    *question = (Question){.header = {.version = {DM_VERSION_MAJOR, 0, 0},
                                      .data_size = sizeof *question,
                                      .data_start = sizeof question->header,
                                      .flags = flags}};
    if (snprintf(question->header.name, DM_NAME_LEN, "%s", name) >= DM_NAME_LEN)
        return ENXIO;
    return device_ioctl(CONTROL, O_RDWR, DM_TABLE_STATUS, question);
}

berth_status mapper_find(berth_call *call, const char *vg, const char *lv, const char *layer,
                         Mapping *mapping)
{
    const char *name = berth->print(call, "%s-%s%s%s", escape(call, vg), escape(call, lv),
                                    layer != NULL ? "-" : "", layer != NULL ? layer : "");
    Question question;
    int error = ask(name, DM_NOFLUSH_FLAG, &question);

    *mapping = (Mapping){.target = "", .status = ""};
    /* Until its module is loaded, the device mapper has no devices. */
    if (error == ENXIO || error == ENOENT || error == ENODEV)
        return BERTH_DONE;
    if (error != 0)
        return BERTH_OUTCOME(berth->fail_errno(call, error, "cannot ask " CONTROL " for %s", name));
    if (strncmp(question.header.uuid, "LVM-", strlen("LVM-")) != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_EXISTS,
                           "/dev/mapper/%s is there, but is not a logical volume", name);
    if ((question.header.flags & DM_ACTIVE_PRESENT_FLAG) != 0)
        *mapping = read_answer(call, &question);
    return BERTH_DONE;
}

berth_status mapper_require(berth_call *call, const char *vg, const char *lv, Mapping *mapping)
{
    berth_status status = mapper_find(call, vg, lv, NULL, mapping);

    if (status != BERTH_DONE)
        return BERTH_UNCERTAIN | BERTH_REASON(status);
    if (mapping->path == NULL)
        return berth->fail(call, BERTH_UNCERTAIN,
                           "lvm did not activate %s/%s; see volume_list and activation in lvm.conf",
                           vg, lv);
    return BERTH_DONE;
}

const char *mapper_pool_of(berth_call *call, const char *vg, const Mapping *thin)
{
    const char *pattern = berth->print(call, "%s/slaves/*", thin->sysfs);
    const char *folder = NULL;
    size_t start = strlen(escape(call, vg)) + 1;

    for (size_t i = 0; (folder = sysfs_match(call, pattern, i)) != NULL; i++) {
        const char *name = sysfs_read(call, folder, "dm/name");
        size_t length = name != NULL ? strlen(name) : 0;
        char pool[DM_NAME_LEN] = "";

        if (length <= start + strlen(POOL_LAYER) || length >= DM_NAME_LEN ||
            strcmp(name + length - strlen(POOL_LAYER), POOL_LAYER) != 0)
            continue;
        for (size_t from = start, to = 0; from < length - strlen(POOL_LAYER); to++) {
            pool[to] = name[from];
            from += name[from] == '-' ? 2 : 1;
        }
        return berth->print(call, "%s", pool);
    }
    return NULL;
}

void mapper_commit_pool(berth_call *call, const char *vg, const char *pool)
{
    const char *name = berth->print(call, "%s-%s" POOL_LAYER, escape(call, vg), escape(call, pool));

    (void)ask(name, 0, &(Question){0}); /* after a failure, the pool still counts as full */
}

uint64_t mapper_bytes(berth_call *call, const Mapping *mapping)
{
    const char *sectors = sysfs_read(call, mapping->sysfs, "size");

    return sectors != NULL ? strtoull(sectors, NULL, 10) * SECTOR : 0;
}
