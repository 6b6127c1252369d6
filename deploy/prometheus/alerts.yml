# Alerts for hubbub. docs/observability.md says what to do for each.
# A cluster is the targets that share `job` and, if they have one, `namespace`.
groups:
  - name: hubbub
    rules:
      - alert: HubbubAbsent
        expr: absent(hubbub_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No hubbub node reports.

      - alert: HubbubNoLeader
        expr: count by (job, namespace) (max by (job, namespace, group) (hubbub_leader) == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Groups with no leader: {{ $value }}."

      - alert: HubbubCallsFailing
        expr: |
          sum by (job, namespace) (rate(hubbub_calls_total{code=~"unavailable|outcome_unknown"}[5m]))
            / sum by (job, namespace) (rate(hubbub_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail through no fault of the caller."

      - alert: HubbubDiskFull
        expr: hubbub_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no room for writes."

      - alert: HubbubDiskLow
        expr: |
          hubbub_disk_bytes{state="free"}
            / ignoring (state) sum without (state) (hubbub_disk_bytes) < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."

      - alert: HubbubNodeDown
        expr: max by (job, namespace) (hubbub_nodes{state="down"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that their peers cannot reach: {{ $value }}."

      - alert: HubbubNodeNotReady
        expr: hubbub_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs but cannot serve."

      - alert: HubbubReplicaMissing
        expr: sum by (job, namespace) (hubbub_replicas_missing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Replicas that are silent or behind: {{ $value }}."

      - alert: HubbubReplicaLagging
        expr: max by (job, namespace, replica) (hubbub_replica_lag) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.replica }} is far behind a leader."

      - alert: HubbubFrequentElections
        expr: |
          max by (job, namespace) (
            sum by (job, namespace, group) (increase(hubbub_elections_total[15m]))
          ) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A group changed its leader more than 10 times in 15 minutes.

      - alert: HubbubSlowCommits
        expr: histogram_quantile(0.99, rate(hubbub_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of commits on {{ $labels.instance }} take more than 250 ms."

      - alert: HubbubSlowDelivery
        expr: |
          histogram_quantile(0.99, rate(hubbub_delivery_duration_seconds_bucket{reader="waiting"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of rows on {{ $labels.instance }} take more than 1 s to reach a waiting reader."

      - alert: HubbubUnreadRows
        expr: sum by (job, namespace) (hubbub_unread_rows{agents="online"}) > 10000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Agents that are online have {{ $value }} rows unread."

      - alert: HubbubActorRestarts
        expr: increase(hubbub_actor_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "An actor failed on {{ $labels.instance }}."

      - alert: HubbubSpansLost
        expr: sum by (job, namespace) (rate(hubbub_exported_spans_total{outcome!="ok"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Spans do not reach the collector.
