# Prometheus rules for rollcall serve, scraped as the job rollcall with the default interval of 10m.
groups:
  - name: rollcall
    rules:
      # A verifier that is down posts nothing, so GitHub still shows its last verdict.
      - alert: RollcallHasGoneQuiet
        expr: absent(rollcall_target_age_seconds{job="rollcall"}) or rollcall_target_age_seconds{job="rollcall"} > 1500
        for: 5m
        annotations:
          summary: rollcall has stopped verifying {{ or $labels.target "anything" }}
      - alert: DeploymentIsOutOfSync
        expr: sum by (target) (rollcall_target_verdict{verdict=~"fail|unknown"}) > 0
        for: 15m
        annotations:
          summary: "{{ $labels.target }} has failed, or cannot be read"
      - alert: RollcallCannotPost
        expr: increase(rollcall_post_errors_total[15m]) > 0
        for: 20m
        annotations:
          summary: The statuses and gates of {{ $labels.target }} on GitHub may be wrong
