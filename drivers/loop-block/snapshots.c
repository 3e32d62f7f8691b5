/* SPDX-License-Identifier: MIT */
/* Snapshots of an image: reflinks where its filesystem has them, and otherwise sparse copies. */
#include "../lib/callbacks.h"
#include "../lib/snapshot.h"
#include "image.h"
#include "volume.h"

#include <string.h>

static const Thickness *thickness_of(const struct berth_volume *volume)
{
    static const Thickness thick = {image_turn_off_copy_on_write, image_reserve};

    return is_thick(volume) ? &thick : NULL;
}

static berth_status open_source(berth_call *call, const struct berth_request *request, Place *place)
{
    const struct berth_volume *source = request->snapshot->source;

    return place_open(call, source, file_of(source), place);
}

berth_status estimate_snapshot(berth_call *call, const struct berth_request *request,
                               struct berth_estimate *estimate)
{
    SCOPED_PLACE(source);
    berth_status status = check_not_replaced(call, request);

    if (status == BERTH_DONE)
        status = open_source(call, request, &source);
    if (status != BERTH_DONE)
        return status;
    return snapshot_estimate(call, &source, is_thick(request->volume), estimate);
}

berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);
    berth_status status = check_not_replaced(call, request);

    if (status == BERTH_DONE)
        status = open_source(call, request, &source);
    return status == BERTH_DONE ? snapshot_create(call, request, &source, is_thick(request->volume))
                                : status;
}

berth_status finish_snapshot(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(source);
    berth_status status = open_source(call, request, &source);

    if (status != BERTH_DONE)
        return status;
    return snapshot_finish(call, request, &source);
}

berth_status delete_snapshot(berth_call *call, const struct berth_request *request)
{
    return snapshot_delete_at(call, request, file_of(request->snapshot->source));
}

static berth_status clone_to(berth_call *call, const struct berth_request *request,
                             const Place *source, const Place *target, const Thickness *thick)
{
    const char *file = place_path(call, target);
    berth_status status = snapshot_clone(call, request, source, target, thick);

    if (status != BERTH_DONE)
        return status;
    berth->set_text(call, "file", file);
    berth->set_number(call, "thick", thick != NULL);
    status = fit_image(call, file, 0, false);
    return status == BERTH_DONE ? status : BERTH_UNCERTAIN | BERTH_REASON(status);
}

berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const char *name = berth->print(call, "%s.img", volume->name);
    SCOPED_PLACE(source);
    SCOPED_PLACE(target);
    berth_status status = open_source(call, request, &source);

    if (status != BERTH_DONE)
        return status;
    if ((volume->flags & BERTH_VOLUME_TEMPORARY) != 0) {
        const Place beside = place_for_clone(call, &source, name);

        return clone_to(call, request, &source, &beside, NULL);
    }
    status = place_open_in_pool(call, berth->text(volume->params, "pool"), name, &target);
    return status == BERTH_DONE ? clone_to(call, request, &source, &target, thickness_of(volume))
                                : status;
}

berth_status roll_back(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    SCOPED_PLACE(source);
    SCOPED_FD int locked = -1;

    if (strcmp(file_of(volume), file_of(request->snapshot->source)) != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "it is no snapshot of %s",
                           file_of(volume));

    berth_status status = open_source(call, request, &source);
    if (status == BERTH_DONE && !is_missing(file_of(volume)))
        status = open_unused(call, volume, &locked);
    if (status == BERTH_DONE)
        status = snapshot_roll_back(call, request, &source, thickness_of(volume));
    if (status != BERTH_DONE)
        return status;
    status = fit_image(call, file_of(volume), 0, false);
    return status == BERTH_DONE ? status : BERTH_UNCERTAIN | BERTH_REASON(status);
}

berth_status set_alias(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(place);
    berth_status status = place_open(call, request->volume, file_of(request->volume), &place);

    if (status != BERTH_DONE)
        return status;
    return place_set_alias(call, &place, berth->print(call, "%s.img", request->alias));
}
