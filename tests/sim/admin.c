/* SPDX-License-Identifier: MIT */
/* Random edits and commands. Names and paths are few, so that they meet and nest often. */
#include "sim.h"

#include "base/units.h"
#include "model/growth.h"
#include "model/limits.h"
#include "model/schema.h"
#include "plan/operation.h"

#include <string.h>

#define ONE_OF(sim, ...)                                                                           \
    ((const char *[]){__VA_ARGS__}[sim_pick(sim, G_N_ELEMENTS(((const char *[]){__VA_ARGS__})))])

static const char *random_target(Sim *sim)
{
    return ONE_OF(sim, "/srv/a", "/srv/a/b", "/srv/a/b/c", "/srv/d", "/srv/e/f", "/srv/e/g");
}

static const char *random_name(Sim *sim, Kind kind)
{
    if (kind == KIND_CLASS)
        return ONE_OF(sim, "k0", "k1");
    if (kind == KIND_SNAPSHOT)
        return "c0@none";
    if (kind == KIND_VOLUME)
        return ONE_OF(sim, "v0", "v1", "v2");
    return kind == KIND_CLAIM ? ONE_OF(sim, "c0", "c1", "c2") : ONE_OF(sim, "w0", "w1", "w2");
}

const char *admin_pick_name(Sim *sim, Kind kind)
{
    g_autoptr(GPtrArray) specs = catalog_sorted(sim->world->catalog, kind);

    if (specs->len == 0)
        return random_name(sim, kind);
    return ((const Spec *)specs->pdata[sim_pick(sim, specs->len)])->name;
}

static void maybe_put(Sim *sim, unsigned percent, json_t *object, const char *key, const char *text)
{
    if (sim_chance(sim, percent))
        put_text(object, key, text);
}

static void maybe_encrypt(Sim *sim, json_t *object)
{
    if (strcmp(get_text(object, "type"), "disk") == 0 && sim_chance(sim, 40))
        put_json(object, "encryption", json_pack("{ss}", "key_file", "/key"));
}

/* The object's params may be shared with its earlier version, so they are copied. */
static void vary_iops(Sim *sim, json_t *object)
{
    json_t *params = json_object();

    put_all(params, json_object_get(object, "params"));
    if (sim_chance(sim, 40))
        put_number(params, "iops", 100 * (1 + (uint64_t)sim_pick(sim, 3)));
    else
        (void)json_object_del(params, "iops"); /* fails only if it was not there */
    put_json(object, "params", params);
}

static void fill_class(Sim *sim, json_t *class)
{
    put_text(class, "type", ONE_OF(sim, "disk", "disk", "folder", "share"));
    put_json(class, "params",
             json_pack("{ss}", "pool",
                       sim->copies ? ONE_OF(sim, "/pool", "/pool2", "/srv/d/pool")
                                   : ONE_OF(sim, "/pool", "/srv/d/pool")));
    put_text(class, "size", "1G");
    /* One class has limits, and always the same, so that they hold at every moment. */
    if (strcmp(get_text(class, "name"), LIMITED_CLASS) == 0) {
        put_text(class, "max_size", "2G");
        put_text(class, "max_total", "4G");
    }
    put_json(class, "claim_params", json_pack("{sb}", "iops", true));
    maybe_encrypt(sim, class);
    put_text(class, "reclaim", ONE_OF(sim, "delete", "delete", "recycle", "retain"));
}

/* Only disks pass from name to name: nothing tells the planner that two folders are one. */
static void fill_volume(Sim *sim, json_t *volume)
{
    const char *type = ONE_OF(sim, "disk", "disk", "folder", "share");
    const char *place = ONE_OF(sim, "/data", "/data", "/srv/a");
    const char *leaf = strcmp(type, "disk") == 0 ? ONE_OF(sim, "x", "y") : get_text(volume, "name");

    put_text(volume, "type", type);
    put_json(volume, "params", json_pack("{ss++}", "path", place, "/", leaf));
    put_text(volume, "size", ONE_OF(sim, "1G", "1G", "2G"));
    maybe_encrypt(sim, volume);
    maybe_put(sim, 25, volume, "class", random_name(sim, KIND_CLASS));
    maybe_put(sim, 40, volume, "reclaim", ONE_OF(sim, "recycle", "recycle", "delete"));
    maybe_put(sim, 15, volume, "access", "one-workload");
    maybe_put(sim, 40, volume, "at", random_target(sim));
    if (sim_chance(sim, 20))
        put_json(volume, "mount_options", json_pack("[s]", "noatime"));
}

