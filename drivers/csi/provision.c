/* SPDX-License-Identifier: MIT */
/*
 * Makes and deletes volumes. CreateVolume answers alike for a volume that is new and for one that
 * was there, but Berth must know which: it never writes to storage that it adopts. So the plugin's
 * volumes are listed first; or, if it lists none, a record says what this node has made.
 */
#include "storage.h"

#include "fields.h"

#include <string.h>

enum { PAGE_SIZE_WANTED = 500 };

/* The ids of the volumes that were there before. */
typedef struct Known {
    const char *id;
    const struct Known *next;
} Known;

typedef struct Inventory {
    const Known *first;
    bool complete; /* the plugin has listed all of them */
} Inventory;

static const char *record_key(const Plugin *plugin)
{
    return berth->print(plugin->call, "volume-%s", plugin->volume->name);
}

static berth_status add_known(Plugin *plugin, Inventory *inventory, const char *id)
{
    Known *known = plugin_allocate(plugin, sizeof *known);

    if (known == NULL)
        return BERTH_TRY_AGAIN;
    *known = (Known){berth->print(plugin->call, "%s", id), inventory->first};
    inventory->first = known;
    return BERTH_DONE;
}

static bool is_known(const Inventory *inventory, const char *id)
{
    for (const Known *known = inventory->first; known != NULL; known = known->next) {
        if (strcmp(known->id, id) == 0)
            return true;
    }
    return false;
}

static berth_status list_volumes(Plugin *plugin, Inventory *inventory)
{
    Csi__V1__ListVolumesRequest request = CSI__V1__LIST_VOLUMES_REQUEST__INIT;

    request.max_entries = PAGE_SIZE_WANTED;
    do {
        berth_status status =
            plugin_call(plugin, SERVICE_CONTROLLER, "ListVolumes", LOOKS, &request.base);

        if (status != BERTH_DONE)
            return status;

        const Csi__V1__ListVolumesResponse *page = RESPONSE(plugin, ListVolumes);
        for (size_t i = 0; status == BERTH_DONE && i < page->n_entries; i++) {
            if (page->entries[i]->volume != NULL)
                status = add_known(plugin, inventory, page->entries[i]->volume->volume_id);
        }
        if (status != BERTH_DONE)
            return status;
        if (page->next_token[0] != '\0' && strcmp(page->next_token, request.starting_token) == 0)
            return BERTH_FAILED; /* its pages would never end */
        request.starting_token = as_field(berth->print(plugin->call, "%s", page->next_token));
    } while (request.starting_token[0] != '\0');
    inventory->complete = true;
    return BERTH_DONE;
}

static berth_status take_inventory(Plugin *plugin, Inventory *inventory)
{
    berth_status status =
        CONTROLLER_CAN(plugin, LIST_VOLUMES) ? list_volumes(plugin, inventory) : BERTH_FAILED;
    const char *made = NULL;

    /* ListVolumes carries no secrets, so a plugin may well refuse it for good. */
    if (BERTH_OUTCOME(status) != BERTH_FAILED)
        return status;
    status = berth->read_record(plugin->call, record_key(plugin), &made);
    return status == BERTH_DONE && made != NULL ? add_known(plugin, inventory, made) : status;
}

/* Asks for a volume that this node can reach. `requirement` is left empty if any will do. */
static berth_status require_topology(Plugin *plugin, Csi__V1__TopologyRequirement *requirement)
{
    const Csi__V1__NodeGetInfoResponse *node = NULL;

    if (!PLUGIN_HAS(plugin, VOLUME_ACCESSIBILITY_CONSTRAINTS))
        return BERTH_DONE;

    berth_status status = plugin_node(plugin, &node);
    if (status == BERTH_DONE && node->accessible_topology != NULL) {
        requirement->n_requisite = requirement->n_preferred = 1;
        requirement->requisite = requirement->preferred =
            (Csi__V1__Topology **)&node->accessible_topology;
    }
    return status;
}

