# Alerts for Allot. docs/metrics.md lists the metrics, and alerts_test.yml tests each rule.
# Every replica reports the cluster's figures; `and on (job, instance) allot_leader == 1` keeps one.
groups:
  - name: allot
    rules:
      - alert: AllotNoLeader
        expr: max by (job) (allot_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No replica leads, so nothing can be submitted or scheduled. Running jobs go on."
          manual: docs/runbook.md#there-is-no-quorum

      - alert: AllotUnreachable
        expr: max by (job) (up{job=~"allot.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica can be scraped."
          manual: docs/runbook.md#first-look

      - alert: AllotReplicaDown
        expr: max by (job, peer) (allot_peer_up and on (job, instance) allot_leader == 1) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader does not hear {{ $labels.peer }}."
          manual: docs/runbook.md#a-replica-is-down

      - alert: AllotQuorumAtRisk
        expr: |
          max by (job) (
            (allot_voters_up < allot_voters and allot_voters_up - 1 <= allot_voters / 2)
            and on (job, instance) allot_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Voters are down, and the loss of one more would stop the cluster."
          manual: docs/runbook.md#a-replica-is-down

      - alert: AllotFrequentElections
        expr: max by (job) (changes(allot_raft_term[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "There have been over 3 elections in half an hour."
          manual: docs/replication.md

      - alert: AllotReplicaLagging
        expr: |
          max by (job, peer) (allot_peer_lag_entries and on (job, instance) allot_leader == 1) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} is over 1,000 entries behind the leader."
          manual: docs/runbook.md#first-look

      - alert: AllotStateDiffers
        expr: allot_state_hash_mismatches > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The state of {{ $labels.instance }} differs from another replica's."
          manual: docs/runbook.md#a-replicas-state-differs

      - alert: AllotClocksDisagree
        expr: |
          max by (job, peer) (abs(allot_peer_clock_offset_seconds) and on (job, instance) allot_leader == 1) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.peer }} is over a second from the leader's."
          manual: docs/runbook.md#first-look

      - alert: AllotDiskLow
        expr: allot_disk_free_bytes < 2 * 2^30 or allot_disk_free_bytes < allot_data_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has less disk free than 2 GiB, or than the size of its data."
          manual: docs/runbook.md#first-look

      - alert: AllotDiskFull
        expr: allot_disk_free_bytes < 256 * 2^20
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has under 256 MiB of disk free, and stops when that runs out."
          manual: docs/runbook.md#first-look

      - alert: AllotDiskSlow
        expr: allot_sync_median_seconds > 0.1 or allot_sync_slowest_seconds > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Writes to the disk of {{ $labels.instance }} are slow, which delays every request."
          manual: docs/runbook.md#first-look

      - alert: AllotBackupOld
        expr: time() - max by (job) (allot_backup_timestamp_seconds) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The last good backup is over 26 hours old."
          manual: docs/backups.md

      - alert: AllotBackupFailing
        expr: allot_backup_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The scheduled backup on {{ $labels.instance }} fails."
          manual: docs/backups.md

      - alert: AllotRestoreUnfinished
        expr: max by (job) (allot_reconciling) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "After a restore, scheduling still waits for nodes."
          manual: docs/backups.md

      - alert: AllotNodesLost
        expr: |
          sum by (job, pool) (
            allot_pool_nodes{state=~"lost|unreachable"} and on (job, instance) allot_leader == 1) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nodes of the pool {{ $labels.pool }} are lost or unreachable."
          manual: docs/nodes.md#lost-nodes

      - alert: AllotNodesFaulty
        expr: |
          sum by (job, pool) (
            (allot_pool_nodes{state="faulty"} or allot_pool_nodes_auto_drained)
            and on (job, instance) allot_leader == 1) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Nodes of the pool {{ $labels.pool }} have been out of service with faults for an hour."
          manual: docs/runbook.md#a-node-needs-repair

      - alert: AllotPoolStalled
        expr: |
          max by (job, pool) (allot_pool_jobs{state="queued"} and on (job, instance) allot_leader == 1) > 0
          unless on (job, pool) allot_pool_held > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Jobs have waited for an hour in the pool {{ $labels.pool }}, where nothing runs."
          manual: docs/policy.md
