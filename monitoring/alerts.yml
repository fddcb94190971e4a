---
# Alert rules for Prometheus. They expect the scrape job to be called roost. See docs/metrics.md.
groups:
  - name: roost
    rules:
      - alert: RoostUnreachable
        expr: up{job="roost"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The head or its portal is down, its disk is full, or the token is refused. Run `roost status`.

      - alert: RoostNodesUnavailable
        expr: roost_nodes{state=~"absent|unhealthy"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Workers that are {{ $labels.state }}: {{ $value }}. `roost status` names them."

      - alert: RoostManyNodesUnavailable
        expr: >-
          sum without (state) (roost_nodes{state=~"absent|unhealthy"})
          / sum without (state) (roost_nodes{state!="off"}) > 0.25
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the workers are absent or unhealthy."

      - alert: RoostAgentAbsent
        expr: roost_agents_absent > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Hosts whose agent is not connected: {{ $value }}. Nobody can submit there."

      - alert: RoostNothingRuns
        expr: >-
          sum without (state, queue, group) (roost_jobs{state="waiting"}) > 0
          and sum without (state, queue, group) (roost_jobs{state="running"}) == 0
          and sum without (queue) (increase(roost_job_starts_total[15m])) == 0
          and roost_site_paused == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait, yet none runs or starts. Ask `roost why` about one.

      - alert: RoostJobsLost
        expr: sum without (state, queue, group) (roost_jobs{state="lost"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Jobs that are lost with their workers: {{ $value }}."

      - alert: RoostJobsFailing
        expr: >-
          sum without (outcome) (increase(roost_job_endings_total{outcome=~"failed|held"}[1h])) > 50
          and sum without (outcome) (increase(roost_job_endings_total{outcome=~"failed|held"}[1h]))
          > sum without (outcome) (increase(roost_job_endings_total{outcome="completed"}[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most jobs of queue {{ $labels.queue }} fail or are held. One bad worker can cause that.

      - alert: RoostCommitsSlow
        expr: histogram_quantile(0.9, rate(roost_head_commit_seconds_bucket[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Commits take over half a second, and every command waits for one. Check the head's disk.

      - alert: RoostHeadOverloaded
        expr: histogram_quantile(0.9, rate(roost_head_loop_lag_seconds_bucket[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The head is over half a second behind. Check its host's CPU and memory.

      - alert: RoostHeadRestarting
        expr: changes(roost_head_start_timestamp_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: The head keeps restarting. See `journalctl -u roost-head`.

      - alert: RoostStandbyAbsent
        expr: roost_standbys_absent > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No head could take over. See `systemctl status roost-head` on the standby.

      - alert: RoostMailFailing
        expr: roost_mail_failing == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The head cannot send mail. `roost status` says why.

      - alert: RoostPoolAccountsLow
        expr: roost_pool_accounts_busy / roost_pool_accounts > 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has few accounts left for new grid users.

      - alert: RoostCertificateExpiring
        expr: (roost_certificate_expiry_timestamp_seconds > 0) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: A node's certificate expires within 30 days. Run site.yml to renew it.

      - alert: RoostScrapeTokenExpiring
        expr: roost_scrape_token_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The scrape's token expires within 14 days. Make another with `roost token create --metrics`.

      - alert: RoostBackupOld
        expr: time() - roost_last_backup_timestamp_seconds > 2 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The store has had no backup for two days. Run backup.yml.
