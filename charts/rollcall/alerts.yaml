# Prometheus rules for rollcall serve, scraped as the job rollcall with the default interval of 10m.
groups:
  - name: rollcall
    rules:
      # A verifier that is down posts nothing, so GitHub still shows its last verdict.
      - alert: RollcallHasGoneQuiet
        expr: >-
          rollcall_target_age_seconds{job="rollcall"} > 1500
          or up{job="rollcall"} == 0
          or absent(up{job="rollcall"})
        for: 5m
        annotations:
          summary: rollcall has stopped verifying {{ or $labels.target $labels.instance "anything" }}
      - alert: DeploymentHasFailed
        expr: max by (target, subject, code) (rollcall_target_problems{verdict="fail"}) > 0
        for: 5m
        annotations:
          summary: "{{ $labels.target }} fails with {{ $labels.code }}{{ with $labels.subject }} in {{ . }}{{ end }}"
      # This also covers a failure whose code changes too often for the alert above.
      - alert: DeploymentIsOutOfSync
        expr: sum by (target) (rollcall_target_verdict{verdict=~"fail|unknown"}) > 0
        for: 15m
        annotations:
          summary: "{{ $labels.target }} has failed, or cannot be read"
      # The service waits for ever for a run that nobody confirms.
      - alert: DeploymentIsStuck
        expr: sum by (target) (rollcall_target_verdict{verdict=~"fail|unknown|pending"}) > 0
        for: 6h
        annotations:
          summary: "{{ $labels.target }} has not passed for six hours"
      - alert: RollcallCannotPost
        expr: increase(rollcall_post_errors_total[15m]) > 0
        for: 20m
        annotations:
          summary: The statuses and gates of {{ $labels.target }} on GitHub may be wrong
      - alert: RollcallCannotNotify
        expr: max by (target) (rollcall_notifications_waiting) > 0
        for: 10m
        annotations:
          summary: The receiver of notifications has not been told that the verdict of {{ $labels.target }} has changed
