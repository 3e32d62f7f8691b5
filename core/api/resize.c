/* SPDX-License-Identifier: MIT */
/* The `resize` command, and `grow`, by which berthd asks the same of itself. */
#include "api/admission.h"

#include "api/goals.h"
#include "base/units.h"
#include "cluster/views.h"
#include "model/growth.h"
#include "model/limits.h"

/* What a request names. Either of the first two may be NULL. */
typedef struct Subject {
    const Spec *claim, *volume;
    const Spec *sized; /* the one whose size its owner declares */
    uint64_t size;     /* that it has, or is to have */
} Subject;

static Subject find_subject(const World *world, const char *name)
{
    const Catalog *catalog = world->catalog;
    Subject subject = {.claim = catalog_find(catalog, KIND_CLAIM, name)};

    if (subject.claim != NULL) {
        subject.volume = catalog_volume_of(catalog, name);
    } else {
        subject.volume = catalog_find(catalog, KIND_VOLUME, name);
        subject.claim = catalog_claim_of(catalog, name);
    }
    if (subject.volume != NULL && as_volume(subject.volume)->temporary)
        return (Subject){0};
    subject.sized = subject.claim != NULL ? subject.claim : subject.volume;
    if (subject.volume != NULL)
        subject.size = promised_to_volume(catalog, subject.volume);
    else if (subject.claim != NULL)
        subject.size = promised_to_claim(catalog, subject.claim);
    return subject;
}

/* Reads "2GiB", or "+1GiB", which is added to `present`. */
static bool read_size(const Request *request, uint64_t present, uint64_t *size, GError **error)
{
    const char *text = get_text(request->fields, "size");
    bool adds = text[0] == '+';
    g_autoptr(json_t) value = text_to_json(adds ? text + 1 : text);

    if (!value_size(value, size, error))
        return error_prefix(error, "the size ");
    if (adds && present == 0)
        return error_set(error, REASON_INVALID, "it has no size to add to; give the whole size");
    *size = size_add(*size, adds ? present : 0);
    return true;
}

/* Why an admin cannot give the subject that size; or NULL. `actual` is 0 if it is unknown. */
static char *find_obstacle(const Subject *subject, uint64_t actual, uint64_t size)
{
    const Spec *sized = subject->sized;
    g_autofree char *has = size_format(actual);
    g_autofree char *asked = size_format(size);

    if (sized->origin == ORIGIN_ORPHANED)
        return g_strdup("it is orphaned; declare it again, with the new size");
    if (size + 4 * KIB <= actual)
        return g_strdup_printf("it cannot shrink from %s to %s; keep its size, or move the data "
                               "to a smaller one",
                               has, asked);
    if (sized->owner == OWNER_CONFIG && sized->kind == KIND_VOLUME &&
        !spec_has(sized, TRAIT_ENFORCES_SIZE))
        return g_strdup("its driver enforces no size");
    if (sized->owner == OWNER_CONFIG && !spec_is_provisioned(sized))
        return g_strdup_printf("it belongs to the config files; write size = \"%s\" there, and "
                               "run `berthctl reload`",
                               asked);
    if (subject->volume != NULL && subject->volume->origin == ORIGIN_DECLARED &&
        spec_is_read_only(subject->volume))
        return g_strdup("it is read-only");
    return NULL;
}

/* A cluster's volume grows only while it is mounted, so one that never was has its first size. */
static uint64_t actual_size_of(const Server *server, const Subject *subject)
{
    const Volume *volume =
        subject->volume != NULL ? world_find_volume(server->world, subject->volume->name) : NULL;
    uint64_t actual = volume != NULL ? server_actual_size(server, volume) : 0;

    return actual == 0 && volume != NULL && spec_is_shared(subject->sized) ? subject->sized->size
                                                                           : actual;
}

static bool waits_for_a_mount(const Server *server, const Spec *volume)
{
    return server->cluster != NULL && spec_is_shared(volume) &&
           volume->origin != ORIGIN_PROVISIONING &&
           !volume_is_wanted(world_find_volume(server->world, volume->name)) &&
           cluster_other_user(server->cluster, volume->name) == NULL;
}

