/* SPDX-License-Identifier: MIT */
/* The host's services that touch the machine. <berth/driver.h> has their contracts. */
#pragma once

#include "mount/program.h"
#include "plugin/call.h"

/* services.c */
berth_status service_secret(Call *call, const berth_values *values, const char *key,
                            const char **secret);
berth_status service_run(Call *call, const struct berth_command *command,
                         struct berth_output *output);
berth_status service_mount(Call *call, const char *source, const char *target, const char *type,
                           const char *options);
berth_status service_unmount(Call *call, const char *target, uint32_t flags);
berth_status service_is_mounted(Call *call, const char *target, uint32_t *mounted);
berth_status service_empty_tree(Call *call, int32_t folder);
berth_status service_remove_tree(Call *call, int32_t parent, const char *name);

/* secrets.c */
berth_status service_secret_map(Call *call, const berth_values *values, const char *key,
                                const berth_values **secrets);
/* Wipes and frees the maps that it gave. */
void secret_maps_clear(Call *call);

/* Makes a Program of the driver's command, unless there is a secret among its arguments. */
bool service_prepare(const Call *call, const struct berth_command *given, Program *program,
                     GError **error);

/* snapshots.c */
berth_status service_copy(Call *call, int32_t source, int32_t target, uint32_t flags);
berth_status service_estimate_copy(Call *call, int32_t source, int32_t folder,
                                   struct berth_estimate *estimate);

/* records.c */
berth_status service_open_pool(Call *call, const char *pool, int32_t *fd, const char **path);
berth_status service_read_record(Call *call, const char *key, const char **text);
berth_status service_write_record(Call *call, const char *key, const char *text);
berth_status service_lock(Call *call, const char *name);

/* A path for `key` in STATE-DIR/drivers/NAME/`kind`, which is made. For g_free; NULL on failure. */
char *driver_file(const Call *call, const char *kind, const char *key, GError **error);
