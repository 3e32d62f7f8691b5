#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What Berth ships for others to read: the manifests, and the schema.

source "$BATS_TEST_DIRNAME/cluster.bash"

@test "the API server accepts the manifests, and those in the manual" {
    start_api_server
    exits 0 kubectl apply --validate=strict --warnings-as-errors -f "$TOP/conf/kubernetes"
    says {csidriver,storageclass}.storage.k8s.io/ daemonset.apps/berth-csi
    # shellcheck disable=SC2016  # these are Markdown's fences
    sed -n '/^```yaml$/,/^```$/ { s/^```.*/---/; p }' "$TOP/docs/kubernetes.md" >examples.yaml
    exits 0 kubectl apply --validate=strict --warnings-as-errors -f examples.yaml
    says persistentvolumeclaim/ pod/

    sidecars=(--as system:serviceaccount:berth:berth-csi)
    kubectl auth can-i create persistentvolumes "${sidecars[@]}"
    kubectl auth can-i create csistoragecapacities --namespace berth "${sidecars[@]}"
    exits 1 kubectl auth can-i get secrets "${sidecars[@]}"
    says no
}

# Nomad is only read here, and never run.
@test "the schema agrees with the one that Nomad is built with" {
    protoc -I "$TOP/grpc" --python_out=. csi.proto
    PYTHONPATH=. exits 0 /usr/bin/python3 -B "$BATS_TEST_DIRNAME/schema.py" "$KUBERNETES_PROGRAMS/nomad"
    says "26 methods"
}