static void fill_claim(Sim *sim, json_t *claim)
{
    if (sim->copies && sim_chance(sim, 40))
        put_text(claim, "from",
                 admin_pick_name(sim, sim_chance(sim, 50) ? KIND_SNAPSHOT : KIND_CLAIM));
    if (!json_object_get(claim, "from") && sim_chance(sim, 25))
        put_text(claim, "volume", admin_pick_name(sim, KIND_VOLUME));
    else
        put_text(claim, "class", admin_pick_name(sim, KIND_CLASS));
    maybe_put(sim, 50, claim, "size", ONE_OF(sim, "1G", "2G", "3G"));
    maybe_put(sim, 15, claim, "access", "one-workload");
    maybe_put(sim, 50, claim, "at", random_target(sim));
}

static void fill_workload(Sim *sim, json_t *workload)
{
    json_t *mounts = json_array();

    for (unsigned count = 1 + sim_pick(sim, 2); count > 0; count--) {
        json_t *mount = json_pack("{ss}", "name", count == 1 ? "m" : "n");
        Kind kind = sim_chance(sim, 50) ? KIND_VOLUME : KIND_CLAIM;

        if (sim->copies && sim_chance(sim, 20))
            kind = KIND_SNAPSHOT;
        put_text(mount, kind_name(kind), admin_pick_name(sim, kind));
        maybe_put(sim, 60, mount, "at", random_target(sim));
        maybe_put(sim, 15, mount, "sub_path", "sub");
        put_flag(mount, "read_only", kind == KIND_SNAPSHOT || sim_chance(sim, 20));
        push_json(mounts, mount);
    }
    put_json(workload, "mounts", mounts);
}

/* Half of the edits change one key of what is there, as most real ones do. */
static json_t *random_object(Sim *sim, Kind kind, const char *name, json_t *present)
{
    static void (*const fillers[KIND_COUNT])(Sim *, json_t *) = {
        [KIND_CLASS] = fill_class,
        [KIND_VOLUME] = fill_volume,
        [KIND_CLAIM] = fill_claim,
        [KIND_WORKLOAD] = fill_workload,
    };
    json_t *object = json_pack("{ss}", "name", name);

    g_assert(fillers[kind] != NULL);
    if (present == NULL || sim_chance(sim, 50)) {
        fillers[kind](sim, object);
        if (kind != KIND_WORKLOAD && sim_chance(sim, 50))
            vary_iops(sim, object);
        return object;
    }
    put_all(object, present);
    if (kind == KIND_WORKLOAD)
        put_number(object, "fs_group", sim_pick(sim, 3));
    else if (sim_chance(sim, 30))
        vary_iops(sim, object);
    else if (kind == KIND_CLASS)
        put_text(object, "reclaim", ONE_OF(sim, "delete", "recycle", "retain"));
    else if (sim_chance(sim, 50))
        put_text(object, "size", ONE_OF(sim, "2G", "3G", "4G"));
    else
        put_text(object, "at", random_target(sim));
    return object;
}

static void log_object(const Sim *sim, const char *verb, Kind kind, const json_t *object)
{
    g_autofree char *text = sim->verbose ? json_to_text(object) : NULL;

    if (text != NULL)
        sim_log(sim, "%s %s %s", verb, kind_name(kind), text);
}

/* Takes over `root`. */
static bool submit(Sim *sim, Owner owner, json_t *root)
{
    g_autoptr(Manifest) manifest = manifest_new(owner);
    g_autoptr(Problems) problems = problems_new();

    manifest_add(manifest, document_new(NULL, root), problems);
    return daemon_submit(sim, manifest, problems);
}

static bool reload(Sim *sim)
{
    json_t *root = json_object();
    const char *section = NULL;
    json_t *objects = NULL;

    json_object_foreach(sim->files, section, objects) {
        json_t *list = json_array();
        const char *name = NULL;
        json_t *object = NULL;

        json_object_foreach(objects, name, object)
            push_json(list, json_incref(object));
        put_json(root, section, list);
    }
    return submit(sim, OWNER_CONFIG, root);
}

