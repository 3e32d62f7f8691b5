# SPDX-License-Identifier: MIT
# Kubernetes' own sidecars, on each node. berth-csi itself runs beside berthd, as berth-csi.service.
# Replace REGISTRY with the registry of Kubernetes' images, or your mirror of it.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: berth-csi, namespace: berth}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: berth-csi}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth-csi}
    spec:
      serviceAccountName: berth-csi
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      securityContext:
        runAsUser: 0 # The socket is root's alone.
        seLinuxOptions: {type: spc_t}
      volumes:
        - name: socket
          hostPath: {path: /var/lib/kubelet/plugins/csi.berth, type: Directory}
        - name: registration
          hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}
      containers:
        - name: registrar
          image: REGISTRY/sig-storage/csi-node-driver-registrar:v2.14.0
          args:
            - --csi-address=/csi/csi.sock
            - --kubelet-registration-path=/var/lib/kubelet/plugins/csi.berth/csi.sock
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: registration, mountPath: /registration}

        - name: provisioner
          image: REGISTRY/sig-storage/csi-provisioner:v5.3.0
          args:
            - --csi-address=/csi/csi.sock
            - --node-deployment
            - --strict-topology
            - --immediate-topology=false
            - --enable-capacity
            - --capacity-ownerref-level=0
            - --extra-create-metadata
            - --timeout=2m
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          volumeMounts: [{name: socket, mountPath: /csi}]

        # One of these leads, and it leaves the growth itself to each volume's kubelet.
        - name: resizer
          image: REGISTRY/sig-storage/csi-resizer:v1.14.0
          args: [--csi-address=/csi/csi.sock, --leader-election]
          volumeMounts: [{name: socket, mountPath: /csi}]

        # Remove this one if the cluster lacks the snapshot controller and its resources.
        - name: snapshotter
          image: REGISTRY/sig-storage/csi-snapshotter:v8.3.0
          args: [--csi-address=/csi/csi.sock, --node-deployment]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          volumeMounts: [{name: socket, mountPath: /csi}]
