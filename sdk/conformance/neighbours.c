/* SPDX-License-Identifier: MIT */
/* The checks that what is done to one volume of a class leaves another alone. */
#include "base/text.h"
#include "base/units.h"
#include "checks.h"
#include "content.h"
#include "copies.h"
#include "steps.h"

#define GROWTH (4 * MIB)

/* Its name starts with the subject's, which trips a driver that matches by a pattern. */
static Subject *provision_neighbour(Subject *subject, GError **error)
{
    Subject *neighbour = subject_new(subject->bench, subject->class);

    g_free(neighbour->provision_spec->name);
    neighbour->provision_spec->name = g_strconcat(subject->spec->name, "-2", NULL);
    g_free(neighbour->target);
    neighbour->target = g_strconcat(subject->target, "-2", NULL);
    subject_free(subject->neighbour);
    subject->neighbour = neighbour;
    return subject_provision(neighbour, error) ? neighbour : NULL;
}

/* Berth deletes no volume while anything beneath its sources is open. */
static bool has_own_sources(const Spec *volume, const Spec *other, GError **error)
{
    for (char **source = volume->sources; source != NULL && *source != NULL; source++) {
        for (char **theirs = other->sources; theirs != NULL && *theirs != NULL; theirs++) {
            if (path_within(*theirs, *source))
                return error_set(error, REASON_OTHER,
                                 "%s is a BERTH_SOURCE of each volume, so any that is in use would "
                                 "block the delete of all others; flag only a volume's own path",
                                 *source);
        }
    }
    return true;
}

bool check_source(Subject *subject, GError **error)
{
    Subject *neighbour = provision_neighbour(subject, error);

    if (neighbour == NULL || !has_own_sources(subject->spec, neighbour->spec, error))
        return false;
    if (g_strcmp0(subject->spec->storage, neighbour->spec->storage) == 0)
        return error_set(error, REASON_OTHER, "volume_id gives two volumes one id, %s",
                         subject->spec->storage);
    return subject_delete(neighbour, error);
}

static bool go_up_and_down(Subject *subject, GError **error)
{
    const json_t *theirs = subject->neighbour->facts[LAYER_OPEN];

    if (!subject_up(subject, error))
        return false;

    const char *identity = get_text(subject->facts[LAYER_OPEN], BERTH_KEY_IDENTITY);
    if (identity != NULL && g_strcmp0(identity, get_text(theirs, BERTH_KEY_IDENTITY)) == 0)
        return error_set(error, REASON_OTHER, "two devices have the " BERTH_KEY_IDENTITY " %s",
                         identity);
    if (subject->neighbour->has_token && content_shows_on(subject->neighbour, subject))
        return error_set(error, REASON_OTHER, "two volumes are the same storage");
    return subject_down(subject, error);
}

/*
 * After a crash between a close and its journalling, the facts name a device that may be another's.
 * The neighbour is unmounted meanwhile, as a mounted device would only go with its last user.
 */
static bool close_by_stale_name(Subject *subject, GError **error)
{
    Subject *neighbour = subject->neighbour;
    bool has_token = neighbour->has_token;

    if (subject_device(neighbour) == NULL)
        return true;
    if (!steps_up(&subject, 1, LAYER_STAGE, error) || !subject_call(subject, OP_CLOSE, error) ||
        !content_unmount(neighbour, error))
        return false;
    put_text(subject->facts[LAYER_OPEN], BERTH_KEY_DEVICE, subject_device(neighbour));
    neighbour->has_token = false;

    bool spared = subject_down(subject, error) &&
                  (subject_confirm_up(neighbour, error) ||
                   error_prefix(error, "close_device trusts the name in its facts: "));
    neighbour->has_token = has_token;
    return spared && content_mount(neighbour, error);
}

static bool expand(Subject *subject, GError **error)
{
    subject->spec->size = MAX(subject->spec->size, subject->granted) + GROWTH;
    return subject_call_if_supported(subject, OP_EXPAND, error);
}

static bool modify(Subject *subject, GError **error)
{
    return subject_call_if_supported(subject, OP_MODIFY, error);
}

static bool recycle(Subject *subject, GError **error)
{
    content_forget(subject);
    return subject_call(subject, OP_RECYCLE, error);
}

static bool use_snapshot(Subject *subject, GError **error)
{
    return copies_take(subject, false, error) != NULL &&
           (!spec_has(subject->spec, TRAIT_ROLL_BACK) ||
            subject_call(subject, OP_ROLL_BACK, error)) &&
           copies_delete_all(subject, error);
}

static const struct Deed {
    const char *calls;
    Check *carry_out;
    uint32_t needs; /* of Trait */
    bool erases;
} deeds[] = {
    {"the set-up and teardown", go_up_and_down, 0, false},
    {"close_device", close_by_stale_name, TRAIT_ATTACHER, false},
    {"expand", expand, TRAIT_EXPAND, false},
    {"modify", modify, TRAIT_MODIFY, false},
    {"roll_back or delete_snapshot", use_snapshot, TRAIT_SNAPSHOT, true},
    {"recycle", recycle, TRAIT_RECYCLE, true},
    {"delete_volume", subject_delete, TRAIT_DELETE, true},
};

/* An image that has been removed goes on working while it is open, so it is set up anew. */
static bool is_unharmed(Subject *neighbour, bool thorough, GError **error)
{
    if (!subject_confirm_up(neighbour, error))
        return false;
    return !thorough || !subject_keeps_data(neighbour) ||
           (subject_down(neighbour, error) && subject_up(neighbour, error) &&
            content_verify(neighbour, error));
}

static bool spares_neighbour(Subject *subject, const struct Deed *deed, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if ((subject->spec->traits & deed->needs) != deed->needs)
        return true;
    if (!deed->carry_out(subject, &failure) && !contract_is_skipped(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    g_clear_error(&failure);
    if (is_unharmed(subject->neighbour, deed->erases, &failure))
        return true;
    return contract_break(error, CONTRACT_NEIGHBOURS,
                          g_strdup_printf("%s of \"%s\" has harmed \"%s\": %s", deed->calls,
                                          subject->spec->name, subject->neighbour->spec->name,
                                          failure->message));
}

bool check_neighbours(Subject *subject, GError **error)
{
    Subject *neighbour = provision_neighbour(subject, error);

    if (neighbour == NULL || !subject_up(neighbour, error) ||
        !content_write_if_able(neighbour, error))
        return false;
    subject->bench->crowded = true;
    for (size_t i = 0; i < G_N_ELEMENTS(deeds); i++) {
        if (!spares_neighbour(subject, &deeds[i], error))
            return false;
    }
    subject->bench->crowded = false;
    return subject_down(neighbour, error) && subject_delete(neighbour, error);
}
