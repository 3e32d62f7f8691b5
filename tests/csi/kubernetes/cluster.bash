# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A Kubernetes of one node, n1, within a test. It has no images, so no container ever starts; but
# kubelet mounts a Pod's volumes before it tries.

# shellcheck source=../csi.bash
source "${BASH_SOURCE[0]%/*}/../csi.bash"

# Like `eventually`, for what takes Kubernetes up to two minutes.
patiently() {
    local deadline=$((SECONDS + 120))

    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then
            tail -n 8 "$T"/*.log | cut -c 1-400 >&2
            "$@" || fail "this never came true: $*"
            return
        fi
        sleep 0.3
    done
}

# daemon NAME ARGUMENT...: runs the program until the test ends, with its output in NAME.log.
daemon() {
    background "$@" >"$T/$1.log" 2>&1
}

start_api_server() {
    [[ -n ${KUBERNETES_PROGRAMS:-} ]] || fail "start this with the script \`run\` beside it"
    ip link set lo up
    equal "$(ip route show table main)" ""
    hostname n1
    unset {http,https}_proxy {HTTP,HTTPS}_PROXY
    export PATH=$PATH:$KUBERNETES_PROGRAMS HOME=$T KUBECONFIG=$T/kubeconfig

    local token
    token=$(cat /proc/sys/kernel/random/uuid)
    echo "$token,admin,admin,system:masters" >tokens.csv
    openssl genrsa -out accounts.key 2048 2>/dev/null
    daemon etcd --data-dir etcd --listen-peer-urls http://127.0.0.1:2380 \
        --{listen,advertise}-client-urls=http://127.0.0.1:2379
    daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates \
        --{bind,advertise}-address=127.0.0.1 --endpoint-reconciler-type none \
        --authorization-mode RBAC --token-auth-file tokens.csv \
        --service-account-{key,signing-key}-file=accounts.key --service-account-issuer berth \
        --service-cluster-ip-range 10.96.0.0/24 --disable-admission-plugins ServiceAccount
    patiently test -s certificates/apiserver.crt
    kubectl config set-cluster test --server https://127.0.0.1:6443 \
        --certificate-authority certificates/apiserver.crt
    kubectl config set-credentials admin --token "$token"
    kubectl config set-context test --cluster test --user admin
    kubectl config use-context test
    patiently kubectl get --raw /readyz
}

# kubelet insists on these settings of the kernel, so it is shown them; and it can change none.
shield_machine() {
    local setting folder

    mount --bind -o ro /proc/sys /proc/sys
    for setting in kernel/{panic=10,panic_on_oops=1,keys/root_max{keys=1000000,bytes=25000000}} \
        vm/{overcommit_memory=1,panic_on_oom=0}; do
        echo "${setting#*=}" >"$T/${setting##*/}"
        mount --bind "$T/${setting##*/}" "/proc/sys/${setting%=*}"
    done
    for folder in $(findmnt --raw --noheadings --output TARGET --types cgroup,cgroup2); do
        mount -o remount,bind,ro "$folder"
    done
    for folder in /run /var/lib /var/log /opt; do
        [[ $TOP/ == "$folder"/* || $KUBERNETES_PROGRAMS == "$folder"/* ]] || cover "$folder"
    done
}

start_kubelet() {
    shield_machine
    cat >containerd.toml <<END
version = 2
root = "$T/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
sandbox_image = "No Image" # This is no valid name, so nothing tries to fetch it.
cni = { conf_dir = "$T/cni" }
END
    jq -n --arg scratch "$T" --argjson files "$(ulimit -Hn)" '{
        apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration",
        enableServer: false, authorization: {mode: "AlwaysAllow"},
        authentication: {webhook: {enabled: false}}, syncFrequency: "2s",
        protectKernelDefaults: true, makeIPTablesUtilChains: false, oomScoreAdj: 0,
        cgroupsPerQOS: false, enforceNodeAllocatable: [], failSwapOn: false, maxOpenFiles: $files,
        evictionHard: {"nodefs.available": "0%"}, imageGCHighThresholdPercent: 100,
        volumePluginDir: "\($scratch)/volume-plugins"}' >kubelet.json
    daemon containerd --config containerd.toml
    daemon kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
        --controllers persistentvolume-binder-controller
    patiently test -S /run/containerd/containerd.sock
    daemon kubelet --config kubelet.json --kubeconfig "$KUBECONFIG" --root-dir "$T/kubelet" \
        --cert-dir "$T/certificates" --node-ip 127.0.0.1 -v 2
}

is_registered() {
    equal "$(kubectl get csinode n1 -o 'jsonpath={.spec.drivers[*].name}')" csi.berth
}

# The whole cluster, with berth-csi where kubelet finds it by itself.
start_cluster() {
    export CSI_ENDPOINT=unix://$T/kubelet/plugins_registry/csi.berth.sock
    start_api_server
    kubectl apply -f "$TOP/conf/kubernetes/driver.yaml" -f "$TOP/conf/kubernetes/storage-class.yaml"
    start_kubelet
    serve
    patiently is_registered
}

# claim_volume ID SIZE MODE: what the provisioner and a user would declare for that volume.
claim_volume() {
    local common="storageClassName: berth, volumeMode: $3, accessModes: [ReadWriteOnce]"

    kubectl apply -f - <<END
apiVersion: v1
kind: PersistentVolume
metadata: {name: $1}
spec: {$common, capacity: {storage: $2}, csi: {driver: csi.berth, volumeHandle: $1}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: $1}
spec: {$common, volumeName: $1, resources: {requests: {storage: $2}}}
END
    kubectl wait --for 'jsonpath={.status.phase}=Bound' --timeout 2m "pvc/$1"
}

# start_pod NAME VOLUME [USE]: a Pod with the fsGroup 999. Its folder is then $POD.
start_pod() {
    local use=${3:-"volumeMounts: [{name: data, mountPath: /data}]"}

    kubectl apply -f - <<END
apiVersion: v1
kind: Pod
metadata: {name: $1}
spec:
  nodeName: n1
  hostNetwork: true
  securityContext: {fsGroup: 999}
  volumes: [{name: data, $2}]
  containers: [{name: main, image: absent, imagePullPolicy: Never, $use}]
END
    POD=$T/kubelet/pods/$(kubectl get pod "$1" -o 'jsonpath={.metadata.uid}')
    export POD
}

end_pod() {
    kubectl delete pod "$1" --grace-period 1 --timeout 2m
}
