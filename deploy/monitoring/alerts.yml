# Prometheus alert rules for brokers that are scraped as the job "braid". docs/monitoring.md explains the metrics.
groups:
  - name: braid
    rules:
      - alert: BraidDown
        expr: up{job="braid"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that the broker runs, and that the scraper's user may still describe the broker.

      - alert: BraidRestarting
        expr: changes(braid_start_time_seconds[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has started {{ $value }} times in 30 minutes"
          description: The end of its log says why it stopped.

      - alert: BraidDiskFull
        expr: braid_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has less free space than storage.min_free"
          description: Add space, or run "braid doctor" to find the subscription that pins it.

      - alert: BraidDiskLow
        expr: braid_disk_free_bytes / braid_disk_bytes < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk free"
          description: Add space, shorten retention, or run "braid doctor".

      - alert: BraidDiskFillingUp
        expr: predict_linear(braid_disk_free_bytes[1h], 6 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will fill its disk within 6 hours"
          description: Compare braid_namespace_stored_bytes across namespaces, or run "braid doctor".

      - alert: BraidSlowDisk
        expr: sum without (protocol) (rate(braid_append_seconds_total[5m])) / sum without (protocol) (rate(braid_appends_total[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes {{ $value | humanizeDuration }} to store a batch"
          description: The disk is slow or overloaded, or a quota holds publishers back.

      - alert: BraidLagGrowing
        expr: braid_lag_max_messages > 10000 and deriv(braid_lag_max_messages[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} on {{ $labels.instance }} is {{ $value | humanize }} messages behind, and losing ground"
          description: '"braid subscriptions list" shows it first.'

      - alert: BraidLagUnattended
        expr: braid_lag_unattended_messages > 10000
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} messages on {{ $labels.instance }} wait for a {{ $labels.kind }} with no consumer"
          description: Start the consumer, or delete its subscription.

      - alert: BraidLagUnknown
        expr: braid_lag_known == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot measure all of its lag"
          description: The alerts on lag may stay silent meanwhile. Run "braid doctor".

      # The other reasons are what a client or an operator asked for.
      - alert: BraidDroppingMessages
        expr: increase(braid_messages_dropped_total{reason=~"overflowed|evicted|exhausted|denied|refused|undeliverable"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} dropped {{ $value | humanize }} messages as {{ $labels.reason }} in 10 minutes"
          description: docs/monitoring.md explains each reason.

      - alert: BraidQuotaRefusals
        expr: rate(braid_quota_refusals_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.quota }} quota keeps refusing requests on {{ $labels.instance }}"
          description: '"braid doctor" names the namespaces that are at a quota.'

      - alert: BraidLoginsRefused
        expr: sum without (method, protocol) (rate(braid_logins_total{outcome="refused"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanize }} logins a second"
          description: The log has their addresses and the causes.

      - alert: BraidSheddingConnections
        expr: increase(braid_pending_logins_shed_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has too many connections that have not logged in"
          description: If they are real clients, raise auth.max_pending_logins.

      - alert: BraidCertificateExpiring
        expr: braid_certificate_expiry_time_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.listener }} on {{ $labels.instance }} has {{ $value | humanizeDuration }} left"
          description: Replace its files. The broker needs no restart.

      - alert: BraidCertificateNotReloaded
        expr: braid_certificate_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.listener }} on {{ $labels.instance }} cannot use its changed TLS files"
          description: It keeps the earlier ones until it restarts, and would then not start. The log has the cause.

      - alert: BraidAuditLogFailing
        expr: increase(braid_audit_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log"
          description: The events are in the ordinary log meanwhile, with the cause.

      - alert: BraidMemoryHigh
        expr: braid_process_resident_bytes / braid_process_memory_limit_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory"
          description: Give it more, or limit connections and topics.

      - alert: BraidOpenFilesHigh
        expr: braid_process_open_files / braid_process_max_open_files > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its open files"
          description: Raise the hard limit. At the limit, new clients wait.