static berth_status describe_volume(Plugin *plugin, Csi__V1__CreateVolumeRequest *request)
{
    const berth_values *changing = berth->map(plugin->volume->params, "mutable_parameters");

    if (berth->key(changing, 0) != NULL && !CONTROLLER_CAN(plugin, MODIFY_VOLUME))
        return BERTH_OUTCOME(plugin_lacks(plugin, "takes no mutable_parameters; use parameters")) |
               BERTH_INVALID;

    berth_status status = field_make_capability(plugin, request->volume_capabilities);
    if (status == BERTH_DONE)
        status = field_set_param(plugin, &request->base, "parameters", "parameters");
    if (status == BERTH_DONE)
        status = field_set_map(plugin, &request->base, "mutable_parameters", changing);
    if (status == BERTH_DONE)
        status = require_topology(plugin, request->accessibility_requirements);
    if (request->accessibility_requirements->n_requisite == 0)
        request->accessibility_requirements = NULL;
    return status;
}

berth_status storage_create(Plugin *plugin, const Order *order, const Csi__V1__Volume **volume)
{
    Csi__V1__CreateVolumeRequest request = CSI__V1__CREATE_VOLUME_REQUEST__INIT;
    Csi__V1__CapacityRange range = CSI__V1__CAPACITY_RANGE__INIT;
    Csi__V1__TopologyRequirement topology = CSI__V1__TOPOLOGY_REQUIREMENT__INIT;
    Csi__V1__VolumeContentSource source = CSI__V1__VOLUME_CONTENT_SOURCE__INIT;
    Csi__V1__VolumeContentSource__SnapshotSource snapshot =
        CSI__V1__VOLUME_CONTENT_SOURCE__SNAPSHOT_SOURCE__INIT;
    Csi__V1__VolumeContentSource__VolumeSource original =
        CSI__V1__VOLUME_CONTENT_SOURCE__VOLUME_SOURCE__INIT;
    Csi__V1__VolumeCapability *capability = NULL;

    request.name = as_field(order->name);
    range.required_bytes = (int64_t)order->bytes;
    request.capacity_range = order->bytes != 0 ? &range : NULL;
    request.n_volume_capabilities = 1;
    request.volume_capabilities = &capability;
    request.accessibility_requirements = &topology;
    if (order->from_snapshot != NULL) {
        snapshot.snapshot_id = as_field(order->from_snapshot);
        source.type_case = CSI__V1__VOLUME_CONTENT_SOURCE__TYPE_SNAPSHOT;
        source.snapshot = &snapshot;
    } else if (order->from_volume != NULL) {
        original.volume_id = as_field(order->from_volume);
        source.type_case = CSI__V1__VOLUME_CONTENT_SOURCE__TYPE_VOLUME;
        source.volume = &original;
    }
    if (source.type_case != CSI__V1__VOLUME_CONTENT_SOURCE__TYPE__NOT_SET)
        request.volume_content_source = &source;

    berth_status status = describe_volume(plugin, &request);
    if (status == BERTH_DONE)
        status = plugin_call(plugin, SERVICE_CONTROLLER, "CreateVolume", CHANGES, &request.base);
    if (status != BERTH_DONE)
        return status;
    *volume = RESPONSE(plugin, CreateVolume)->volume;
    if (*volume != NULL && (*volume)->volume_id[0] != '\0')
        return BERTH_DONE;
    plugin_lacks(plugin, "answered CreateVolume without a volume's id");
    return BERTH_UNCERTAIN;
}

bool storage_is_copy(const Csi__V1__Volume *volume, const Order *order)
{
    const Csi__V1__VolumeContentSource *source = volume->content_source;

    if (source == NULL)
        return false;
    if (order->from_snapshot != NULL)
        return source->type_case == CSI__V1__VOLUME_CONTENT_SOURCE__TYPE_SNAPSHOT &&
               strcmp(source->snapshot->snapshot_id, order->from_snapshot) == 0;
    return source->type_case == CSI__V1__VOLUME_CONTENT_SOURCE__TYPE_VOLUME &&
           strcmp(source->volume->volume_id, order->from_volume) == 0;
}

berth_status storage_delete(Plugin *plugin, const char *id)
{
    Csi__V1__DeleteVolumeRequest request = CSI__V1__DELETE_VOLUME_REQUEST__INIT;

    request.volume_id = as_field(id);

    berth_status status =
        plugin_call(plugin, SERVICE_CONTROLLER, "DeleteVolume", CHANGES, &request.base);
    return plugin_said(plugin, GRPC_NOT_FOUND) ? BERTH_DONE : status;
}

