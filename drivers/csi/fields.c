/* SPDX-License-Identifier: MIT */
#include "fields.h"

#include <string.h>

/*
 * protobuf-c gives each map's entries a type of their own. They are all laid out like this one, and
 * a field's descriptor says where its count and its array are.
 */
typedef Csi__V1__Volume__VolumeContextEntry Entry;

static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessage *message, const char *name)
{
    return protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
}

berth_status field_set_map(Plugin *plugin, ProtobufCMessage *message, const char *name,
                           const berth_values *map)
{
    const ProtobufCFieldDescriptor *field = find_field(message, name);
    size_t count = 0;

    while (berth->key(map, (uint32_t)count) != NULL)
        count++;

    Entry *entries = plugin_allocate(plugin, count * sizeof *entries);
    Entry **array = plugin_allocate(plugin, count * sizeof(Entry *));
    if (entries == NULL || array == NULL)
        return plugin_outcome(plugin, BERTH_TRY_AGAIN);
    for (size_t i = 0; i < count; i++) {
        protobuf_c_message_init(field->descriptor, &entries[i]);
        entries[i].key = as_field(berth->key(map, (uint32_t)i));
        entries[i].value = as_field(berth->text(map, entries[i].key));
        array[i] = &entries[i];
    }
    memcpy((char *)message + field->quantifier_offset, &count, sizeof count);
    memcpy((char *)message + field->offset, &array, sizeof array);
    return BERTH_DONE;
}

berth_status field_set_param(Plugin *plugin, ProtobufCMessage *message, const char *name,
                             const char *key)
{
    return field_set_map(plugin, message, name, berth->map(plugin->volume->params, key));
}

void field_give_map(berth_call *call, const ProtobufCMessage *message, const char *name,
                    const char *key)
{
    const ProtobufCFieldDescriptor *field = find_field(message, name);
    Entry *const *array = NULL;
    size_t count = 0;

    memcpy(&count, (const char *)message + field->quantifier_offset, sizeof count);
    memcpy(&array, (const char *)message + field->offset, sizeof array);
    for (size_t i = 0; i < count; i++)
        berth->set_entry(call, key, array[i]->key, array[i]->value);
}

/*
 * Berth publishes a volume once on a node, and binds that into its workloads. So the plugin needs
 * none of the modes for several users of a node, and the oldest, which all plugins know, will do.
 */
static Csi__V1__VolumeCapability__AccessMode__Mode mode_of(const struct berth_volume *volume)
{
    if (volume->access == BERTH_MANY_NODES)
        return CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__MODE__MULTI_NODE_MULTI_WRITER;
    if (volume->access == BERTH_MANY_READERS)
        return CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__MODE__MULTI_NODE_READER_ONLY;
    return CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__MODE__SINGLE_NODE_WRITER;
}

/* A comma within quotes, as in an SELinux context, ends no option. */
static size_t option_length(const char *options)
{
    bool quoted = false;
    size_t length = 0;

    for (; options[length] != '\0' && (quoted || options[length] != ','); length++)
        quoted = quoted != (options[length] == '"');
    return length;
}

static bool describe_mount(Plugin *plugin, Csi__V1__VolumeCapability__MountVolume *mount)
{
    const char *options = plugin->volume->mount_options;

    csi__v1__volume_capability__mount_volume__init(mount);
    if (plugin->volume->fs != NULL)
        mount->fs_type = as_field(plugin->volume->fs);
    mount->mount_flags = plugin_allocate(plugin, strlen(options) * sizeof *mount->mount_flags);
    while (mount->mount_flags != NULL && *options != '\0') {
        size_t length = option_length(options);

        mount->mount_flags[mount->n_mount_flags++] =
            as_field(berth->print(plugin->call, "%.*s", (int)length, options));
        options += length + (options[length] == ',');
    }
    return mount->mount_flags != NULL;
}

berth_status field_make_capability(Plugin *plugin, Csi__V1__VolumeCapability **capability)
{
    struct Parts {
        Csi__V1__VolumeCapability whole;
        Csi__V1__VolumeCapability__AccessMode access;
        Csi__V1__VolumeCapability__BlockVolume block;
        Csi__V1__VolumeCapability__MountVolume mount;
    } *parts = plugin_allocate(plugin, sizeof *parts);

    if (parts == NULL || !describe_mount(plugin, &parts->mount))
        return plugin_outcome(plugin, BERTH_TRY_AGAIN);
    csi__v1__volume_capability__init(&parts->whole);
    csi__v1__volume_capability__access_mode__init(&parts->access);
    csi__v1__volume_capability__block_volume__init(&parts->block);
    parts->access.mode = mode_of(plugin->volume);
    parts->whole.access_mode = &parts->access;
    if ((plugin->volume->flags & BERTH_VOLUME_BLOCK) != 0) {
        parts->whole.access_type_case = CSI__V1__VOLUME_CAPABILITY__ACCESS_TYPE_BLOCK;
        parts->whole.block = &parts->block;
    } else {
        parts->whole.access_type_case = CSI__V1__VOLUME_CAPABILITY__ACCESS_TYPE_MOUNT;
        parts->whole.mount = &parts->mount;
    }
    *capability = &parts->whole;
    return BERTH_DONE;
}
