/* SPDX-License-Identifier: MIT */
/* The volumes and claims that containers may use, in the shape that their engines expect. */
#include "api/private.h"

#include "base/each.h"
#include "base/units.h"
#include "engine/recover.h"
#include "engine/views.h"

/* Why containers cannot use this volume or claim, or NULL if they can. */
static const char *obstacle(const Catalog *catalog, const Spec *source)
{
    if (source->origin == ORIGIN_ORPHANED)
        return "it is an orphaned claim; declare it again";
    if (source->mode == MODE_BLOCK)
        return "it has mode = \"block\", and an engine needs a filesystem";
    if (source->kind == KIND_VOLUME &&
        (spec_is_provisioned(source) || catalog_find(catalog, KIND_BINDING, source->name) != NULL))
        return "it is, or was, a claim's volume";
    return NULL;
}

const Spec *offer_find(const Catalog *catalog, const char *name, GError **error)
{
    const Spec *claim = catalog_find(catalog, KIND_CLAIM, name);
    const Spec *source = claim != NULL ? claim : catalog_find(catalog, KIND_VOLUME, name);
    const char *why = source != NULL ? obstacle(catalog, source) : NULL;

    if (source != NULL && why == NULL)
        return source;
    if (source == NULL)
        error_set(error, REASON_NOT_FOUND, "no such volume: \"%.128s\"", name);
    else
        error_set(error, REASON_UNSUPPORTED, "\"%s\" is not for containers: %s", name, why);
    return NULL;
}

static const Volume *volume_of(const World *world, const Spec *source)
{
    const Volume *volume = world_volume_called(world, source->name);

    return volume != NULL && volume->spec != NULL ? volume : NULL;
}

/* Where an engine has it mounted; "" if none has. */
static const char *offer_path(const World *world, const Spec *source)
{
    const Volume *volume = volume_of(world, source);

    if (volume == NULL)
        return "";
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        if (mount->workload->owner == OWNER_DOCKER && mount_is_steady(mount))
            return mount->have->path;
    }
    return "";
}

static json_t *view_briefly(const World *world, const Spec *source)
{
    json_t *view = json_object();

    put_text(view, "Name", source->name);
    put_text(view, "Mountpoint", offer_path(world, source));
    return view;
}

static void list_kind(json_t *list, const World *world, Kind kind)
{
    g_autoptr(GPtrArray) sources = catalog_sorted(world->catalog, kind);

    FOR_EACH(const Spec, source, sources) {
        if (obstacle(world->catalog, source) == NULL)
            push_json(list, view_briefly(world, source));
    }
}

void query_offers(Server *server, Request *request)
{
    json_t *list = json_array();

    list_kind(list, server->world, KIND_VOLUME);
    list_kind(list, server->world, KIND_CLAIM);
    request_answer(request, list);
}

static void copy_fields(json_t *status, const json_t *view, const char *const *keys)
{
    for (; *keys != NULL; keys++) {
        json_t *value = json_object_get(view, *keys);

        if (value != NULL && !json_is_null(value))
            put_json(status, *keys, json_incref(value));
    }
}

static json_t *offer_describe(const World *world, const Spec *source)
{
    static const char *const of_volume[] = {"driver", "size_enforced", "health", NULL};
    static const char *const of_source[] = {"owner",  "engine",  "phase", "class", "volume",
                                            "access", "holders", "error", NULL};
    const Volume *volume = volume_of(world, source);
    g_autoptr(json_t) storage = volume != NULL ? view_volume(volume) : NULL;
    g_autoptr(json_t) claim = source->kind == KIND_CLAIM ? view_claim(world, source) : NULL;
    const json_t *own = claim != NULL ? claim : storage;
    json_t *view = view_briefly(world, source);
    json_t *status = json_object();

    put_text(status, "kind", kind_name(source->kind));
    copy_fields(status, own, of_source);
    copy_fields(status, storage, of_volume);
    /* As text, since the engines would show a large number as 1.073741824e+09. */
    if (get_number(own, "size") != 0) {
        g_autofree char *size = size_format(get_number(own, "size"));

        put_text(status, "size", size);
    }
    put_json(view, "Status", status);
    return view;
}

/* A failure says if data may have that name all the same: in `orphan`, or by `damaged`. */
void query_offer(Server *server, Request *request)
{
    const char *name = get_text(request->fields, "name");
    const Spec *claim = catalog_find(server->world->catalog, KIND_CLAIM, name);
    g_autoptr(GError) error = NULL;
    const Spec *source = offer_find(server->world->catalog, name, &error);

    if (source != NULL) {
        request_answer(request, offer_describe(server->world, source));
        return;
    }
    if (claim != NULL && claim->origin == ORIGIN_ORPHANED)
        request_set(request, "orphan", offer_describe(server->world, claim));
    request_set(request, "damaged",
                json_boolean(engine_is_damaged(server->engine) && name[0] != '\0'));
    request_refuse(request, error);
}
