/* SPDX-License-Identifier: MIT */
#include "plan/binder.h"

#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "model/claim-params.h"
#include "model/clone.h"
#include "model/encryption.h"
#include "model/feasible.h"
#include "model/limits.h"
#include "model/selinux.h"
#include "model/snapshot.h"
#include "plan/condition.h"

#include <string.h>

enum { SUFFIX_LENGTH = 9 };

struct Binder {
    Change *change;
    const Catalog *catalog;
    const char *node;
    GHashTable *taken;
    GRand *random;
    GHashTable *free_volumes; /* by class, as they were when first asked for; smallest first */
    GHashTable *totals;       /* from a class that has limits to what it has promised */
};

Binder *binder_new(Change *change, const char *node, GHashTable *taken, GRand *random)
{
    Binder *binder = g_new(Binder, 1);

    *binder = (Binder){
        change,
        change->catalog,
        node,
        taken,
        random,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return binder;
}

void binder_free(Binder *binder)
{
    if (binder == NULL)
        return;
    g_hash_table_unref(binder->free_volumes);
    g_hash_table_unref(binder->totals);
    g_free(binder);
}

static void bind(Binder *binder, const Spec *claim, const char *volume)
{
    g_autoptr(Spec) binding = spec_new(KIND_BINDING, volume);

    binding->owner = claim->owner;
    binding->as.binding.claim = g_strdup(claim->name);
    change_put(binder->change, binding);
}

/* Why the volume does not suit the claim, or NULL. */
static char *why_unsuitable(const Spec *volume, const Spec *claim, bool any_size)
{
    if (spec_is_shared(volume) != spec_is_shared(claim))
        return g_strdup(spec_is_shared(volume) ? "is the cluster's, unlike the claim"
                                               : "is this node's own");
    if (volume->mode != claim->mode)
        return g_strdup_printf("has mode \"%s\"", mode_names[volume->mode]);
    if (spec_uses_core_mounter(volume) && claim_fs(claim, volume) != volume->fs)
        return g_strdup_printf("has fs \"%s\"", filesystem_names[volume->fs]);
    if (!access_covers(volume->access, claim->access))
        return g_strdup_printf("has access \"%s\"", access_names[volume->access]);
    if (claim->class_name != NULL && g_strcmp0(claim->class_name, volume->class_name) != 0)
        return g_strdup_printf("is not of class \"%s\"", claim->class_name);
    if (claim->encryption != NULL && g_strcmp0(key_file_of(claim), key_file_of(volume)) != 0)
        return g_strdup_printf("is not encrypted with key_file \"%s\"", key_file_of(claim));
    if (claim->selinux_context != NULL &&
        g_strcmp0(claim->selinux_context, volume->selinux_context) != 0)
        return g_strdup_printf("does not have selinux_context \"%s\"", claim->selinux_context);
    if (any_size || volume->size >= claim->size)
        return NULL;
    if (volume->size == 0)
        return g_strdup("has no size");

    g_autofree char *size = size_format(volume->size);
    return g_strdup_printf("is too small: its size is %s", size);
}

/* A volume that another claim has left may still have that claim's own key or context. */
static char *why_not_passed_on(const Spec *volume, const Spec *claim, const Spec *class)
{
    if (!spec_is_provisioned(volume) || class == NULL ||
        (encrypted_alike(volume, claim) &&
         g_strcmp0(volume->selinux_context, selinux_context_wanted(claim, class)) == 0))
        return NULL;
    return g_strdup("has another encryption or selinux_context");
}

static const Spec *find_user(const Catalog *catalog, const char *volume, bool claims_too)
{
    FOR_EACH(const Spec, user, catalog_lookup(catalog, INDEX_USERS, volume)) {
        if (user->kind == KIND_WORKLOAD || claims_too)
            return user;
    }
    return NULL;
}

/* Naming the volume of an orphaned claim takes it over, which is how a claim is renamed. */
static char *bind_by_name(Binder *binder, const Spec *claim)
{
    const char *name = as_claim(claim)->volume;
    const Spec *volume = catalog_find(binder->catalog, KIND_VOLUME, name);
    const Spec *binding = catalog_find(binder->catalog, KIND_BINDING, name);
    const Spec *holder = catalog_claim_of(binder->catalog, name);
    const Spec *user = find_user(binder->catalog, name, false);
    bool renamed = holder != NULL && holder->origin == ORIGIN_ORPHANED;

    if (volume == NULL || as_volume(volume)->temporary)
        return g_strdup_printf("there is no volume \"%s\"", name);
    if (user != NULL)
        return g_strdup_printf("volume \"%s\" is not free: workload \"%s\" names it", name,
                               user->name);
    if (holder != NULL && (!renamed || holder->owner != claim->owner))
        return g_strdup_printf("volume \"%s\" is bound to claim \"%s\"", name, holder->name);
    if (holder == NULL && binding != NULL)
        return g_strdup_printf("volume \"%s\" is released, and may still hold another claim's "
                               "data; `berthctl release %s` offers it again",
                               name, name);

    g_autofree char *why = why_unsuitable(volume, claim, renamed || volume->size == 0);
    if (why != NULL)
        return g_strdup_printf("volume \"%s\" %s", name, why);
    params_change_claim(binder->change, volume, holder, claim);
    if (renamed) {
        snapshots_rename(binder->change, name, holder->name, claim->name);
        change_remove(binder->change, KIND_CLAIM, holder->name);
    }
    bind(binder, claim, name);
    return NULL;
}

static int smallest_first(gconstpointer left, gconstpointer right)
{
    const Spec *first = *(const Spec *const *)left;
    const Spec *second = *(const Spec *const *)right;

    if (first->size != second->size)
        return first->size < second->size ? -1 : 1;
    return strcmp(first->name, second->name);
}

static GPtrArray *free_volumes(Binder *binder, const char *class)
{
    GPtrArray *volumes = g_hash_table_lookup(binder->free_volumes, class);

    if (volumes != NULL)
        return volumes;
    volumes = spec_array_new();
    FOR_EACH(const Spec, member, catalog_lookup(binder->catalog, INDEX_CLASS, class)) {
        if (member->kind == KIND_VOLUME &&
            catalog_find(binder->catalog, KIND_BINDING, member->name) == NULL &&
            find_user(binder->catalog, member->name, true) == NULL)
            g_ptr_array_add(volumes, spec_ref(member));
    }
    g_ptr_array_sort(volumes, smallest_first);
    g_hash_table_insert(binder->free_volumes, g_strdup(class), volumes);
    return volumes;
}

static bool is_taken(const Binder *binder, const char *name)
{
    return catalog_find(binder->catalog, KIND_VOLUME, name) != NULL ||
           catalog_find(binder->catalog, KIND_CLAIM, name) != NULL ||
           catalog_find(binder->catalog, KIND_BINDING, name) != NULL ||
           catalog_lookup(binder->catalog, INDEX_SNAPSHOTS, name) != NULL ||
           catalog_lookup(binder->catalog, INDEX_ALIAS, name) != NULL ||
           g_hash_table_contains(binder->taken, name);
}

/* The node's name may be a host name, which the kernel lets be anything. */
static char *plain_name(const char *node, const char *claim)
{
    char *name = g_strconcat(g_ascii_isalnum(node[0]) ? "" : "node", node, "-", claim, NULL);

    return g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-", '_');
}

/* NODE-CLAIM, shortened if it must be. */
static char *usual_name(const char *node, const char *claim)
{
    g_autofree char *plain = plain_name(node, claim);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, plain, -1);

    if (strlen(plain) <= NAME_LIMIT)
        return g_steal_pointer(&plain);
    return g_strdup_printf("%.*s-%.8s", NAME_LIMIT - SUFFIX_LENGTH, plain, digest);
}

