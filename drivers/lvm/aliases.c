/* SPDX-License-Identifier: MIT */
#include "aliases.h"

#include <linux/dm-ioctl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* A device's UUID is "LVM-", the 32 letters of its group's, and then its volume's. */
enum { GROUP_UUID_LENGTH = 36, MOST_GROUPS = 16 };

typedef struct KnownGroup {
    char name[DM_NAME_LEN];
    char uuid[GROUP_UUID_LENGTH + 1];
} KnownGroup;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KnownGroup groups[MOST_GROUPS];
static bool expected;

/* The group's entry, or else a free one; NULL if there is neither. The caller holds the lock. */
static KnownGroup *find(const char *vg)
{
    for (size_t i = 0; i < MOST_GROUPS; i++) {
        if (groups[i].name[0] == '\0' || strcmp(groups[i].name, vg) == 0)
            return &groups[i];
    }
    return NULL;
}

void aliases_note_none(const char *vg, const Mapping *member)
{
    pthread_mutex_lock(&lock);

    KnownGroup *group = find(vg);

    if (group != NULL) {
        (void)snprintf(group->name, sizeof group->name, "%s", vg);
        (void)snprintf(group->uuid, sizeof group->uuid, "%.*s", GROUP_UUID_LENGTH, member->uuid);
    }
    pthread_mutex_unlock(&lock);
}

bool aliases_are_none(const char *vg, const Mapping *member)
{
    pthread_mutex_lock(&lock);

    const KnownGroup *group = expected ? NULL : find(vg);
    bool none = group != NULL && group->name[0] != '\0' &&
                (member == NULL || strncmp(group->uuid, member->uuid, GROUP_UUID_LENGTH) == 0);

    pthread_mutex_unlock(&lock);
    return none;
}

void aliases_expect(void)
{
    pthread_mutex_lock(&lock);
    expected = true;
    pthread_mutex_unlock(&lock);
}
