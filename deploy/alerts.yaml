# Example Prometheus rules. Scrape /metrics of every replica, as the job "hooke", with a viewer key as the bearer.
# Counters are per replica, so they are summed; every replica reports every pool, so pools take the maximum.
groups:
  - name: hooke
    rules:
      - alert: HookeReplicaNotReady
        expr: up{job="hooke"} == 0 or hooke_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down or cannot reach its database"

      - alert: HookeTicketsLate
        expr: |
          sum by (workflow) (rate(hooke_tickets_late_total[15m]))
            / sum by (workflow) (rate(hooke_tickets_created_total[15m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Tickets of {{ $labels.workflow }} miss their deadlines at {{ $value | humanizePercentage }} of their arrival rate"

      - alert: HookeTicketsFailing
        expr: |
          sum by (workflow) (rate(hooke_tickets_finished_total{status="failed"}[15m]))
            / sum by (workflow) (rate(hooke_tickets_finished_total[15m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tickets of {{ $labels.workflow }} fail"

      - alert: HookePoolHasNoEngine
        expr: max by (pool) (hooke_pool_ready) > 0 and max by (pool) (hooke_pool_slots) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} tasks wait in {{ $labels.pool }}, which has no engine"

      - alert: HookePoolOverloaded
        expr: max by (pool) (avg_over_time(hooke_pool_overloaded[10m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pool }} needs more slots, even with the shortest budgets"

      - alert: HookeEnginesFailing
        expr: |
          sum by (pool) (rate(hooke_attempts_total{result=~"failed|timed_out|unreachable"}[5m]))
            / sum by (pool) (rate(hooke_attempts_total[5m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.pool }} fail"

      - alert: HookeTicketsQuarantined
        expr: max(hooke_quarantined_tickets) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} tickets have been set aside; list them with /v1/tickets?quarantined=true"

      - alert: HookeCommitsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(hooke_commit_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One commit in a hundred takes over {{ $value | humanizeDuration }}; look at the database's disk"

      - alert: HookeRefusingRequests
        expr: sum by (code) (rate(hooke_problems_total{code=~"overloaded|unavailable|internal"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests keep being refused as {{ $labels.code }}"
