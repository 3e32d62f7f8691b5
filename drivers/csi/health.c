/* SPDX-License-Identifier: MIT */
/* What the plugin says of a volume's condition and usage. */
#include "node.h"

#include "fields.h"

#include <errno.h>
#include <sys/statfs.h>

/* Both callbacks share one short deadline, which a plugin that hangs must not use up. */
enum { ANSWER_MS = 3000 };

static berth_status ask_node(Plugin *plugin, const berth_values *facts)
{
    Csi__V1__NodeGetVolumeStatsRequest request = CSI__V1__NODE_GET_VOLUME_STATS_REQUEST__INIT;
    const char *staged = berth->text(facts, FACT_STAGED);

    request.volume_id = volume_id_of(plugin->volume);
    request.volume_path = as_field(berth->text(facts, FACT_PUBLISHED));
    request.staging_target_path = as_field(staged != NULL ? staged : "");
    return plugin_call(plugin, SERVICE_NODE, "NodeGetVolumeStats", LOOKS, &request.base);
}

static bool is_abnormal(const Plugin *plugin, Service service,
                        const Csi__V1__VolumeCondition *condition)
{
    if (condition == NULL || !condition->abnormal)
        return false;
    berth->health(plugin->call, BERTH_DEGRADED, "the CSI plugin at %s finds it abnormal: %s",
                  plugin_socket(plugin->volume, service), condition->message);
    return true;
}

/* The mount works without the plugin, so the volume is only degraded. */
static berth_status report_silence(const Plugin *plugin, Service service)
{
    const GrpcStatus *said = &plugin->last.status;
    const char *socket = plugin_socket(plugin->volume, service);

    if (plugin->last.progress == GRPC_ANSWERED)
        berth->health(plugin->call, BERTH_DEGRADED,
                      "the CSI plugin at %s cannot tell how it is: %s: %s", socket,
                      grpc_code_name(said->code), said->message);
    else
        berth->health(plugin->call, BERTH_DEGRADED,
                      "the CSI plugin at %s does not answer; what is mounted stays, but nothing "
                      "can change until it is back (%s)",
                      socket, said->message);
    return BERTH_DONE;
}

static berth_status check_controller(Plugin *plugin)
{
    Csi__V1__ControllerGetVolumeRequest request = CSI__V1__CONTROLLER_GET_VOLUME_REQUEST__INIT;

    if (plugin_learn(plugin, SERVICE_CONTROLLER) != BERTH_DONE)
        return report_silence(plugin, SERVICE_CONTROLLER);
    if (!CONTROLLER_CAN(plugin, GET_VOLUME))
        return BERTH_DONE;
    request.volume_id = volume_id_of(plugin->volume);
    if (plugin_call(plugin, SERVICE_CONTROLLER, "ControllerGetVolume", LOOKS, &request.base) ==
        BERTH_DONE) {
        const Csi__V1__ControllerGetVolumeResponse *found = RESPONSE(plugin, ControllerGetVolume);

        if (found->status != NULL)
            (void)is_abnormal(plugin, SERVICE_CONTROLLER, found->status->volume_condition);
        return BERTH_DONE;
    }
    if (!plugin_said(plugin, GRPC_NOT_FOUND))
        return report_silence(plugin, SERVICE_CONTROLLER);
    berth->health(plugin->call, BERTH_MISSING, "the CSI plugin at %s no longer has volume \"%s\"",
                  plugin_socket(plugin->volume, SERVICE_CONTROLLER), request.volume_id);
    return BERTH_DONE;
}

/* A FUSE mount dies with the plugin's container. */
static bool is_dead(const struct berth_request *request)
{
    struct statfs filesystem;

    return (request->volume->flags & BERTH_VOLUME_BLOCK) == 0 &&
           statfs(request->target, &filesystem) < 0 && (errno == ENOTCONN || errno == ESTALE);
}

berth_status check_health(berth_call *call, const struct berth_request *request)
{
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);

    plugin.limit_ms = ANSWER_MS;
    /* This comes first, as a mount is called stale only once the plugin is there to replace it. */
    if (plugin_learn(&plugin, SERVICE_NODE) != BERTH_DONE)
        return report_silence(&plugin, SERVICE_NODE);
    if (is_dead(request)) {
        berth->health(call, BERTH_STALE, "the mount has lost its server");
        return BERTH_DONE;
    }
    if (NODE_CAN(&plugin, VOLUME_CONDITION) && NODE_CAN(&plugin, GET_VOLUME_STATS)) {
        if (ask_node(&plugin, request->facts) != BERTH_DONE) {
            /* The controller may know why, such as that the volume is gone. */
            (void)report_silence(&plugin, SERVICE_NODE);
            return plugin.last.progress == GRPC_ANSWERED ? check_controller(&plugin) : BERTH_DONE;
        }
        if (is_abnormal(&plugin, SERVICE_NODE,
                        RESPONSE(&plugin, NodeGetVolumeStats)->volume_condition))
            return BERTH_DONE;
    }
    return check_controller(&plugin);
}

static uint64_t at_most(int64_t figure, uint64_t total)
{
    return as_bytes(figure) < total ? as_bytes(figure) : total;
}

berth_status usage(berth_call *call, const struct berth_request *request,
                   struct berth_usage *figures)
{
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);

    plugin.limit_ms = ANSWER_MS;
    if (plugin_learn(&plugin, SERVICE_NODE) != BERTH_DONE || !NODE_CAN(&plugin, GET_VOLUME_STATS) ||
        ask_node(&plugin, request->facts) != BERTH_DONE)
        return plugin_lacks(&plugin, "gives no usage");

    const Csi__V1__NodeGetVolumeStatsResponse *stats = RESPONSE(&plugin, NodeGetVolumeStats);
    for (size_t i = 0; i < stats->n_usage; i++) {
        const Csi__V1__VolumeUsage *given = stats->usage[i];
        uint64_t total = as_bytes(given->total);

        if (given->unit == CSI__V1__VOLUME_USAGE__UNIT__BYTES) {
            figures->capacity = total;
            figures->used = at_most(given->used, total);
            figures->available = at_most(given->available, total);
        } else if (given->unit == CSI__V1__VOLUME_USAGE__UNIT__INODES) {
            figures->inodes = total;
            figures->inodes_used = at_most(given->used, total);
        }
    }
    /* `used` and `available` are optional, and a device has neither. */
    return figures->used + figures->available != 0 ? BERTH_DONE
                                                   : plugin_lacks(&plugin, "gives no usage");
}