static void put_size(Change *change, const Subject *subject, uint64_t size)
{
    /* A resized claim has keys that a node of an earlier release could not read from etcd. */
    bool by_volume = spec_is_shared(subject->sized) && subject->volume != NULL &&
                     subject->volume->origin == ORIGIN_PROVISIONED && size >= subject->sized->size;

    if (size != subject->size)
        change_resize(change, by_volume ? subject->volume : subject->sized, size);
}

static void edit_size(Admission *admission, Change *change)
{
    const World *world = admission->server->world;
    const char *name = get_text(admission->request->fields, "name");
    const Subject subject = find_subject(world, name);
    uint64_t actual = actual_size_of(admission->server, &subject);
    g_autoptr(GError) error = NULL;
    uint64_t size = 0;

    /* A cluster's object may have gone since the request came. */
    if (subject.sized == NULL ||
        !read_size(admission->request, MAX(subject.size, actual), &size, &error)) {
        problems_add(admission->problems, SEVERITY_ERROR, (Place){0}, "cannot resize \"%s\": %s",
                     name, error != NULL ? error->message : "it was removed meanwhile");
        return;
    }

    /* Folders have no size of their own. */
    actual = actual != 0 ? actual : subject.size;
    bool shrinks = size < actual;
    g_autofree char *obstacle = find_obstacle(&subject, actual, size);
    if (obstacle != NULL) {
        problems_add(admission->problems, SEVERITY_REFUSAL,
                     subject.sized->owner == OWNER_CONFIG ? subject.sized->place : (Place){0},
                     "cannot resize %s \"%s\": %s", kind_name(subject.sized->kind),
                     subject.sized->name, obstacle);
        problems_give_reason(admission->problems, shrinks ? REASON_OUT_OF_RANGE : REASON_DENIED);
        return;
    }
    if (subject.volume != NULL && !spec_has(subject.volume, TRAIT_ENFORCES_SIZE))
        problems_add(admission->problems, SEVERITY_WARNING, (Place){0},
                     "\"%s\": its size is noted, but its driver does not enforce it", name);
    else if (subject.volume != NULL && size > actual &&
             waits_for_a_mount(admission->server, subject.volume))
        problems_add(admission->problems, SEVERITY_WARNING, (Place){0},
                     "\"%s\": no node has it mounted, so it grows at its next mount", name);
    replace_json(&admission->details,
                 json_pack("{ss ss sI sb}", "kind", kind_name(subject.sized->kind), "name",
                           subject.sized->name, "size", (json_int_t)size, "changed",
                           size != subject.size));
    goals_add(admission->goals, subject.claim != NULL ? GOAL_CLAIM : GOAL_VOLUME,
              subject.sized->name);
    put_size(change, &subject, size);
}

/* It grows the configuration's claims too. An admin or another node may have been quicker. */
static void edit_growth(Admission *admission, Change *change)
{
    const Subject subject =
        find_subject(admission->server->world, get_text(admission->request->fields, "name"));
    uint64_t size = get_number(admission->request->fields, "bytes");

    if (subject.sized != NULL && size > subject.size)
        put_size(change, &subject, size);
}

static void admit_size(Server *server, Request *request, Editor *edit)
{
    const char *name = get_text(request->fields, "name");
    const Subject subject = find_subject(server->world, name);

    if (subject.sized == NULL) {
        g_autofree char *hint = catalog_hint(server->world->catalog, KIND_CLAIM, name);

        request_fail(request, "not-found", "there is no claim or volume \"%s\"%s", name, hint);
        return;
    }
    if (request->owner == OWNER_CSI && subject.sized->owner != OWNER_CSI) {
        request->reason = REASON_DENIED;
        request_fail(request, "refused", "\"%s\" was not made through CSI, so CSI cannot resize it",
                     name);
        return;
    }
    if (spec_is_shared(subject.sized))
        request->owner = OWNER_CLUSTER;
    /* Growth has had its pool read already, and nobody to warn. */
    admit_edit(server, request, edit == edit_size ? subject.claim : NULL, edit);
}

void command_resize(Server *server, Request *request)
{
    admit_size(server, request, edit_size);
}

void command_grow(Server *server, Request *request)
{
    admit_size(server, request, edit_growth);
}
