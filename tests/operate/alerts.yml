# SPDX-License-Identifier: MIT
# For `promtool test rules`. In each test all is well for 20 minutes, and then it is not.
rule_files: [../../conf/berth-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'up{instance="n1",job="berth"}'
        values: 1x19 0x20
    alert_rule_test:
      - {alertname: BerthDown, eval_time: 24m, exp_alerts: []}
      - alertname: BerthDown
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, job: berth}
            exp_annotations:
              summary: "berthd on n1 does not answer; its mounts stay, but unwatched"
  - interval: 1m
    input_series:
      - series: 'berth_converged{instance="n1"}'
        values: 1x19 0x20
    alert_rule_test:
      - {alertname: BerthNotConverged, eval_time: 34m, exp_alerts: []}
      - alertname: BerthNotConverged
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: "Something on n1 is not as declared; see berthctl status"
  - interval: 1m
    input_series:
      - series: 'berth_config_accepted{instance="n1"}'
        values: 1x19 0x20
    alert_rule_test:
      - {alertname: BerthConfigRefused, eval_time: 24m, exp_alerts: []}
      - alertname: BerthConfigRefused
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: "The configuration of n1 was refused; see berthctl check"
  - interval: 1m
    input_series:
      - series: 'berth_journal_writable{instance="n1"}'
        values: 1x19 0x20
    alert_rule_test:
      - {alertname: BerthJournalUnwritable, eval_time: 20m, exp_alerts: []}
      - alertname: BerthJournalUnwritable
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1}
            exp_annotations:
              summary: "berthd on n1 cannot write its journal, so it mounts nothing"
  - interval: 1m
    input_series:
      - series: 'berth_steps_overdue{instance="n1"}'
        values: 0x19 2x20
    alert_rule_test:
      - {alertname: BerthStepOverdue, eval_time: 24m, exp_alerts: []}
      - alertname: BerthStepOverdue
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: "A step on n1 hangs; see berthctl status"
  - interval: 1m
    input_series:
      - series: 'berth_driver_up{instance="n1",driver="nfs"}'
        values: 1x19 0x20
    alert_rule_test:
      - {alertname: BerthDriverDown, eval_time: 24m, exp_alerts: []}
      - alertname: BerthDriverDown
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, driver: nfs}
            exp_annotations:
              summary: "The driver nfs is down; see berthctl get drivers"
  - interval: 1m
    input_series:
      - series: 'berth_driver_restarts_total{instance="n1",driver="nfs"}'
        values: 0x19 3x20
    alert_rule_test:
      - {alertname: BerthDriverCrashing, eval_time: 19m, exp_alerts: []}
      - alertname: BerthDriverCrashing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, driver: nfs}
            exp_annotations:
              summary: "The driver nfs keeps crashing; see berthctl events"
  - interval: 1m
    input_series:
      - series: 'berth_claims{instance="n1",phase="lost"}'
        values: 0x19 1x20
    alert_rule_test:
      - {alertname: BerthClaimLost, eval_time: 20m, exp_alerts: []}
      - alertname: BerthClaimLost
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, phase: lost}
            exp_annotations:
              summary: "A claim on n1 has lost its storage; see berthctl status"
  - interval: 1m
    input_series:
      - series: 'berth_volume_health{instance="n1",volume="db",health="failed"}'
        values: _x20 1x20
      - series: 'berth_volume_health{instance="n1",volume="db",health="healthy"}'
        values: 1x19 stale
    alert_rule_test:
      - {alertname: BerthVolumeUnhealthy, eval_time: 21m, exp_alerts: []}
      - alertname: BerthVolumeUnhealthy
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, volume: db, health: failed}
            exp_annotations:
              summary: "Volume db is failed; see berthctl status"
  - interval: 1m
    input_series:
      - series: 'berth_volume_health{instance="n1",volume="db",health="nearly-full"}'
        values: _x20 1x20
      - series: 'berth_volume_health{instance="n1",volume="db",health="healthy"}'
        values: 1x19 stale
    alert_rule_test:
      - {alertname: BerthVolumeNearlyFull, eval_time: 21m, exp_alerts: []}
      - alertname: BerthVolumeNearlyFull
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, volume: db, health: nearly-full}
            exp_annotations:
              summary: "Volume db is nearly full; resize it, or give it grow"
  - interval: 1m
    input_series:
      - series: 'berth_volume_failing{instance="n1",volume="db"}'
        values: 0x19 1x20
    alert_rule_test:
      - {alertname: BerthVolumeFailing, eval_time: 24m, exp_alerts: []}
      - alertname: BerthVolumeFailing
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, volume: db}
            exp_annotations:
              summary: "A step of volume db keeps failing; see berthctl status"
  - interval: 1m
    input_series:
      - series: 'berth_volume_growth_blocked{instance="n1",volume="db"}'
        values: 0x19 1x20
    alert_rule_test:
      - {alertname: BerthGrowthBlocked, eval_time: 20m, exp_alerts: []}
      - alertname: BerthGrowthBlocked
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, volume: db}
            exp_annotations:
              summary: "Volume db needs to grow, but cannot; see berthctl status"
  - interval: 1m
    input_series:
      - series: 'berth_volume_snapshot_missed{instance="n1",volume="db"}'
        values: 0x19 1x20
    alert_rule_test:
      - {alertname: BerthSnapshotMissed, eval_time: 34m, exp_alerts: []}
      - alertname: BerthSnapshotMissed
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, volume: db}
            exp_annotations:
              summary: "Volume db has missed a snapshot; see berthctl status"
  - interval: 1m
    input_series:
      - series: 'berth_pool_nearly_full{instance="n1",pool="/srv/pool"}'
        values: 0x19 1x20
    alert_rule_test:
      - {alertname: BerthPoolNearlyFull, eval_time: 20m, exp_alerts: []}
      - alertname: BerthPoolNearlyFull
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, pool: /srv/pool}
            exp_annotations:
              summary: "Pool /srv/pool is over 90% full, and writes to its volumes will fail"
  - interval: 1m
    input_series:
      - series: 'berth_pool_up{instance="n1",pool="/srv/pool"}'
        values: 1x19 0x20
    alert_rule_test:
      - {alertname: BerthPoolUnreadable, eval_time: 29m, exp_alerts: []}
      - alertname: BerthPoolUnreadable
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, pool: /srv/pool}
            exp_annotations:
              summary: "The space of pool /srv/pool is unknown; see berthctl get pools"
  - interval: 1m
    input_series:
      - series: 'berth_pool_available_bytes{instance="n1",pool="/srv/pool"}'
        values: 400x19 400-3x100
      - series: 'berth_pool_capacity_bytes{instance="n1",pool="/srv/pool"}'
        values: 1000x120
      - series: 'berth_pool_promised_bytes{instance="n1",pool="/srv/pool"}'
        values: 2000x120
    alert_rule_test:
      - {alertname: BerthPoolFillingUp, eval_time: 40m, exp_alerts: []}
      - alertname: BerthPoolFillingUp
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, pool: /srv/pool}
            exp_annotations:
              summary: "Pool /srv/pool is over-promised, and will be full within six hours"
  - interval: 1m
    input_series:
      - series: 'berth_cluster_online{instance="n2"}'
        values: 1x19 0x20
      - series: 'berth_cluster_stranded_workloads{instance="n1",node="n2"}'
        values: _x20 3x20
      - series: 'berth_cluster_stranded_workloads{instance="n3",node="n2"}'
        values: _x20 3x20
      - series: 'berth_cluster_volume_stuck{instance="n1",volume="db",node="n3"}'
        values: _x20 1x20
    alert_rule_test:
      - {alertname: BerthClusterOffline, eval_time: 21m, exp_alerts: []}
      - alertname: BerthClusterOffline
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n2}
            exp_annotations:
              summary: "This node takes no part in its cluster; see berthctl status"
      - {alertname: BerthNodeGone, eval_time: 21m, exp_alerts: []}
      - alertname: BerthNodeGone
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: critical, node: n2}
            exp_annotations:
              summary: "Node n2 is gone, and has workloads"
      - {alertname: BerthClusterVolumeStuck, eval_time: 24m, exp_alerts: []}
      - alertname: BerthClusterVolumeStuck
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, volume: db, node: n3}
            exp_annotations:
              summary: "Volume db is stuck on node n3; see berthctl status"
