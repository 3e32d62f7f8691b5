/* SPDX-License-Identifier: MIT */
/* Snapshots of a class's folder: copies of its tree, beside it on the class's export. */
#include "../lib/callbacks.h"
#include "../lib/snapshot.h"
#include "export.h"

#include <string.h>

static berth_status visit_source(berth_call *call, const struct berth_request *request,
                                 Place *place)
{
    const struct berth_volume *source = request->snapshot->source;

    if ((source->flags & BERTH_VOLUME_PROVISIONED) == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is a whole export, with no place for a snapshot outside the volume; "
                           "only the volumes of a class have snapshots",
                           export_of(source));
    return export_visit_parent(call, request, export_of(source), place);
}

berth_status estimate_snapshot(berth_call *call, const struct berth_request *request,
                               struct berth_estimate *estimate)
{
    SCOPED_PLACE(source);
    berth_status status = visit_source(call, request, &source);

    return status == BERTH_DONE ? snapshot_estimate(call, &source, false, estimate) : status;
}

berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);
    berth_status status = visit_source(call, request, &source);

    return status == BERTH_DONE ? snapshot_create(call, request, &source, false) : status;
}

berth_status finish_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);
    berth_status status = visit_source(call, request, &source);

    return status == BERTH_DONE ? snapshot_finish(call, request, &source) : status;
}

berth_status delete_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);

    if ((request->snapshot->source->flags & BERTH_VOLUME_PROVISIONED) == 0)
        return BERTH_DONE; /* such a volume never had one */

    berth_status status = visit_source(call, request, &source);
    return status == BERTH_DONE ? snapshot_delete(call, request, &source) : status;
}

static bool have_same(const struct berth_volume *one, const struct berth_volume *other,
                      const char *param)
{
    return strcmp(berth->text(one->params, param), berth->text(other->params, param)) == 0;
}

berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const char *export = path_parent(call, export_of(request->snapshot->source));
    bool temporary = (volume->flags & BERTH_VOLUME_TEMPORARY) != 0;
    SCOPED_PLACE(source);

    if (!temporary && (strcmp(export_of(volume), export) != 0 ||
                       !have_same(volume, request->snapshot->source, "server")))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "the snapshot is on another export than the class's");

    berth_status status = visit_source(call, request, &source);
    if (status != BERTH_DONE)
        return status;

    Place target = place_for_clone(call, &source, volume->name);
    if (!temporary) {
        target.name = volume->name;
        status = place_follow_alias(call, &target);
    }
    berth->set_text(call, "server", berth->text(volume->params, "server"));
    berth->set_text(call, "export", place_path(call, &target));
    berth->set_number(call, BERTH_KEY_BYTES, volume->bytes);
    return status == BERTH_DONE ? snapshot_clone(call, request, &source, &target, NULL) : status;
}

berth_status roll_back(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);

    if (!have_same(request->volume, request->snapshot->source, "export"))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "it is no snapshot of %s",
                           export_of(request->volume));

    berth_status status = visit_source(call, request, &source);
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    return status == BERTH_DONE ? snapshot_roll_back(call, request, &source, NULL) : status;
}

berth_status set_alias(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(place);
    berth_status status = export_visit_parent(call, request, export_of(request->volume), &place);

    return status == BERTH_DONE ? place_set_alias(call, &place, request->alias) : status;
}
