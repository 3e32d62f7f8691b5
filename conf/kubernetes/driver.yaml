# SPDX-License-Identifier: MIT
# Tells Kubernetes how to treat berth-csi. It is all that static and inline volumes need.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: csi.berth
spec:
  attachRequired: false # berthd attaches a volume when it is first mounted.
  podInfoOnMount: true # Without this, kubelet does not say that a volume is inline.
  fsGroupPolicy: File
  storageCapacity: true
  volumeLifecycleModes: [Persistent, Ephemeral]
