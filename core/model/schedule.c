/* SPDX-License-Identifier: MIT */
/* Reads schedules, and finds the one that a volume follows. */
#include "model/schedule.h"

/* A snapshot's default name tells the time to the second. */
enum { SHORTEST_PERIOD_MS = 1000 };

const Field schedule_keys[] = {
    FIELD(Schedule, "every", every_ms, FIELD_DURATION),
    FIELD(Schedule, "keep", keep, FIELD_ID),
    FIELD(Schedule, "max_freeze", max_freeze_ms, FIELD_DURATION),
    FIELD(Schedule, "live", live, FIELD_FLAG),
    {0},
};

void schedule_read(const Reader *reader)
{
    Schedule *schedule = reader->draft->spec->snapshots;
    json_t *group = json_object_get(reader->draft->node, "snapshots");
    unsigned errors = problems_fatal(reader->problems);

    schedule->max_freeze_ms = DEFAULT_MAX_FREEZE_MS;
    reader_read_keys(reader, group, schedule_keys, (Record *)schedule, "snapshots: ");
    if (problems_fatal(reader->problems) > errors)
        return;
    if (json_object_get(group, "every") == NULL)
        READER_REPORT(reader, group, NULL, "snapshots needs a period; add every = \"1h\";");
    else if (schedule->every_ms < SHORTEST_PERIOD_MS)
        READER_REPORT(reader, group, "every", "snapshots: every must be at least \"1s\"");
    if (schedule->max_freeze_ms == 0)
        READER_REPORT(reader, group, "max_freeze", "snapshots: max_freeze must be more than 0");
    if (schedule->keep == 0 && json_object_get(group, "keep") != NULL)
        READER_REPORT(reader, group, "keep",
                      "snapshots: keep must be at least 1; without it, all are kept");
    else if (schedule->keep == 0 && !reader->journal)
        draft_report(reader->draft, reader->problems, SEVERITY_WARNING, group, NULL,
                     "snapshots has no keep, so none is ever pruned; add keep = 24;");
}

const Schedule *schedule_of(const Catalog *catalog, const Spec *volume)
{
    const Spec *claim = catalog_claim_of(catalog, volume->name);
    const Spec *class = catalog_find(catalog, KIND_CLASS, volume->class_name);

    if (claim == NULL)
        return catalog_find(catalog, KIND_BINDING, volume->name) == NULL ? volume->snapshots : NULL;
    if (claim->origin == ORIGIN_ORPHANED || volume->origin == ORIGIN_PROVISIONING ||
        as_volume(volume)->from != NULL)
        return NULL;
    if (claim->snapshots != NULL)
        return claim->snapshots;
    return spec_is_provisioned(volume) && class != NULL ? class->snapshots : volume->snapshots;
}