static char *random_name(const Binder *binder, const Spec *claim)
{
    g_autofree char *plain = plain_name(binder->node, claim->name);
    char *name = NULL;

    do {
        g_free(name);
        name = g_strdup_printf("%.*s-%08x", NAME_LIMIT - SUFFIX_LENGTH, plain,
                               g_rand_int(binder->random));
    } while (is_taken(binder, name));
    return name;
}

/*
 * Prefer NODE-CLAIM, which lets a reinstalled machine find its data. A recycled volume gets a
 * random suffix: it passes from claim to claim, so its first claim would find another's data.
 */
static char *choose_name(const Binder *binder, const Spec *claim, const Spec *class)
{
    g_autofree char *usual = usual_name(binder->node, claim->name);

    if (class->reclaim == RECLAIM_RECYCLE || is_taken(binder, usual))
        return random_name(binder, claim);
    return g_steal_pointer(&usual);
}

bool binder_is_name_for(const char *node, const char *claim, const char *name)
{
    g_autofree char *plain = plain_name(node, claim);
    size_t stem = MIN(strlen(plain), NAME_LIMIT - SUFFIX_LENGTH);

    return strcmp(name, plain) == 0 ||
           (strncmp(name, plain, stem) == 0 && name[stem] == '-' &&
            strspn(name + stem + 1, G_CSET_DIGITS "abcdef") == SUFFIX_LENGTH - 1 &&
            name[stem + SUFFIX_LENGTH] == '\0');
}

