/* SPDX-License-Identifier: MIT */
/*
 * csi-call SOCKET create|delete NAME           a volume of 1 GiB, of the default class
 * csi-call SOCKET publish|unpublish NAME PATH
 *
 * Makes one call on a new connection, as kubelet does.
 */
#include "grpc/client.h"
#include "grpc/csi.pb-c.h"

#include <err.h>
#include <string.h>

static void call(const char *socket, const ProtobufCServiceDescriptor *service, const char *method,
                 const ProtobufCMessage *request)
{
    const GrpcTarget target = {.socket = socket, .timeout_ms = 60000};
    GrpcResult result;

    if (!grpc_invoke(&target, service, method, request, &result))
        errx(1, "%s: %s", method, result.status.message);
    grpc_result_clear(&result);
}

static void create(char *const *arguments, Csi__V1__VolumeCapability *capability)
{
    Csi__V1__CreateVolumeRequest request = CSI__V1__CREATE_VOLUME_REQUEST__INIT;
    Csi__V1__CapacityRange range = CSI__V1__CAPACITY_RANGE__INIT;

    range.required_bytes = 1 << 30;
    request.name = arguments[3];
    request.capacity_range = &range;
    request.n_volume_capabilities = 1;
    request.volume_capabilities = &capability;
    call(arguments[1], &csi__v1__controller__descriptor, "CreateVolume", &request.base);
}

static void delete_volume(char *const *arguments)
{
    Csi__V1__DeleteVolumeRequest request = CSI__V1__DELETE_VOLUME_REQUEST__INIT;

    request.volume_id = arguments[3];
    call(arguments[1], &csi__v1__controller__descriptor, "DeleteVolume", &request.base);
}

static void publish(char *const *arguments, Csi__V1__VolumeCapability *capability)
{
    Csi__V1__NodePublishVolumeRequest request = CSI__V1__NODE_PUBLISH_VOLUME_REQUEST__INIT;

    request.volume_id = arguments[3];
    request.target_path = arguments[4];
    request.volume_capability = capability;
    call(arguments[1], &csi__v1__node__descriptor, "NodePublishVolume", &request.base);
}

static void unpublish(char *const *arguments)
{
    Csi__V1__NodeUnpublishVolumeRequest request = CSI__V1__NODE_UNPUBLISH_VOLUME_REQUEST__INIT;

    request.volume_id = arguments[3];
    request.target_path = arguments[4];
    call(arguments[1], &csi__v1__node__descriptor, "NodeUnpublishVolume", &request.base);
}

int main(int argc, char **argv)
{
    Csi__V1__VolumeCapability capability = CSI__V1__VOLUME_CAPABILITY__INIT;
    Csi__V1__VolumeCapability__MountVolume mount = CSI__V1__VOLUME_CAPABILITY__MOUNT_VOLUME__INIT;
    Csi__V1__VolumeCapability__AccessMode access = CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__INIT;

    access.mode = CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__MODE__SINGLE_NODE_WRITER;
    capability.access_mode = &access;
    capability.access_type_case = CSI__V1__VOLUME_CAPABILITY__ACCESS_TYPE_MOUNT;
    capability.mount = &mount;
    if (argc == 4 && strcmp(argv[2], "create") == 0)
        create(argv, &capability);
    else if (argc == 4 && strcmp(argv[2], "delete") == 0)
        delete_volume(argv);
    else if (argc == 5 && strcmp(argv[2], "publish") == 0)
        publish(argv, &capability);
    else if (argc == 5 && strcmp(argv[2], "unpublish") == 0)
        unpublish(argv);
    else
        errx(2, "usage: csi-call SOCKET create|delete|publish|unpublish NAME [PATH]");
    return 0;
}
