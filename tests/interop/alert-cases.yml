# For `promtool test rules`. Each alert is quiet at first, and fires once its cause has lasted.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'hubbub_ready{instance="a"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: HubbubAbsent, eval_time: 14m}
      - alertname: HubbubAbsent
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No hubbub node reports."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_leader{instance="a", group="shard-0"}', values: 1x10 0x9}
      - {series: 'hubbub_leader{instance="b", group="shard-0"}', values: 0x20}
      - {series: 'hubbub_leader{instance="b", group="control"}', values: 1x20}
    alert_rule_test:
      - {alertname: HubbubNoLeader, eval_time: 12m}
      - alertname: HubbubNoLeader
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Groups with no leader: 1."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_calls_total{code="ok"}', values: 0+60x30}
      - {series: 'hubbub_calls_total{code="not_found"}', values: 0+60x30}
      - {series: 'hubbub_calls_total{code="unavailable"}', values: 0x10 120+120x19}
    alert_rule_test:
      - {alertname: HubbubCallsFailing, eval_time: 10m}
      - alertname: HubbubCallsFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "50% of calls fail through no fault of the caller."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_disk_full{instance="a"}', values: 0x10 1x9}
    alert_rule_test:
      - {alertname: HubbubDiskFull, eval_time: 10m}
      - alertname: HubbubDiskFull
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a has no room for writes."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_disk_bytes{instance="a", state="free"}', values: 20x15 10x14}
      - {series: 'hubbub_disk_bytes{instance="a", state="used"}', values: 80x15 90x14}
    alert_rule_test:
      - {alertname: HubbubDiskLow, eval_time: 15m}
      - alertname: HubbubDiskLow
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has 10% of its disk left."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_nodes{instance="a", state="down"}', values: 0x10 1x9}
      - {series: 'hubbub_nodes{instance="b", state="down"}', values: 0x10 1x9}
      - {series: 'hubbub_nodes{instance="a", state="live"}', values: 3x10 2x9}
    alert_rule_test:
      - {alertname: HubbubNodeDown, eval_time: 14m}
      - alertname: HubbubNodeDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Nodes that their peers cannot reach: 1."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_ready{instance="a"}', values: 1x10 0x9}
    alert_rule_test:
      - {alertname: HubbubNodeNotReady, eval_time: 14m}
      - alertname: HubbubNodeNotReady
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a runs but cannot serve."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_replicas_missing{group="control"}', values: 0x20 1x19}
      - {series: 'hubbub_replicas_missing{group="shard-0"}', values: 0x20 1x19}
    alert_rule_test:
      - {alertname: HubbubReplicaMissing, eval_time: 30m}
      - alertname: HubbubReplicaMissing
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Replicas that are silent or behind: 2."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_replica_lag{group="shard-0", replica="c"}', values: 500x15 20000x14}
    alert_rule_test:
      - {alertname: HubbubReplicaLagging, eval_time: 20m}
      - alertname: HubbubReplicaLagging
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, replica: c}
            exp_annotations: {summary: "c is far behind a leader."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_elections_total{instance="a", group="control"}', values: 0 1 2 3x17 4+1x19}
      - {series: 'hubbub_elections_total{instance="b", group="control"}', values: 0 1 2 3x17 4+1x19}
    alert_rule_test:
      - {alertname: HubbubFrequentElections, eval_time: 14m}
      - alertname: HubbubFrequentElections
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A group changed its leader more than 10 times in 15 minutes."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_commit_duration_seconds_bucket{instance="a", le="0.25"}', values: 0+100x15 1550+50x19}
      - {series: 'hubbub_commit_duration_seconds_bucket{instance="a", le="0.5"}', values: 0+100x35}
      - {series: 'hubbub_commit_duration_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x35}
    alert_rule_test:
      - {alertname: HubbubSlowCommits, eval_time: 15m}
      - alertname: HubbubSlowCommits
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Over 1% of commits on a take more than 250 ms."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_delivery_duration_seconds_bucket{instance="a", reader="waiting", le="1"}', values: 0+100x15 1550+50x19}
      - {series: 'hubbub_delivery_duration_seconds_bucket{instance="a", reader="waiting", le="2.5"}', values: 0+100x35}
      - {series: 'hubbub_delivery_duration_seconds_bucket{instance="a", reader="waiting", le="+Inf"}', values: 0+100x35}
      - {series: 'hubbub_delivery_duration_seconds_bucket{instance="a", reader="away", le="600"}', values: 0x35}
      - {series: 'hubbub_delivery_duration_seconds_bucket{instance="a", reader="away", le="+Inf"}', values: 0+100x35}
    alert_rule_test:
      - {alertname: HubbubSlowDelivery, eval_time: 15m}
      - alertname: HubbubSlowDelivery
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reader: waiting}
            exp_annotations: {summary: "Over 1% of rows on a take more than 1 s to reach a waiting reader."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_unread_rows{agents="online"}', values: 10x35 20000x34}
      - {series: 'hubbub_unread_rows{agents="offline"}', values: 50000x70}
    alert_rule_test:
      - {alertname: HubbubUnreadRows, eval_time: 60m}
      - alertname: HubbubUnreadRows
        eval_time: 67m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Agents that are online have 20000 rows unread."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_actor_restarts_total{instance="a"}', values: 0x10 1x9}
    alert_rule_test:
      - {alertname: HubbubActorRestarts, eval_time: 10m}
      - alertname: HubbubActorRestarts
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "An actor failed on a."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_exported_spans_total{outcome="ok"}', values: 0+100x40}
      - {series: 'hubbub_exported_spans_total{outcome="failed"}', values: 0x20 5+5x19}
    alert_rule_test:
      - {alertname: HubbubSpansLost, eval_time: 30m}
      - alertname: HubbubSpansLost
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Spans do not reach the collector."}

  - interval: 1m
    input_series:
      - {series: 'hubbub_exported_spans_total{outcome="failed"}', values: 0x40}
      - {series: 'hubbub_exported_spans_total{outcome="ok"}', values: 0+100x40}
      - {series: 'hubbub_exported_spans_total{outcome="dropped"}', values: 0x20 5+5x19}
    alert_rule_test:
      - {alertname: HubbubSpansLost, eval_time: 30m}
      - alertname: HubbubSpansLost
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Spans do not reach the collector."}