static uint32_t first_set(uint32_t preferred, uint32_t fallback)
{
    return preferred != ID_UNSET ? preferred : fallback;
}

Access binder_access(const Spec *claim, const Spec *class)
{
    bool widen = claim->access == ACCESS_ONE_WORKLOAD &&
                 (as_class(class)->allowed_access & (1U << ACCESS_ONE_NODE)) != 0;

    return widen ? ACCESS_ONE_NODE : claim->access;
}

Spec *binder_draft(const char *name, const Spec *claim, const Spec *class)
{
    Spec *volume = spec_new(KIND_VOLUME, name);
    g_autoptr(json_t) params = claim_params_merge(claim, class);

    volume->owner = claim->owner;
    volume->origin = ORIGIN_PROVISIONING;
    volume->type = class->type;
    volume->driver = g_strdup(class->driver);
    spec_set_params(volume, params);
    volume->size = claim->size != 0 ? claim->size : class->size;
    volume->class_name = g_strdup(class->name);
    volume->access = binder_access(claim, class);
    volume->mode = claim->mode;
    volume->fs = claim_fs(claim, class);
    volume->reclaim = class->reclaim;
    volume->mount_options = g_strdupv(class->mount_options);
    encryption_set(volume, key_file_wanted(claim, class));
    volume->selinux_context = g_strdup(selinux_context_wanted(claim, class));
    volume->gid = class->gid;
    volume->root_uid = first_set(claim->root_uid, class->root_uid);
    volume->root_gid = first_set(claim->root_gid, class->root_gid);
    volume->root_mode = first_set(claim->root_mode, class->root_mode);
    volume->served_by = class->served_by;
    volume->sources = g_strdupv(class->sources);
    bool names_fs = as_claim(claim)->fs != NULL && spec_has(class, TRAIT_MOUNTER);
    volume->traits = traits_in_mode(class->traits | (names_fs ? TRAIT_NAMES_FS : 0U), claim->mode);
    return volume;
}

/* A volume that will be read-only must be writable until it has been filled. */
static Spec *draft_writable(const char *name, const Spec *claim, const Spec *class)
{
    Spec *volume = binder_draft(name, claim, class);

    if (volume->access == ACCESS_MANY_READERS)
        volume->access = ACCESS_ONE_NODE;
    return volume;
}

