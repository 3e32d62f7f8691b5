/* SPDX-License-Identifier: MIT */
#include "marks.h"

#include "../lib/sysfs.h"

#include <string.h>

#define USER "\nuser "

static const char *key_of(berth_call *call, const Path *path)
{
    return berth->print(call, "%s %s %s", path->iqn, path->portal, path->iface);
}

/* With the line breaks on both sides, so that no mark is a part of another. */
static const char *line_of(berth_call *call, const Path *path, Mark mark)
{
    static const char *const starts[] = {
        [MARK_LOGGING_IN] = "\nlogging-in",
        [MARK_SESSION] = "\nsession ",
        [MARK_USER] = USER,
        [MARK_DISK] = "\ndisk ",
        [MARK_READ_ONLY] = "\nread-only ",
        [MARK_FENCED] = "\nfenced ",
    };
    const char *subject = path->volume->tag;

    if (mark == MARK_LOGGING_IN)
        subject = "";
    else if (mark == MARK_SESSION)
        subject = path->session != NULL ? path->session : "none";
    return berth->print(call, "%s%s\n", starts[mark], subject);
}

berth_status marks_load(berth_call *call, const Path *path, Marks *marks)
{
    const char *boot = sysfs_boot_id(call);
    const char *record = NULL;

    if (boot == NULL)
        return berth->fail(call, BERTH_TRY_AGAIN, "cannot read the boot's id; is /proc mounted?");
    berth_status status = berth->read_record(call, key_of(call, path), &record);
    if (status != BERTH_DONE)
        return status;
    bool current = record != NULL && strncmp(record, boot, strlen(boot)) == 0;
    *marks = (Marks){path, current ? record : berth->print(call, "%s\n", boot)};
    return BERTH_DONE;
}

bool marks_have(berth_call *call, const Marks *marks, Mark mark)
{
    return strstr(marks->lines, line_of(call, marks->path, mark)) != NULL;
}

berth_status marks_any(berth_call *call, Paths *paths, Mark mark, bool *found)
{
    *found = false;
    FOR_EACH(path, paths) {
        Marks marks = {path, ""};

        berth_status status = marks_load(call, path, &marks);
        if (status != BERTH_DONE)
            return status;
        *found = *found || marks_have(call, &marks, mark);
    }
    return BERTH_DONE;
}

bool marks_have_other_users(berth_call *call, const Marks *marks)
{
    const char *own = strstr(marks->lines, line_of(call, marks->path, MARK_USER));

    for (const char *at = strstr(marks->lines, USER); at != NULL; at = strstr(at + 1, USER)) {
        if (at != own)
            return true;
    }
    return false;
}

bool marks_own_session(berth_call *call, const Marks *marks)
{
    return marks_have(call, marks, MARK_SESSION) || marks_have(call, marks, MARK_LOGGING_IN);
}

static berth_status save(berth_call *call, Marks *marks, const char *lines)
{
    berth_status status = berth->write_record(call, key_of(call, marks->path), lines);

    if (status == BERTH_DONE)
        marks->lines = lines;
    return status;
}

berth_status marks_add(berth_call *call, Marks *marks, Mark mark)
{
    if (marks_have(call, marks, mark))
        return BERTH_DONE;
    return save(call, marks,
                berth->print(call, "%s%s", marks->lines, line_of(call, marks->path, mark) + 1));
}

berth_status marks_drop(berth_call *call, Marks *marks, Mark mark)
{
    const char *line = line_of(call, marks->path, mark);
    const char *at = strstr(marks->lines, line);

    if (at == NULL)
        return BERTH_DONE;
    return save(
        call, marks,
        berth->print(call, "%.*s\n%s", (int)(at - marks->lines), marks->lines, at + strlen(line)));
}

berth_status marks_drop_all(berth_call *call, Marks *marks)
{
    return berth->write_record(call, key_of(call, marks->path), NULL);
}
