/* SPDX-License-Identifier: MIT */
#include "pools.h"

#include "mapper.h"
#include "tool.h"

#include <stdlib.h>
#include <string.h>

enum { METADATA_BLOCK = 4096, ZEROING_ATTRIBUTE = 7 };

typedef struct ThinPool {
    const char *path;   /* "VG/POOL" */
    const char *status; /* the kernel's line; NULL if the pool is inactive */
    uint64_t bytes;
    uint64_t metadata_used, metadata_blocks, chunks_used, chunks;
} ThinPool;

/* Reads " USED/TOTAL", and moves past it. */
static void read_fraction(const char **text, uint64_t *used, uint64_t *total)
{
    char *end = NULL;

    *used = strtoull(*text, &end, 10);
    *total = *end == '/' ? strtoull(end + 1, &end, 10) : 0;
    *text = end;
}

static berth_status examine(berth_call *call, const char *vg, const char *name, ThinPool *pool)
{
    Mapping mapping = {0};
    berth_status status = mapper_find(call, vg, name, "tpool", &mapping);

    if (strstr(mapping.status, " out_of_data_space ") != NULL) {
        mapper_commit_pool(call, vg, name);
        status = mapper_find(call, vg, name, "tpool", &mapping);
    }
    /* A pool that has no volumes yet has no such layer. */
    if (status == BERTH_DONE && mapping.path == NULL)
        status = mapper_find(call, vg, name, NULL, &mapping);
    *pool = (ThinPool){.path = lv_path(call, vg, name)};
    if (status != BERTH_DONE || strcmp(mapping.target, "thin-pool") != 0)
        return status;

    /* The line is "Fail", or the transaction's id, the metadata, the data, and then words. */
    const char *rest = mapping.status + strcspn(mapping.status, " ");

    pool->status = mapping.status;
    pool->bytes = mapper_bytes(call, &mapping);
    read_fraction(&rest, &pool->metadata_used, &pool->metadata_blocks);
    read_fraction(&rest, &pool->chunks_used, &pool->chunks);
    return BERTH_DONE;
}

/* Why the pool cannot take writes; NULL if it can, or is inactive. */
static const char *trouble_of(berth_call *call, const ThinPool *pool)
{
    if (pool->status == NULL)
        return NULL;
    if (pool->chunks == 0 || strstr(pool->status, " needs_check") != NULL)
        return berth->print(call,
                            "the thin pool %s has failed; dmesg says why, and lvmthin(7) how to "
                            "repair it",
                            pool->path);
    if (pool->metadata_used >= pool->metadata_blocks || strstr(pool->status, " ro ") != NULL)
        return berth->print(call,
                            "the metadata of the thin pool %s is full or read-only, so writes "
                            "fail; run `lvextend --poolmetadatasize +SIZE %s`",
                            pool->path, pool->path);
    if (pool->chunks_used >= pool->chunks || strstr(pool->status, " out_of_data_space ") != NULL)
        return berth->print(call,
                            "the thin pool %s is full, so writes wait and then fail; run `lvextend "
                            "--size +SIZE %s`, or delete snapshots",
                            pool->path, pool->path);
    return NULL;
}

berth_status thin_pool_check_zeroing(berth_call *call, const Group *group, const char *name)
{
    Lv pool = group_find(call, group, name);

    if (pool.name == NULL || strcmp(pool.layout, "thin,pool") != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%s %s; `lvcreate --thinpool %s --size SIZE %s` makes a thin pool",
                           pool.path, pool.name == NULL ? "does not exist" : "is not a thin pool",
                           pool.name == NULL ? name : "NAME", group->name);
    if (strlen(pool.attributes) <= ZEROING_ATTRIBUTE || pool.attributes[ZEROING_ATTRIBUTE] != 'z')
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "the thin pool %s does not zero new chunks, so a volume could read the "
                           "data of deleted ones; run `lvchange --zero y %s`",
                           pool.path, pool.path);
    return BERTH_DONE;
}

berth_status thin_pool_check_room(berth_call *call, const char *vg, const char *name)
{
    ThinPool pool = {0};
    berth_status status = examine(call, vg, name, &pool);
    const char *trouble = trouble_of(call, &pool);

    return trouble != NULL ? berth->fail(call, BERTH_FAILED | BERTH_NO_SPACE, "%s", trouble)
                           : status;
}