Spec *binder_draft_move(const Binder *binder, const Spec *claim, const Spec *class)
{
    g_autofree char *name = random_name(binder, claim);
    Spec *volume = draft_writable(name, claim, class);

    volume->as.volume.temporary = true;
    if (class->reclaim != RECLAIM_RECYCLE)
        volume->as.volume.alias = usual_name(binder->node, claim->name);
    return volume;
}

Spec *binder_draft_view(const Catalog *catalog, const char *name, const Spec *snapshot)
{
    const Spec *source = as_snapshot(snapshot)->taken_of;
    Spec *view = spec_new(KIND_VOLUME, name);
    GPtrArray *options = g_ptr_array_new();

    /* A filesystem must be writable to replay its log. Its mounts are read-only all the same. */
    for (char **option = source->mount_options; option != NULL && *option != NULL; option++) {
        if (strcmp(*option, "ro") != 0)
            g_ptr_array_add(options, g_strdup(*option));
    }
    view->mount_options = text_vector(options);
    if (view->mount_options[0] == NULL)
        g_clear_pointer(&view->mount_options, g_strfreev);
    view->owner = OWNER_API;
    view->origin = ORIGIN_PROVISIONING;
    view->type = source->type;
    view->served_by = source->served_by;
    view->traits = source->traits & ~(uint32_t)TRAIT_UNIQUE;
    view->sources = snapshot_sources(snapshot);
    view->mode = source->mode;
    view->fs = source->fs;
    view->gid = source->gid;
    view->selinux_context = g_strdup(source->selinux_context);
    encryption_set(view, key_file_of_snapshot(catalog, snapshot));
    if (g_strcmp0(key_file_of(view), key_file_of(source)) != 0)
        view->as.volume.old_key_file = g_strdup(key_file_of(source));
    view->as.volume.read_only = source->mode == MODE_BLOCK;
    view->as.volume.temporary = true;
    view->as.volume.clone_of = g_strdup(as_snapshot(snapshot)->id);
    return view;
}

/* The draft for a claim, whose `from` gives it the size of its source unless it has one. */
static Spec *draft_for(const Catalog *catalog, const char *name, const Spec *claim,
                       const Spec *class)
{
    const char *from = as_claim(claim)->from;

    if (from == NULL)
        return binder_draft(name, claim, class);

    const Spec *snapshot = snapshot_find_ready(catalog, from);
    const Spec *source = snapshot != NULL ? snapshot : clone_source(catalog, from);
    Spec *volume = draft_writable(name, claim, class);
    volume->as.volume.from = g_strdup(from);
    encryption_set(volume, clone_key_file(catalog, claim, class));
    if (claim->size == 0 && source != NULL && source->size != 0)
        volume->size = size_for_copy(clone_source(catalog, from), source->size, volume);
    return volume;
}

/*
 * A reinstalled machine knows no snapshots, but may have the copy that it once made. So a claim
 * that says where that would be gets its volume all the same, which adopts the copy if it is there.
 */
static bool may_have_been_copied(const Catalog *catalog, const Spec *claim)
{
    const char *from = as_claim(claim)->from;
    g_autofree char *source = g_strndup(from, strcspn(from, "@"));

    return claim->owner == OWNER_CONFIG && claim->class_name != NULL && strchr(from, '@') != NULL &&
           catalog_lookup(catalog, INDEX_SOURCE, source) == NULL;
}

/* A snapshot, which may be NULL, is smaller than its source was to be if a growth had failed. */
static uint64_t least_size_of_copy(const Spec *snapshot, const Spec *source)
{
    return snapshot != NULL && snapshot->size != 0 ? MIN(snapshot->size, source->size)
                                                   : source->size;
}

