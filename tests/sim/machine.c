/* SPDX-License-Identifier: MIT */
/* The model kernel. Where a real one would do harm or refuse, this one stops the run. */
#include "sim.h"

#include "base/units.h"

#include <string.h>

static void disk_free(gpointer data)
{
    Disk *disk = data;

    g_free(disk->key);
    g_free(disk);
}

static void mount_free(gpointer data)
{
    KernelMount *mount = data;

    g_free(mount->target);
    g_free(mount->mount);
    g_free(mount->sub_path);
    g_free(mount);
}

void machine_start(Sim *sim)
{
    sim->disks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, disk_free);
    sim->snapshots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    sim->mounts = g_ptr_array_new_with_free_func(mount_free);
    sim->folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static char *key_of(const Spec *volume)
{
    if (volume->storage != NULL)
        return g_strdup(volume->storage);
    /* A throw-away clone has no params, and lies beside its snapshot. */
    const char *pool = volume->params != NULL ? param_text(volume, "pool") : volume->sources[0];
    return g_strconcat(volume->type, ":", pool, "/", volume->name, NULL);
}

/* A declared volume's storage is there from the start, and blank. */
Disk *machine_disk(Sim *sim, const Spec *volume)
{
    g_autofree char *key = key_of(volume);
    Disk *disk = g_hash_table_lookup(sim->disks, key);

    if (disk != NULL)
        return disk;
    disk = g_new0(Disk, 1);
    disk->key = g_steal_pointer(&key);
    disk->path = strchr(disk->key, ':') + 1;
    disk->number = ++sim->last_number;
    disk->local = volume->sources != NULL;
    disk->provisioned = spec_is_provisioned(volume);
    disk->exists = !disk->provisioned;
    disk->contents = (Contents){.size = GIB, .zero_ends = true};
    g_hash_table_insert(sim->disks, disk->key, disk);
    return disk;
}

KernelMount *machine_mount_at(const Sim *sim, const char *target)
{
    FOR_EACH(KernelMount, mount, sim->mounts) {
        if (strcmp(mount->target, target) == 0)
            return mount;
    }
    return NULL;
}

const KernelMount *machine_mount_of(const Sim *sim, const Disk *disk, bool staged_too)
{
    FOR_EACH(const KernelMount, mount, sim->mounts) {
        if (mount->disk == disk && (staged_too || mount->mount != NULL))
            return mount;
    }
    return NULL;
}

static void require_nothing_beneath(const Sim *sim, const char *target, const KernelMount *except)
{
    FOR_EACH(const KernelMount, mount, sim->mounts)
        REQUIRE(sim, mount == except || !path_within(mount->target, target),
                "rule 5: %s changes while %s is mounted", target, mount->target);
    FOR_EACH_VALUE(const Disk, disk, sim->disks) {
        if (disk->local && path_within(disk->path, target))
            REQUIRE(sim, !disk->open && machine_mount_of(sim, disk, true) == NULL,
                    "rule 7: %s changes while %s is in use", target, disk->key);
    }
}

KernelMount *machine_mount(Sim *sim, const char *target, Disk *disk)
{
    require_nothing_beneath(sim, target, NULL);

    KernelMount *mount = g_new(KernelMount, 1);
    *mount = (KernelMount){.target = g_strdup(target), .disk = disk, .number = ++sim->last_number};
    g_ptr_array_add(sim->mounts, mount);
    return mount;
}

void machine_unmount(Sim *sim, KernelMount *mount)
{
    require_nothing_beneath(sim, mount->target, mount);
    g_ptr_array_remove(sim->mounts, mount);
}

/* A folder beneath a mount is on that mount's disk, and goes out of sight with it. */
static char *folder_key(const Sim *sim, const char *path)
{
    const KernelMount *above = NULL;

    FOR_EACH(const KernelMount, mount, sim->mounts) {
        if (path_within(path, mount->target) && strcmp(path, mount->target) != 0 &&
            (above == NULL || path_within(mount->target, above->target)))
            above = mount;
    }
    if (above == NULL)
        return g_strdup(path);
    return g_strconcat(above->disk->key, "|", path + strlen(above->target), NULL);
}

static bool folder_exists(const Sim *sim, const char *path)
{
    if (path[0] == '\0' || strcmp(path, "/srv") == 0 || strcmp(path, RUN_DIR "/workloads") == 0 ||
        machine_mount_at(sim, path) != NULL)
        return true;

    g_autofree char *key = folder_key(sim, path);
    return g_hash_table_contains(sim->folders, key);
}

unsigned machine_make_folders(Sim *sim, const char *target, unsigned allowed)
{
    g_autofree char *path = g_strdup(target);
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);

    for (; !folder_exists(sim, path); *strrchr(path, '/') = '\0')
        g_ptr_array_add(missing, folder_key(sim, path));
    if (missing->len > allowed)
        return missing->len;
    FOR_EACH(const char, key, missing)
        g_hash_table_add(sim->folders, g_strdup(key));
    return 0;
}

static bool folder_is_empty(const Sim *sim, const char *key)
{
    FOR_EACH_VALUE(const char, other, sim->folders) {
        if (path_within(other, key) && strcmp(other, key) != 0)
            return false;
    }
    return true;
}

void machine_remove_folders(Sim *sim, const char *target, unsigned made)
{
    g_autofree char *path = g_strdup(target);

    for (; made > 0; made--, *strrchr(path, '/') = '\0') {
        g_autofree char *key = folder_key(sim, path);

        REQUIRE(sim, strcmp(path, "/srv") != 0, "rule 3: /srv is not Berth's to remove");
        if (machine_mount_at(sim, path) != NULL || !folder_is_empty(sim, key))
            return;
        g_hash_table_remove(sim->folders, key);
    }
}

void machine_drift(Sim *sim, const char *target)
{
    g_autofree char *top = g_strdup(target);

    sim_log(sim, "umount -R %s", top);
    for (guint i = sim->mounts->len; i > 0; i--) {
        if (path_within(((const KernelMount *)sim->mounts->pdata[i - 1])->target, top))
            g_ptr_array_remove_index(sim->mounts, i - 1);
    }
    sim->drifted = true;
    FOR_EACH_VALUE(Volume, volume, sim->world->volumes)
        volume_suspect(sim->world, volume);
    engine_wake(sim->engine);
}

static gboolean is_in_run_dir(gpointer key, G_GNUC_UNUSED gpointer value,
                              G_GNUC_UNUSED gpointer data)
{
    return path_within(key, RUN_DIR);
}

/* Attachments are the storage's own record, and outlast the node's boot. */
void machine_reboot(Sim *sim)
{
    sim->boot++;
    g_ptr_array_set_size(sim->mounts, 0);
    g_hash_table_foreach_remove(sim->folders, is_in_run_dir, NULL);
    FOR_EACH_VALUE(Disk, disk, sim->disks)
        disk->open = disk->unlocked = false;
}
