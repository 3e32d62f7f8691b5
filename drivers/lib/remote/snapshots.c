/* SPDX-License-Identifier: MIT */
/* Snapshots of a class's folder: copies of its tree, beside it on the server. */
#include "../snapshot.h"
#include "visit.h"

#include <string.h>

static berth_status visit_source(berth_call *call, const struct berth_request *request,
                                 Place *place)
{
    const struct berth_volume *source = request->snapshot->source;

    if ((source->flags & BERTH_VOLUME_PROVISIONED) == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is a whole %s, with no place for a snapshot outside the volume; "
                           "only the volumes of a class have snapshots",
                           protocol.path_of(call, source), protocol.noun);
    return visit_parent(call, request, protocol.path_of(call, source), place);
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

/* Whether the two name the same server, and the same share if it has those. */
static bool have_same_server(const struct berth_volume *one, const struct berth_volume *other)
{
    for (const char *const *key = protocol.server_keys; *key != NULL; key++) {
        if (strcmp(berth->text(one->params, *key), berth->text(other->params, *key)) != 0)
            return false;
    }
    return true;
}

berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const char *pool = path_parent(call, protocol.path_of(call, request->snapshot->source));
    bool temporary = (volume->flags & BERTH_VOLUME_TEMPORARY) != 0;
    SCOPED_PLACE(source);

    if (!temporary && (strcmp(protocol.path_of(call, volume), pool) != 0 ||
                       !have_same_server(volume, request->snapshot->source)))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "the snapshot is on another %s than the class's", protocol.noun);

    berth_status status = visit_source(call, request, &source);
    if (status != BERTH_DONE)
        return status;

    Place target = place_for_clone(call, &source, folder_name(call, volume->name));
    if (!temporary) {
        target.name = folder_name(call, volume->name);
        status = place_follow_alias(call, &target);
    }
    report_volume(call, volume, &target);
    return status == BERTH_DONE ? snapshot_clone(call, request, &source, &target, NULL) : status;
}

berth_status roll_back(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);

    if (strcmp(protocol.path_of(call, request->volume),
               protocol.path_of(call, request->snapshot->source)) != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "it is no snapshot of %s",
                           protocol.path_of(call, request->volume));

    berth_status status = visit_source(call, request, &source);
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    return status == BERTH_DONE ? snapshot_roll_back(call, request, &source, NULL) : status;
}

berth_status set_alias(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(place);
    berth_status status =
        visit_parent(call, request, protocol.path_of(call, request->volume), &place);

    return status == BERTH_DONE ? place_set_alias(call, &place, folder_name(call, request->alias))
                                : status;
}
