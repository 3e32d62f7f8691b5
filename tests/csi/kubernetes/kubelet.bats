#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# berth-csi under a real kubelet and API server.

source "$BATS_TEST_DIRNAME/cluster.bash"

# is_limited_and_shared FOLDER: it holds under 32 MiB, and a user of the Pod's fsGroup can write.
is_limited_and_shared() {
    equal "$(stat -c %g "$1")" 999
    env -C "$1" setpriv --reuid 1000 --regid 1000 --groups 999 sh -c 'echo monday >rows'
    equal "$(stat -c %g "$1/rows")" 999
    exits 1 fallocate -l 32MiB "$1/too-much"
    says "No space left"
    rm "$1/too-much"
}

# The mounts stay through both kills. The Pod is then deleted while nothing is there to unmount it.
end_pod_across_kills() {
    local table

    table=$(mount_table)
    end_process "$PLUGIN"
    crash
    start
    start_plugin
    equal "$(mount_table)" "$table"
    crash
    kubectl delete pod "$1" --grace-period 1 --wait=false
    patiently grep -q "NodeUnpublishVolume: UNAVAILABLE" plugin.log
    end_process "$PLUGIN"
    equal "$(mount_table)" "$table"
    start
    start_plugin
    kubectl wait --for delete --timeout 2m "pod/$1"
    eventually is_bare
}

@test "a Pod gets a size-limited volume with its fsGroup, and lets go of it, across kills" {
    start_cluster
    equal "$(kubectl get node n1 -o 'jsonpath={.metadata.labels.csi\.berth/node}')" n1
    csi <<<'create("db", 32 * MiB)'
    claim_volume db 32Mi Filesystem
    start_pod first "persistentVolumeClaim: {claimName: db}"
    target=$POD/volumes/kubernetes.io~csi/db/mount
    patiently mountpoint "$target"
    is_limited_and_shared "$target"
    end_pod_across_kills first

    start_pod second "persistentVolumeClaim: {claimName: db, readOnly: true}"
    target=$POD/volumes/kubernetes.io~csi/db/mount
    patiently mountpoint "$target"
    holds "$target/rows" monday
    refuses_writes "$target"
    end_pod second
    csi <<<'delete("db")'
    ends_bare
}

@test "so it does with an inline volume, which is then deleted" {
    start_cluster
    start_pod web "csi: {driver: csi.berth, volumeAttributes: {size: 32Mi}}"
    target=$POD/volumes/kubernetes.io~csi/data/mount
    patiently mountpoint "$target"
    is_limited_and_shared "$target"
    equal "$(berthctl get claims --json | jq -r '.[].labels.pod')" default/web
    end_pod_across_kills web
    ends_bare
}

@test "a Pod gets a raw device, kubelet alone grows it, and another Pod only reads it" {
    start_cluster
    csi <<<'create("raw", 32 * MiB, capability=block())'
    claim_volume raw 32Mi Block
    start_pod db "persistentVolumeClaim: {claimName: raw}" \
        "volumeDevices: [{name: data, devicePath: /dev/data}]"
    has_size() { equal "$(blockdev --getsize64 "$POD/volumeDevices/kubernetes.io~csi/raw")" "$1"; }
    patiently has_size $((32 << 20))

    # The last two are what the resizer does for a plugin that grows volumes only on the node.
    kubectl patch pvc raw -p '{"spec": {"resources": {"requests": {"storage": "48Mi"}}}}'
    kubectl patch pv raw -p '{"spec": {"capacity": {"storage": "48Mi"}}}'
    kubectl patch pvc raw --subresource status -p '{"status": {"allocatedResources": {"storage": "48Mi"},
        "allocatedResourceStatuses": {"storage": "NodeResizePending"}}}'
    patiently has_size $((48 << 20))
    not grep NOT_FOUND plugin.log

    echo monday | dd of="$POD/volumeDevices/kubernetes.io~csi/raw" conv=fsync status=none
    start_pod reader "persistentVolumeClaim: {claimName: raw, readOnly: true}" \
        "volumeDevices: [{name: data, devicePath: /dev/data}]"
    patiently has_size $((48 << 20))
    exits 1 dd if=/dev/zero of="$POD/volumeDevices/kubernetes.io~csi/raw" count=1 conv=fsync
    says "not permitted"
    equal "$(head -n 1 "$POD/volumeDevices/kubernetes.io~csi/raw")" monday
    end_pod reader
    end_pod db
    patiently is_bare
    csi <<<'delete("raw")'
    ends_bare
}