/* Takes over `object`; NULL removes. */
static void set_in_files(Sim *sim, Kind kind, const char *name, json_t *object)
{
    json_t *section = json_object_get(sim->files, kind_info(kind)->plural);

    if (object != NULL)
        put_json(section, name, object);
    else
        (void)json_object_del(section, name); /* fails only if it was not there */
}

static void edit_files(Sim *sim, Kind kind, const char *name, bool removing)
{
    json_t *before =
        json_incref(json_object_get(json_object_get(sim->files, kind_info(kind)->plural), name));
    json_t *after = removing ? NULL : random_object(sim, kind, name, before);
    bool bound = kind == KIND_CLAIM && catalog_binding_of(sim->world->catalog, name) != NULL;

    if (before == NULL && after == NULL)
        return;
    log_object(sim, removing ? "files: remove" : "files: set", kind, removing ? before : after);
    set_in_files(sim, kind, name, after);
    if (reload(sim))
        json_decref(before);
    else
        set_in_files(sim, kind, name, before);
    REQUIRE(sim,
            !bound || catalog_claim_of(sim->world->catalog,
                                       catalog_binding_of(sim->world->catalog, name)->name),
            "rule 1: claim %s lost its volume by an edit", name);
}

static void delete (Sim *sim, Kind kind, const char *name)
{
    g_autoptr(Problems) problems = problems_new();
    g_autofree char *copy = g_strdup(name);

    /* The files would bring it back at the next reload. */
    if (json_object_get(json_object_get(sim->files, kind_info(kind)->plural), name) == NULL)
        daemon_delete(sim, kind, copy, problems);
}

static void change_object(Sim *sim)
{
    static const Kind kinds[] = {KIND_CLASS, KIND_VOLUME,   KIND_VOLUME,   KIND_CLAIM,
                                 KIND_CLAIM, KIND_WORKLOAD, KIND_WORKLOAD, KIND_WORKLOAD};
    Kind kind = sim->changes == 0 ? KIND_CLASS : kinds[sim_pick(sim, G_N_ELEMENTS(kinds))];
    bool removing = sim_chance(sim, 30);
    g_autofree char *name =
        g_strdup(removing ? admin_pick_name(sim, kind) : random_name(sim, kind));
    const Spec *present = catalog_find(sim->world->catalog, kind, name);
    bool in_files = present != NULL ? present->owner == OWNER_CONFIG : sim_chance(sim, 50);

    if (removing && (!in_files || present == NULL || present->origin != ORIGIN_DECLARED)) {
        delete (sim, kind, name);
    } else if (in_files) {
        edit_files(sim, kind, name, removing);
    } else {
        json_t *object = random_object(sim, kind, name, NULL);

        log_object(sim, "apply", kind, object);
        submit(sim, OWNER_API, json_pack("{s[o]}", kind_info(kind)->plural, object));
    }
}

static void start_operation(Sim *sim, Volume *volume, Operation operation)
{
    g_autofree char *refusal = operation_refusal(sim->world, volume, operation, NULL);

    sim_log(sim, "%s %s: %s", operation_types[operation].name, volume->name,
            refusal != NULL ? refusal : "begun");
    /* A volume beneath it may come into use just after a remount begins, so that goes ahead. */
    if (refusal != NULL && (operation != OPERATION_REMOUNT || volume->operation != OPERATION_NONE))
        return;
    if (operation == OPERATION_FORMAT)
        machine_disk(sim, volume->spec)->doomed = true;
    engine_start_operation(sim->engine, volume, operation);
}

void admin_remount(Sim *sim, Volume *volume)
{
    start_operation(sim, volume, OPERATION_REMOUNT);
}

/* The data is still on it, but it looks blank; only the journal knows better. */
static void wipe_signature(Sim *sim, const Volume *volume)
{
    Disk *disk = machine_disk(sim, volume->spec);

    if (sim->copies || !disk->provisioned || disk->open || !disk->has_data)
        return;
    sim_log(sim, "wipe %s", disk->key);
    disk->header = (Header){0};
    disk->contents = (Contents){.size = disk->contents.size, .zero_ends = true};
    disk->spoiled = true;
}