/* A plugin that ignores the source gives an empty volume, which must not pass for a copy. */
static berth_status refuse_false_copy(Plugin *plugin, const Inventory *inventory, const char *id)
{
    const char *lack = berth->print(
        plugin->call, "gave the volume \"%s\", but does not say that it is a copy; %s", id,
        inventory->complete ? "it was deleted again" : "look at it, and delete it if it is empty");
    berth_status status = inventory->complete
                              ? storage_delete(plugin, berth->print(plugin->call, "%s", id))
                              : BERTH_DONE;

    return status == BERTH_DONE ? BERTH_OUTCOME(plugin_lacks(plugin, lack)) : status;
}

static void give_params(const Plugin *plugin, const Csi__V1__Volume *volume)
{
    static const char *const texts[] = {"socket", "controller_socket", "secrets_file"};
    static const char *const maps[] = {"parameters", "mutable_parameters", "snapshot_parameters"};
    const berth_values *params = plugin->volume->params;
    berth_call *call = plugin->call;

    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        berth->set_text(call, texts[i], berth->text(params, texts[i]));
    for (size_t i = 0; i < sizeof maps / sizeof *maps; i++) {
        const berth_values *map = berth->map(params, maps[i]);
        const char *key = NULL;

        for (uint32_t index = 0; (key = berth->key(map, index)) != NULL; index++)
            berth->set_entry(call, maps[i], key, berth->text(map, key));
    }
    berth->set_text(call, "volume_id", volume->volume_id);
    field_give_map(call, &volume->base, "volume_context", "context");
}

berth_status storage_provide(Plugin *plugin, const Order *order)
{
    bool copies = order->from_snapshot != NULL || order->from_volume != NULL;
    const Csi__V1__Volume *volume = NULL;
    Inventory inventory = {0};
    berth_status status = take_inventory(plugin, &inventory);

    if (status != BERTH_DONE)
        return status;
    status = storage_create(plugin, order, &volume);

    /* A volume of that name is smaller, or has other contents. Asking for less gives its id. */
    bool differs = plugin_said(plugin, GRPC_ALREADY_EXISTS);
    if (differs)
        status = storage_create(plugin, &(const Order){order->name, 1, NULL, NULL}, &volume);
    if (status != BERTH_DONE)
        return status;

    bool existed = differs || is_known(&inventory, volume->volume_id);
    if (copies && storage_is_copy(volume, order))
        existed = false;
    else if (copies && !existed)
        return refuse_false_copy(plugin, &inventory, volume->volume_id);

    uint64_t bytes = as_bytes(volume->capacity_bytes);
    give_params(plugin, volume);
    berth->set_number(plugin->call, BERTH_KEY_BYTES, bytes != 0 ? bytes : order->bytes);
    berth->set_number(plugin->call, BERTH_KEY_EXISTED, existed);
    return inventory.complete
               ? BERTH_DONE
               : berth->write_record(plugin->call, record_key(plugin), volume->volume_id);
}

berth_status provision(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    AUTO_PLUGIN plugin = plugin_open(call, volume);
    berth_status status = plugin_learn(&plugin, SERVICE_CONTROLLER);

    if (status != BERTH_DONE)
        return status;
    if (!CONTROLLER_CAN(&plugin, CREATE_DELETE_VOLUME))
        return plugin_lacks(&plugin, "makes no volumes; declare each with its volume_id, or give "
                                     "the class the controller_socket of one that does");
    return storage_provide(&plugin, &(const Order){volume->name, volume->bytes, NULL, NULL});
}

berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;

    if ((volume->flags & BERTH_VOLUME_PROVISIONED) == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "\"%s\" was not provisioned, so it is never deleted",
                           volume_id_of(volume));

    AUTO_PLUGIN plugin = plugin_open(call, volume);
    berth_status status = storage_delete(&plugin, volume_id_of(volume));
    return status == BERTH_DONE ? berth->write_record(call, record_key(&plugin), NULL) : status;
}
