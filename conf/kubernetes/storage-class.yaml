# SPDX-License-Identifier: MIT
# Volumes of Berth's class "default". berth-csi(8) has the parameters.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: berth
provisioner: csi.berth
parameters:
  class: default
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer # A volume stays on the node that made it.
