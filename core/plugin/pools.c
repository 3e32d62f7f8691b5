/* SPDX-License-Identifier: MIT */
/* Asks a driver about a pool, and checks its answer. */
#include "plugin/results.h"

berth_status pool_usage(Call *call, const struct berth_request *request)
{
    const struct berth_driver *table = &call->driver->table;

    if (table->pool_usage == NULL)
        return call_refuse(call, BERTH_FAILED | BERTH_UNSUPPORTED, "the %s driver reports no pools",
                           table->name);
    call->pool = (struct berth_pool){.size = sizeof call->pool};
    return table->pool_usage(call, request, &call->pool);
}

bool results_check_pool(const Call *call, GError **error)
{
    const struct berth_pool *pool = &call->pool;
    const char *name = get_text(call->results, BERTH_KEY_POOL);

    if (!results_check_reserved(call, error))
        return false;
    if (name == NULL || name[0] == '\0')
        return error_set(error, REASON_INVALID, "pool_usage gives no " BERTH_KEY_POOL);
    if (pool->used > pool->capacity || pool->available > pool->capacity)
        return error_set(error, REASON_INVALID,
                         "pool_usage gives more as used or available than the pool's capacity");
    return pool->metadata_used <= pool->metadata_capacity ||
           error_set(error, REASON_INVALID,
                     "pool_usage gives more metadata as used than there is room for");
}