berth_status check_health(berth_call *call, const struct berth_request *request)
{
    const char *vg = vg_of(request->volume);
    const char *lv = lv_of(request->volume);
    const char *opened = berth->text(request->facts, BERTH_KEY_IDENTITY);
    Mapping mapping = {0};
    ThinPool pool = {0};
    berth_status status = mapper_find(call, vg, lv, NULL, &mapping);

    if (status != BERTH_DONE)
        return status;
    if (mapping.path == NULL || (opened != NULL && strcmp(opened, mapping.uuid) != 0)) {
        berth->health(call, BERTH_MISSING,
                      "the logical volume %s/%s was renamed, removed or deactivated; put it back, "
                      "and run `berthctl remount %s`",
                      vg, lv, request->volume->name);
        return BERTH_DONE;
    }
    if (strcmp(mapping.target, "thin") != 0)
        return BERTH_DONE;

    const char *name = mapper_pool_of(call, vg, &mapping);

    if (name == NULL)
        return berth->fail(call, BERTH_TRY_AGAIN, "cannot find the thin pool of %s/%s", vg, lv);
    status = examine(call, vg, name, &pool);

    const char *trouble = trouble_of(call, &pool);

    if (trouble != NULL)
        berth->health(call, BERTH_DEGRADED, "%s", trouble);
    return status;
}

static berth_status measure_group(berth_call *call, const char *vg, struct berth_pool *pool)
{
    const char *row = NULL;
    berth_status status = lvm_report(call, "vgs", vg, vg, "vg_size,vg_free", &row);

    berth->set_text(call, BERTH_KEY_POOL, vg);
    if (status != BERTH_DONE)
        return status;
    pool->capacity = strtoull(report_field(call, &row), NULL, 10);
    pool->available = strtoull(report_field(call, &row), NULL, 10);
    pool->used = pool->capacity - pool->available;
    return BERTH_DONE;
}

static berth_status measure_thin_pool(berth_call *call, const char *vg, const char *name,
                                      struct berth_pool *pool)
{
    ThinPool thin = {0};
    berth_status status = examine(call, vg, name, &thin);

    berth->set_text(call, BERTH_KEY_POOL, thin.path);
    pool->flags = BERTH_POOL_THIN;
    if (status != BERTH_DONE)
        return status;
    /* Only the kernel can count a pool's blocks. */
    if (thin.status == NULL)
        return berth->fail(call, BERTH_TRY_AGAIN,
                           "the thin pool %s is not active, or does not exist; `lvs %s` says which",
                           thin.path, vg);
    if (thin.chunks == 0)
        return berth->fail(call, BERTH_FAILED, "%s", trouble_of(call, &thin));
    pool->capacity = thin.bytes;
    pool->available = thin.bytes / thin.chunks * (thin.chunks - thin.chunks_used);
    pool->used = pool->capacity - pool->available;
    pool->metadata_capacity = thin.metadata_blocks * METADATA_BLOCK;
    pool->metadata_used = thin.metadata_used * METADATA_BLOCK;
    return BERTH_DONE;
}

/* Gives the name of the volume's thin pool; NULL for a thick volume. */
static berth_status find_pool(berth_call *call, const struct berth_volume *volume,
                              const char **name)
{
    Mapping mapping = {0};
    Lv lv = {0};
    berth_status status = mapper_find(call, vg_of(volume), lv_of(volume), NULL, &mapping);

    if (status == BERTH_DONE && mapping.path == NULL)
        status = group_find_own(call, volume, &(Group){0}, &lv);
    *name = mapping.path != NULL ? mapper_pool_of(call, vg_of(volume), &mapping) : lv.pool;
    return status;
}

berth_status pool_usage(berth_call *call, const struct berth_request *request,
                        struct berth_pool *pool)
{
    const struct berth_volume *volume = request->volume;
    const char *name = berth->text(volume->params, "thin_pool");
    berth_status status =
        (volume->flags & BERTH_VOLUME_CLASS) != 0 ? BERTH_DONE : find_pool(call, volume, &name);

    if (status != BERTH_DONE)
        return status;
    return name != NULL ? measure_thin_pool(call, vg_of(volume), name, pool)
                        : measure_group(call, vg_of(volume), pool);
}
