---
# For `promtool test rules`. One site is well and one is ill, and each alert fires only for the second.
rule_files: [../../monitoring/alerts.yml]
evaluation_interval: 5m
tests:
  - name: a healthy site, with an elastic fleet that is mostly off
    interval: 1m
    input_series:
      - {series: 'up{job="roost"}', values: 1x9 0x2 1x90}
      - {series: 'roost_nodes{state="up"}', values: 4x100}
      - {series: 'roost_nodes{state="off"}', values: 90x100}
      - {series: 'roost_nodes{state="absent"}', values: 0x9 3x5 0x90}
      - {series: 'roost_jobs{state="waiting",queue="q",group="g"}', values: 9x100}
      - {series: 'roost_jobs{state="running",queue="q",group="g"}', values: 0x100}
      - {series: 'roost_jobs{state="lost",queue="q",group="g"}', values: 0x100}
      - {series: 'roost_job_starts_total{queue="q"}', values: 0+20x100}
      - {series: 'roost_job_endings_total{queue="q",outcome="failed"}', values: 0+5x100}
      - {series: 'roost_job_endings_total{queue="q",outcome="completed"}', values: 0+15x100}
      - {series: 'roost_head_commit_seconds_bucket{le="0.5"}', values: 0+99x100}
      - {series: 'roost_head_commit_seconds_bucket{le="1.0"}', values: 0+100x100}
      - {series: 'roost_head_commit_seconds_bucket{le="+Inf"}', values: 0+100x100}
      - {series: 'roost_head_loop_lag_seconds_bucket{le="0.5"}', values: 0+60x100}
      - {series: 'roost_head_loop_lag_seconds_bucket{le="+Inf"}', values: 0+60x100}
      - {series: roost_head_start_timestamp_seconds, values: 0x70 4200x30}
      - {series: roost_site_paused, values: 0x100}
      - {series: roost_agents_absent, values: 0x100}
      - {series: roost_standbys_absent, values: 0x9 1x5 0x90}
      - {series: roost_mail_failing, values: 0x100}
      - {series: 'roost_pool_accounts_busy{pool="p"}', values: 5x100}
      - {series: 'roost_pool_accounts{pool="p"}', values: 10x100}
      - {series: roost_certificate_expiry_timestamp_seconds, values: 0x5 9000000x100}
      - {series: roost_scrape_token_expiry_timestamp_seconds, values: 9000000x100}
      - {series: roost_last_backup_timestamp_seconds, values: 0x100}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 90m, exp_samples: []}

  - name: a site where everything is wrong
    interval: 1m
    input_series:
      - {series: 'up{job="roost"}', values: 0x100}
      - {series: 'roost_nodes{state="up"}', values: 4x100}
      - {series: 'roost_nodes{state="off"}', values: 90x100}
      - {series: 'roost_nodes{state="absent"}', values: 4x100}
      - {series: 'roost_jobs{state="waiting",queue="q",group="g"}', values: 9x100}
      - {series: 'roost_jobs{state="running",queue="q",group="(none)"}', values: 0x100}
      - {series: 'roost_jobs{state="lost",queue="q",group="g"}', values: 2x100}
      - {series: 'roost_job_starts_total{queue="q"}', values: 7x100}
      - {series: 'roost_job_endings_total{queue="q",outcome="failed"}', values: 0+5x100}
      - {series: 'roost_job_endings_total{queue="q",outcome="completed"}', values: 0+1x100}
      - {series: 'roost_head_commit_seconds_bucket{le="0.5"}', values: 0+10x100}
      - {series: 'roost_head_commit_seconds_bucket{le="1.0"}', values: 0+100x100}
      - {series: 'roost_head_commit_seconds_bucket{le="+Inf"}', values: 0+100x100}
      - {series: 'roost_head_loop_lag_seconds_bucket{le="0.5"}', values: 0+10x100}
      - {series: 'roost_head_loop_lag_seconds_bucket{le="1.0"}', values: 0+30x100}
      - {series: 'roost_head_loop_lag_seconds_bucket{le="+Inf"}', values: 0+30x100}
      - {series: roost_head_start_timestamp_seconds, values: 0+60x100}
      - {series: roost_site_paused, values: 0x100}
      - {series: roost_agents_absent, values: 1x100}
      - {series: roost_standbys_absent, values: 1x100}
      - {series: roost_mail_failing, values: 1x100}
      - {series: 'roost_pool_accounts_busy{pool="p"}', values: 10x100}
      - {series: 'roost_pool_accounts{pool="p"}', values: 10x100}
      - {series: roost_certificate_expiry_timestamp_seconds, values: 900000x100}
      - {series: roost_scrape_token_expiry_timestamp_seconds, values: 900000x100}
      - {series: roost_last_backup_timestamp_seconds, values: -200000x100}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 16}]
    alert_rule_test:
      - eval_time: 35m
        alertname: RoostNodesUnavailable
        exp_alerts:
          - exp_labels: {severity: warning, state: absent}
            exp_annotations: {summary: "Workers that are absent: 4. `roost status` names them."}
      - eval_time: 15m
        alertname: RoostManyNodesUnavailable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 50% of the workers are absent or unhealthy.}
