# For `promtool test rules`. Each alert is quiet just short of its condition, and then fires.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: 'allot_leader{job="allot",instance="a"}'
        values: 1x4 0x9
      - series: 'allot_leader{job="allot",instance="b"}'
        values: 0x14
    alert_rule_test:
      - {eval_time: 5m, alertname: AllotNoLeader}
      - eval_time: 12m
        alertname: AllotNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations:
              summary: "No replica leads, so nothing can be submitted or scheduled. Running jobs go on."
              manual: docs/runbook.md#there-is-no-quorum

  - interval: 1m
    input_series:
      - series: 'up{job="allot",instance="a"}'
        values: 1x4 0x9
      - series: 'up{job="allot",instance="b"}'
        values: 0x14
    alert_rule_test:
      - {eval_time: 6m, alertname: AllotUnreachable}
      - eval_time: 12m
        alertname: AllotUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations:
              summary: "No replica can be scraped."
              manual: docs/runbook.md#first-look

  - interval: 1m
    input_series:
      - series: 'allot_leader{job="allot",instance="a"}'
        values: 1x14
      - series: 'allot_leader{job="allot",instance="b"}'
        values: 0x14
      - series: 'allot_peer_up{job="allot",instance="a",peer="r3"}'
        values: 1x4 0x9
      - series: 'allot_peer_up{job="allot",instance="b",peer="r1"}'
        values: 0x14
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotReplicaDown}
      - eval_time: 12m
        alertname: AllotReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, peer: r3}
            exp_annotations:
              summary: "The leader does not hear r3."
              manual: docs/runbook.md#a-replica-is-down

  - interval: 1m
    input_series:
      - series: 'allot_leader{job="allot",instance="a"}'
        values: 1x14
      - series: 'allot_leader{job="allot",instance="b"}'
        values: 0x14
      - series: 'allot_voters{job="allot",instance="a"}'
        values: 5x14
      - series: 'allot_voters_up{job="allot",instance="a"}'
        values: 4x4 3x9
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotQuorumAtRisk}
      - eval_time: 12m
        alertname: AllotQuorumAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations:
              summary: "Voters are down, and the loss of one more would stop the cluster."
              manual: docs/runbook.md#a-replica-is-down

  - interval: 1m
    input_series:
      - series: 'allot_raft_term{job="allot",instance="a"}'
        values: 2 2 3 3 4 4 5 6x7
    alert_rule_test:
      - {eval_time: 6m, alertname: AllotFrequentElections}
      - eval_time: 12m
        alertname: AllotFrequentElections
        exp_alerts:
          - exp_labels: {severity: warning, job: allot}
            exp_annotations:
              summary: "There have been over 3 elections in half an hour."
              manual: docs/replication.md

  - interval: 1m
    input_series:
      - series: 'allot_leader{job="allot",instance="a"}'
        values: 1x14
      - series: 'allot_leader{job="allot",instance="b"}'
        values: 0x14
      - series: 'allot_peer_lag_entries{job="allot",instance="a",peer="r2"}'
        values: 1000x4 1001x9
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotReplicaLagging}
      - eval_time: 12m
        alertname: AllotReplicaLagging
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, peer: r2}
            exp_annotations:
              summary: "r2 is over 1,000 entries behind the leader."
              manual: docs/runbook.md#first-look

  - interval: 1m
    input_series:
      - series: 'allot_state_hash_mismatches{job="allot",instance="a"}'
        values: 0x4 1x9
    alert_rule_test:
      - {eval_time: 5m, alertname: AllotStateDiffers}
      - eval_time: 12m
        alertname: AllotStateDiffers
        exp_alerts:
          - exp_labels: {severity: critical, job: allot, instance: a}
            exp_annotations:
              summary: "The state of a differs from another replica's."
              manual: docs/runbook.md#a-replicas-state-differs

  - interval: 1m
    input_series:
      - series: 'allot_leader{job="allot",instance="a"}'
        values: 1x14
      - series: 'allot_leader{job="allot",instance="b"}'
        values: 0x14
      - series: 'allot_peer_clock_offset_seconds{job="allot",instance="a",peer="r2"}'
        values: 0.5x4 -2x9
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotClocksDisagree}
      - eval_time: 12m
        alertname: AllotClocksDisagree
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, peer: r2}
            exp_annotations:
              summary: "The clock of r2 is over a second from the leader's."
              manual: docs/runbook.md#first-look

  - interval: 1m
    input_series:
      - series: 'allot_disk_free_bytes{job="allot",instance="a"}'
        values: 9e9x14
      - series: 'allot_data_bytes{job="allot",instance="a"}'
        values: 8e9x4 1e10x9
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotDiskLow}
      - eval_time: 12m
        alertname: AllotDiskLow
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: a}
            exp_annotations:
              summary: "a has less disk free than 2 GiB, or than the size of its data."
              manual: docs/runbook.md#first-look

  - interval: 1m
    input_series:
      - series: 'allot_disk_free_bytes{job="allot",instance="a"}'
        values: 3e8x4 2e8x9
    alert_rule_test:
      - {eval_time: 5m, alertname: AllotDiskFull}
      - eval_time: 12m
        alertname: AllotDiskFull
        exp_alerts:
          - exp_labels: {severity: critical, job: allot, instance: a}
            exp_annotations:
              summary: "a has under 256 MiB of disk free, and stops when that runs out."
              manual: docs/runbook.md#first-look

  - interval: 1m
    input_series:
      - series: 'allot_sync_median_seconds{job="allot",instance="a"}'
        values: 0.05x4 0.2x9
      - series: 'allot_sync_slowest_seconds{job="allot",instance="a"}'
        values: 1x14
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotDiskSlow}
      - eval_time: 12m
        alertname: AllotDiskSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: a}
            exp_annotations:
              summary: "Writes to the disk of a are slow, which delays every request."
              manual: docs/runbook.md#first-look

  - interval: 1m
    input_series:
      - series: 'allot_backup_timestamp_seconds{job="allot",instance="a"}'
        values: -93000x14
      - series: 'allot_backup_timestamp_seconds{job="allot",instance="b"}'
        values: -99999x14
    alert_rule_test:
      - {eval_time: 6m, alertname: AllotBackupOld}
      - eval_time: 12m
        alertname: AllotBackupOld
        exp_alerts:
          - exp_labels: {severity: warning, job: allot}
            exp_annotations:
              summary: "The last good backup is over 26 hours old."
              manual: docs/backups.md

  - interval: 1m
    input_series:
      - series: 'allot_backup_failing{job="allot",instance="a"}'
        values: 0x4 1x9
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotBackupFailing}
      - eval_time: 12m
        alertname: AllotBackupFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: a}
            exp_annotations:
              summary: "The scheduled backup on a fails."
              manual: docs/backups.md

  - interval: 1m
    input_series:
      - series: 'allot_reconciling{job="allot",instance="a"}'
        values: 0x4 1x9
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotRestoreUnfinished}
      - eval_time: 12m
        alertname: AllotRestoreUnfinished
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations:
              summary: "After a restore, scheduling still waits for nodes."
              manual: docs/backups.md

  - interval: 1m
    input_series:
      - series: 'allot_leader{job="allot",instance="a"}'
        values: 1x14
      - series: 'allot_leader{job="allot",instance="b"}'
        values: 0x14
      - series: 'allot_pool_nodes{job="allot",instance="a",pool="p",state="lost"}'
        values: 0x4 2x9
      - series: 'allot_pool_nodes{job="allot",instance="a",pool="p",state="up"}'
        values: 8x14
      - series: 'allot_pool_nodes{job="allot",instance="b",pool="p",state="lost"}'
        values: 1x14
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotNodesLost}
      - eval_time: 12m
        alertname: AllotNodesLost
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, pool: p}
            exp_annotations:
              summary: "Nodes of the pool p are lost or unreachable."
              manual: docs/nodes.md#lost-nodes

  - interval: 1m
    input_series:
      - series: 'allot_leader{job="allot",instance="a"}'
        values: 1x79
      - series: 'allot_leader{job="allot",instance="b"}'
        values: 0x79
      - series: 'allot_pool_nodes{job="allot",instance="a",pool="p",state="faulty"}'
        values: 0x79
      - series: 'allot_pool_nodes_auto_drained{job="allot",instance="a",pool="p"}'
        values: 0x4 1x74
    alert_rule_test:
      - {eval_time: 64m, alertname: AllotNodesFaulty}
      - eval_time: 70m
        alertname: AllotNodesFaulty
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, pool: p}
            exp_annotations:
              summary: "Nodes of the pool p have been out of service with faults for an hour."
              manual: docs/runbook.md#a-node-needs-repair

  - interval: 1m
    input_series:
      - series: 'allot_leader{job="allot",instance="a"}'
        values: 1x79
      - series: 'allot_leader{job="allot",instance="b"}'
        values: 0x79
      - series: 'allot_pool_jobs{job="allot",instance="a",pool="p",state="queued"}'
        values: 3x79
      - series: 'allot_pool_held{job="allot",instance="a",pool="p",work="allocated"}'
        values: 8x4 0x74
    alert_rule_test:
      - {eval_time: 64m, alertname: AllotPoolStalled}
      - eval_time: 70m
        alertname: AllotPoolStalled
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, pool: p}
            exp_annotations:
              summary: "Jobs have waited for an hour in the pool p, where nothing runs."
              manual: docs/policy.md