/* Why the claim's `from` cannot be copied yet, or NULL. */
static char *why_cannot_copy(const Catalog *catalog, const Spec *claim)
{
    const char *from = as_claim(claim)->from;
    const Spec *source = clone_source(catalog, from);

    if (from == NULL || from[0] == '/' || (source == NULL && may_have_been_copied(catalog, claim)))
        return NULL;
    if (source == NULL && catalog_find(catalog, KIND_CLAIM, from) == NULL)
        return g_strdup_printf("there is no %s \"%s\" to copy; to go on without, or to adopt a "
                               "copy made before a reinstall, replace its from with the class that "
                               "the copy has, as in another class it gets empty storage",
                               strchr(from, '@') != NULL ? "snapshot" : "claim or volume", from);
    if (source == NULL || source->origin == ORIGIN_PROVISIONING || as_volume(source)->from != NULL)
        return g_strdup_printf("it waits for \"%s\", which it is to be a copy of", from);
    if (source->mode != claim->mode)
        return g_strdup_printf("\"%s\" has mode \"%s\"; give the claim the same", from,
                               mode_names[source->mode]);

    /* Only a copy of the files can be smaller than its source. */
    bool by_files = claim->mode == MODE_FILESYSTEM && claim->class_name != NULL &&
                    g_strcmp0(claim->class_name, source->class_name) != 0 &&
                    spec_is_provisioned(source);
    uint64_t least = least_size_of_copy(snapshot_find_ready(catalog, from), source);
    if (claim->size == 0 || claim->size >= least || by_files || !spec_has(source, TRAIT_ATTACHER))
        return NULL;

    g_autofree char *size = size_format(least);
    return g_strdup_printf("it is smaller than \"%s\"; give it a size of %s or more, or none", from,
                           size);
}

static char *check_for_orphan(const Binder *binder, const Spec *claim)
{
    FOR_EACH(const Spec, other, catalog_lookup(binder->catalog, INDEX_TARGET, claim->at)) {
        const Spec *binding = catalog_binding_of(binder->catalog, other->name);

        if (other->kind == KIND_CLAIM && binding != NULL)
            return g_strdup_printf(
                "%s was the path of the orphaned claim \"%s\"; to take its data over, add volume = "
                "\"%s\"; or else run `berthctl delete claim %s`",
                claim->at, other->name, binding->name, other->name);
    }
    return NULL;
}

/*
 * Counts a new volume toward its class's limits, or says why it is past them. The claim was within
 * them when it was accepted, but its source or its class may have changed since.
 */
static char *take_from_limits(Binder *binder, const Spec *class, uint64_t size)
{
    if (!class_has_limits(class))
        return NULL;

    uint64_t *total = g_hash_table_lookup(binder->totals, class);
    if (total == NULL) {
        total = g_new(uint64_t, 1);
        *total = class_total(binder->catalog, class);
        g_hash_table_insert(binder->totals, (gpointer) class, total);
    }

    char *why = why_over_limit(class, size, size_add(*total, size));
    if (why == NULL)
        *total = size_add(*total, size);
    return why;
}

/* A free volume counts once it is bound, and may be larger than the claim that was accepted. */
static char *take_free_from_limits(Binder *binder, const Spec *class, const Spec *volume)
{
    g_autofree char *why = volume->size != 0 ? take_from_limits(binder, class, volume->size) : NULL;

    return why != NULL ? g_strconcat("is too large: ", why, NULL) : NULL;
}

