/* SPDX-License-Identifier: MIT */
/* The metrics of the pools that have volumes. */
#include "api/pools.h"

#include "base/each.h"

#define POOL_LABELS(subject) LABELS("pool", (subject)->name, "driver", (subject)->driver)

typedef struct FigureFamily {
    const char *name;
    size_t offset; /* in a struct berth_pool */
    bool of_metadata;
    const char *help;
} FigureFamily;

static const FigureFamily figure_families[] = {
    {"berth_pool_capacity_bytes", offsetof(struct berth_pool, capacity), false,
     "The size of the pool."},
    {"berth_pool_used_bytes", offsetof(struct berth_pool, used), false,
     "The space that is taken, by volumes, snapshots and all else."},
    {"berth_pool_available_bytes", offsetof(struct berth_pool, available), false,
     "The space that is left."},
    {"berth_pool_metadata_capacity_bytes", offsetof(struct berth_pool, metadata_capacity), true,
     "The room for the pool's metadata, where that is limited."},
    {"berth_pool_metadata_used_bytes", offsetof(struct berth_pool, metadata_used), true,
     "How much of that room is taken."},
};

static void write_figures(Page *page, const GPtrArray *pools, const FigureFamily *family)
{
    page_begin(page, family->name, "gauge", family->help);
    FOR_EACH(const StoragePool, pool, pools) {
        const struct berth_pool *figures = pool_figures(pool);

        if (figures != NULL && (!family->of_metadata || figures->metadata_capacity != 0))
            page_add(page, POOL_LABELS(pool),
                     G_STRUCT_MEMBER(const uint64_t, figures, family->offset));
    }
}

void pools_write_metrics(const Server *server, Page *page)
{
    g_autoptr(GPtrArray) all = pools_list(server);
    g_autoptr(GPtrArray) pools = g_ptr_array_new();

    FOR_EACH(StoragePool, pool, all) {
        if (pool->volumes > 0)
            g_ptr_array_add(pools, pool);
    }
    page_begin(page, "berth_pool_up", "gauge", "0 if the pool's space could not be read.");
    FOR_EACH(const StoragePool, pool, pools) {
        /* A pool may be switched off for as long as none of its volumes is in use. */
        if (pool->in_use || pool_figures(pool) != NULL)
            page_add(page, POOL_LABELS(pool), pool_figures(pool) != NULL);
    }

    page_begin(page, "berth_pool_promised_bytes", "gauge", "The sum of its volumes' sizes.");
    FOR_EACH(const StoragePool, pool, pools)
        page_add(page, POOL_LABELS(pool), pool->promised);

    page_begin(page, "berth_pool_nearly_full", "gauge",
               "1 if the pool has thin volumes, and its data or metadata is over 90% full.");
    FOR_EACH(const StoragePool, pool, pools) {
        const struct berth_pool *figures = pool_figures(pool);

        if (figures != NULL)
            page_add(page, POOL_LABELS(pool),
                     pool->has_thin &&
                         (pool_data_is_low(figures) || pool_metadata_is_low(figures)));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(figure_families); i++)
        write_figures(page, pools, &figure_families[i]);
}
