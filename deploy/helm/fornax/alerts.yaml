# Alerts for Prometheus. Use this as a rule file; the chart also makes its PrometheusRule from it.
#
# A counter is first exported with the value 1, and increase() does not see that step. So the alerts
# for which a single event matters also fire while their counter is new.
groups:
  - name: fornax
    rules:
      - alert: FornaxDataLoss
        expr: >-
          increase(fornax_requests_total{code="data_loss"}[15m]) > 0
          or fornax_requests_total{code="data_loss"} unless fornax_requests_total{code="data_loss"} offset 15m
        labels: {severity: critical}
        annotations: {summary: Stored data is damaged}
      - alert: FornaxProfilesSetAside
        expr: fornax_store_aside_bytes{reason="waiting"} > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: A damaged block keeps new profiles out of queries}
      - alert: FornaxRequestsFail
        expr: rate(fornax_requests_total{code=~"unavailable|internal"}[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The disk or the bucket fails, or sealing is behind"}
      - alert: FornaxRequestsMeetLimit
        expr: rate(fornax_requests_total{code="resource_exhausted"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Requests meet a limit or lack memory}
      - alert: FornaxChoresFail
        expr: rate(fornax_store_chore_failures_total[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Sealing, merging or retention fails; the log says why"}
      - alert: FornaxRetentionTookMuch
        expr: >-
          delta(fornax_store_aside_bytes{reason="expired"}[1h]) > ignoring (reason) fornax_store_block_bytes
        labels: {severity: warning}
        annotations: {summary: Retention removed over half of the data in an hour; it stays in the trash for a day}
      - alert: FornaxLogsNotSealed
        expr: >-
          max by (namespace, job) (min_over_time(fornax_store_logs[30m]))
          > 2 * count by (namespace, job) (fornax_build_info{role=~"all|writer"})
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Logs are not being sealed}
      - alert: FornaxBlocksPileUp
        expr: min_over_time(fornax_store_blocks[2h]) > 1.5 * max_over_time(fornax_store_blocks[2h] offset 6h) + 50
        labels: {severity: warning}
        annotations: {summary: "Merging does not keep up, or no compactor runs"}
      - alert: FornaxPushesRefused
        expr: rate(fornax_ingest_refused_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A service's pushes are refused; the label says which}
      - alert: FornaxTenantMeetsLimit
        expr: rate(fornax_tenant_refusals_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A tenant meets one of its limits; the labels say which}
      - alert: FornaxLimitsFileBad
        expr: fornax_limits_file_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The limits file is bad or missing; the previous limits apply, and a restart would fail"}
      - alert: FornaxNothingArrives
        expr: >-
          count by (namespace, job) (fornax_build_info{role=~"all|writer"})
          unless sum by (namespace, job) (rate(fornax_ingest_profiles_total[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: No profiles are arriving}
      - alert: FornaxScrapeFails
        expr: fornax_scrape_up == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A scraped instance gives no profiles; the log says why}
      - alert: FornaxRulesLag
        expr: fornax_rules_lag_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The metrics of rules are behind, so alerts on them may stay silent"}
      - alert: FornaxRulesFail
        expr: rate(fornax_rules_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Rules cannot be read, evaluated or sent; the log says why"}
      - alert: FornaxRulesDropMinutes
        expr: >-
          increase(fornax_rules_dropped_total[15m]) > 0
          or fornax_rules_dropped_total > 0 unless fornax_rules_dropped_total offset 15m
        labels: {severity: warning}
        annotations: {summary: A recording rule's metric has a gap that will not be filled}
      - alert: FornaxRulesMissProfiles
        expr: increase(fornax_rules_late_profiles_total[15m]) > 0
        labels: {severity: info}
        annotations: {summary: "Profiles arrive later than --rule-delay, so the metrics of rules are too low"}
      - alert: FornaxQueriesWaitForMemory
        expr: rate(fornax_query_memory_waits_total[15m]) > 0
        for: 30m
        labels: {severity: info}
        annotations: {summary: Large queries wait for each other because memory is short}
      - alert: FornaxMemoryFull
        expr: fornax_memory_used_bytes / fornax_memory_limit_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Memory is nearly full, so queries may be refused"}
      - alert: FornaxSlowLogWrites
        expr: histogram_quantile(0.9, rate(fornax_store_log_write_duration_seconds_bucket[10m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Syncs are slow, and every push waits for one"}