/* As `resize` and `grow` do. The file that declares the claim must stay acceptable. */
static void enlarge(Sim *sim, const Volume *volume)
{
    const Spec *claim = catalog_claim_of(sim->world->catalog, volume->name);
    g_autoptr(Change) change = engine_begin_change(sim->engine);
    g_autoptr(Problems) problems = problems_new();
    uint64_t size = promised_to_volume(sim->world->catalog, volume->spec) + GIB;

    if (claim == NULL || claim->origin == ORIGIN_ORPHANED || volume_is_provisioning(volume))
        return;
    sim_log(sim, "resize %s to %u GiB", claim->name, (unsigned)(size / GIB));
    change_resize(change, claim, size);
    if (!daemon_accept(sim, change, false, problems))
        return;
    (void)reload(sim); /* the files may be refused for other reasons */
    REQUIRE(sim, volume->size == size, "a reload has undone the growth of %s", volume->name);
}

static void command_volume(Sim *sim, Volume *volume)
{
    unsigned choice = sim_pick(sim, 10);

    if (choice < 2) {
        admin_remount(sim, volume);
    } else if (choice == 2) {
        start_operation(sim, volume, OPERATION_FORMAT);
    } else if (choice == 3) {
        engine_retry(sim->engine, volume, true);
    } else if (choice == 4) {
        engine_measure(sim->engine, volume, MEASURE_QUICK);
    } else if (choice < 7) {
        enlarge(sim, volume);
    } else {
        wipe_signature(sim, volume);
    }
}

void admin_act(Sim *sim)
{
    Volume *volume = sim_chance(sim, 20)
                         ? world_find_volume(sim->world, admin_pick_name(sim, KIND_VOLUME))
                         : NULL;

    if (volume != NULL && volume->spec != NULL && !as_volume(volume->spec)->temporary)
        command_volume(sim, volume);
    else if (sim->copies && sim->changes > 3 && sim_chance(sim, 55))
        orders_give_one(sim);
    else if (sim->copies && sim_chance(sim, 8))
        delete (sim, KIND_SNAPSHOT, admin_pick_name(sim, KIND_SNAPSHOT));
    else
        change_object(sim);
}

void admin_follow_advice(Sim *sim)
{
    orders_start_all(sim);
    FOR_EACH_VALUE(Volume, volume, sim->world->volumes) {
        const char *failure = volume->failures[BACK_OFF_UP].message;

        if (volume_is_outdated(volume))
            admin_remount(sim, volume);
        else if (failure != NULL && strstr(failure, "`berthctl format") != NULL)
            start_operation(sim, volume, OPERATION_FORMAT);
    }
    FOR_EACH_VALUE(const Mount, mount, sim->world->mounts) {
        const PathNode *node = mount_must_leave(mount) ? mount->had_at.node : mount->wanted_at.node;
        const PathUse *holder = mount->queued.data != NULL ? path_holder(node, true) : NULL;

        if (holder != NULL)
            admin_remount(sim, holder->volume);
    }
}

static void delete_all(Sim *sim, Kind kind)
{
    g_autoptr(GPtrArray) specs = catalog_sorted(sim->world->catalog, kind);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    FOR_EACH(const Spec, spec, specs)
        g_ptr_array_add(names, g_strdup(spec->name));
    FOR_EACH(const char, name, names)
        delete (sim, kind, name);
}

/* Objects of the two owners refer to each other, so this may have to be repeated. */
void admin_remove_all(Sim *sim)
{
    static const Kind kinds[] = {KIND_WORKLOAD, KIND_CLAIM, KIND_SNAPSHOT, KIND_VOLUME, KIND_CLASS};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        json_t *section = json_object_get(sim->files, kind_info(kinds[i])->plural);

        if (json_object_size(section) > 0) {
            g_autoptr(json_t) before = json_incref(section);

            sim_log(sim, "files: remove all %s", kind_info(kinds[i])->plural);
            put_json(sim->files, kind_info(kinds[i])->plural, json_object());
            if (!reload(sim))
                put_json(sim->files, kind_info(kinds[i])->plural, g_steal_pointer(&before));
        }
        /* A claim must stay while another is to be copied from it. */
        for (unsigned claim = 0; kinds[i] == KIND_CLAIM && sim->copies && claim < 3; claim++)
            edit_files(sim, KIND_CLAIM, (const char[]){'c', (char)('0' + claim), 0}, true);
        delete_all(sim, kinds[i]);
    }
}