char *binder_bind(Binder *binder, const Spec *claim)
{
    if (as_claim(claim)->volume != NULL)
        return bind_by_name(binder, claim);

    const char *class_name = clone_class(binder->catalog, claim);
    const Spec *class = catalog_find(binder->catalog, KIND_CLASS, class_name);
    GPtrArray *candidates = free_volumes(binder, class_name);
    g_autofree char *why = check_for_orphan(binder, claim);
    if (why == NULL)
        why = why_cannot_copy(binder->catalog, claim);
    if (why != NULL)
        return g_steal_pointer(&why);

    g_autoptr(Spec) sized = spec_copy(claim);
    if (sized->size == 0 && class != NULL)
        sized->size = class->size;
    encryption_set(sized, key_file_wanted(claim, class));
    /* A copy never takes a free volume, and nor does a claim with params, which that lacks. */
    for (guint i = 0; as_claim(claim)->from == NULL && claim->params == NULL && i < candidates->len;
         i++) {
        const Spec *volume = candidates->pdata[i];
        g_autofree char *unfit = why_unsuitable(volume, sized, false);

        if (unfit == NULL)
            unfit = why_not_passed_on(volume, sized, class);
        if (unfit == NULL)
            unfit = why_cannot_mount(binder->catalog, claim, volume);
        if (unfit == NULL)
            unfit = take_free_from_limits(binder, class, volume);
        if (unfit == NULL) {
            bind(binder, claim, volume->name);
            g_ptr_array_remove_index(candidates, i);
            return NULL;
        }
        g_free(why);
        why = g_strdup_printf(" (\"%s\" %s)", volume->name, unfit);
    }
    if (class == NULL)
        return g_strdup_printf("no free volume of class \"%s\" fits%s, and there is no such class "
                               "to make one",
                               class_name, why != NULL ? why : "");

    char *obstacle = why_cannot_provision(claim, class);
    if (obstacle == NULL)
        obstacle = take_from_limits(binder, class, promised_to_claim(binder->catalog, claim));
    if (obstacle != NULL)
        return obstacle;
    g_autofree char *name = choose_name(binder, claim, class);
    g_autoptr(Spec) volume = draft_for(binder->catalog, name, claim, class);
    change_put(binder->change, volume);
    bind(binder, claim, name);
    return NULL;
}

void binder_review(Change *change, const Spec *volume)
{
    const Spec *claim = catalog_claim_of(change->catalog, volume->name);
    bool orphaned = claim != NULL && claim->origin == ORIGIN_ORPHANED;
    const Spec *class =
        claim == NULL || orphaned || as_claim(claim)->volume != NULL
            ? NULL
            : catalog_find(change->catalog, KIND_CLASS, clone_class(change->catalog, claim));
    g_autoptr(Spec) fresh =
        class != NULL ? draft_for(change->catalog, volume->name, claim, class) : NULL;

    if (fresh != NULL && spec_equal(fresh, volume))
        return;
    if (orphaned)
        change_remove(change, KIND_CLAIM, claim->name);
    change_remove(change, KIND_BINDING, volume->name);
    change_remove(change, KIND_VOLUME, volume->name);
}

/* The class may have changed meanwhile, so only what the driver decided is taken. */
void binder_provisioned(Change *change, const Spec *volume, const Spec *result)
{
    g_autoptr(Spec) spec = spec_copy(volume);

    spec->origin = ORIGIN_PROVISIONED;
    spec->traits = result->traits;
    if (as_volume(volume)->clone_of != NULL && !as_volume(volume)->temporary) {
        spec->fs = result->fs;
        spec->size = result->size;
    }
    spec->storage = g_strdup(result->storage);
    text_set(&spec->params, result->params);
    g_strfreev(spec->sources);
    spec->sources = g_strdupv(result->sources);
    spec->as.volume.modifiable = g_strdupv(as_volume(result)->modifiable);

    /* The storage may have been adopted with other params, or these have changed meanwhile. */
    const Spec *class = class_followed_by(change->catalog, spec);
    if (class != NULL)
        params_follow_modifiable(spec, class, catalog_claim_of(change->catalog, spec->name));
    change_put(change, spec);
}

void binder_reclaimed(Change *change, const char *volume, bool deleted, Reclaim asked)
{
    /* A volume that was marked for deletion while it was being emptied keeps that mark. */
    if (deleted || asked != RECLAIM_DELETE)
        change_remove(change, KIND_BINDING, volume);
    if (deleted)
        change_remove(change, KIND_VOLUME, volume);
}
