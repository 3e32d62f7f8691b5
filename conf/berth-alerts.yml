# SPDX-License-Identifier: MIT
# Prometheus's alert rules for Berth. Name this file under rule_files in prometheus.yml, and call
# the job that scrapes berthd "berth". metrics.md, in Berth's documentation, has the metrics.
groups:
  - name: berth-node
    rules:
      - alert: BerthDown
        expr: up{job="berth"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "berthd on {{ $labels.instance }} does not answer; its mounts stay, but unwatched"
      - alert: BerthNotConverged
        expr: berth_converged == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Something on {{ $labels.instance }} is not as declared; see berthctl status"
      - alert: BerthConfigRefused
        expr: berth_config_accepted == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The configuration of {{ $labels.instance }} was refused; see berthctl check"
      - alert: BerthJournalUnwritable
        expr: berth_journal_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "berthd on {{ $labels.instance }} cannot write its journal, so it mounts nothing"
      - alert: BerthStepOverdue
        expr: berth_steps_overdue > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A step on {{ $labels.instance }} hangs; see berthctl status"
      - alert: BerthDriverDown
        expr: berth_driver_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The driver {{ $labels.driver }} is down; see berthctl get drivers"
      - alert: BerthDriverCrashing
        expr: increase(berth_driver_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "The driver {{ $labels.driver }} keeps crashing; see berthctl events"

  - name: berth-volumes
    rules:
      - alert: BerthClaimLost
        expr: berth_claims{phase="lost"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A claim on {{ $labels.instance }} has lost its storage; see berthctl status"
      - alert: BerthVolumeUnhealthy
        expr: berth_volume_health{health!~"healthy|nearly-full"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Volume {{ $labels.volume }} is {{ $labels.health }}; see berthctl status"
      - alert: BerthVolumeNearlyFull
        expr: berth_volume_health{health="nearly-full"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Volume {{ $labels.volume }} is nearly full; resize it, or give it grow"
      - alert: BerthVolumeFailing
        expr: berth_volume_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A step of volume {{ $labels.volume }} keeps failing; see berthctl status"
      - alert: BerthGrowthBlocked
        expr: berth_volume_growth_blocked == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Volume {{ $labels.volume }} needs to grow, but cannot; see berthctl status"
      - alert: BerthSnapshotMissed
        expr: berth_volume_snapshot_missed == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Volume {{ $labels.volume }} has missed a snapshot; see berthctl status"

  - name: berth-pools
    rules:
      - alert: BerthPoolNearlyFull
        expr: berth_pool_nearly_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} is over 90% full, and writes to its volumes will fail"
      - alert: BerthPoolFillingUp
        expr: >-
          predict_linear(berth_pool_available_bytes[1h], 6 * 3600) < 0
          and berth_pool_available_bytes < berth_pool_capacity_bytes / 2
          and berth_pool_promised_bytes > berth_pool_capacity_bytes
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} is over-promised, and will be full within six hours"
      - alert: BerthPoolUnreadable
        expr: berth_pool_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The space of pool {{ $labels.pool }} is unknown; see berthctl get pools"

  - name: berth-cluster
    rules:
      - alert: BerthClusterOffline
        expr: berth_cluster_online == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "This node takes no part in its cluster; see berthctl status"
      # Every node reports these two, so they are summed up to one alert each.
      - alert: BerthNodeGone
        expr: max by (job, node) (berth_cluster_stranded_workloads) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Node {{ $labels.node }} is gone, and has workloads"
      - alert: BerthClusterVolumeStuck
        expr: max by (job, volume, node) (berth_cluster_volume_stuck) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Volume {{ $labels.volume }} is stuck on node {{ $labels.node }}; see berthctl status"
