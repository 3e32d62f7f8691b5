/* SPDX-License-Identifier: MIT */
/*
 * What Berth has done with a session, and so must undo. Each session has one record: the boot's
 * id, then a mark on each line. A mark is written before the change that it stands for, and
 * counts only in that boot. The caller holds the target's lock.
 */
#pragma once

#include "path.h"

typedef enum Mark {
    MARK_LOGGING_IN, /* whatever session has appeared is Berth's */
    MARK_SESSION,    /* the session of this number is Berth's */
    MARK_USER,       /* this volume uses the session */
    MARK_DISK,       /* this volume made its LUN's disk appear */
    MARK_READ_ONLY,  /* this volume made its device read-only */
    MARK_FENCED,     /* this volume has fenced since it was opened; written afterwards */
} Mark;

typedef struct Marks {
    const Path *path;
    const char *lines;
} Marks;

berth_status marks_load(berth_call *call, const Path *path, Marks *marks);
bool marks_have(berth_call *call, const Marks *marks, Mark mark);
berth_status marks_any(berth_call *call, Paths *paths, Mark mark, bool *found);
bool marks_have_other_users(berth_call *call, const Marks *marks);
bool marks_own_session(berth_call *call, const Marks *marks);

/* These are on disk when they return. */
berth_status marks_add(berth_call *call, Marks *marks, Mark mark);
berth_status marks_drop(berth_call *call, Marks *marks, Mark mark);
berth_status marks_drop_all(berth_call *call, Marks *marks);
