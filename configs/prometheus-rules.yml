# Sample alert rules for kbenchd's /metrics; see docs/how-to/monitoring.md.
# They take the scrape job to be named kbenchd.
# Check a change with: promtool check rules prometheus-rules.yml
groups:
  - name: kbenchd
    rules:
      - alert: KbenchdDown
        expr: up{job="kbenchd"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "kbenchd at {{ $labels.instance }} does not answer"

      - alert: KbenchdDeviceUnusable
        expr: kbenchd_device_usable == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} cannot be used; the Devices page says why"

      - alert: KbenchdJobStalled
        # Longer than any one case may take, with its compiling and tuning. A wait in Slurm's queue
        # counts too, so allow more on a busy cluster.
        expr: kbenchd_jobs{state="running"} > 0 and ignoring (state) changes(kbenchd_queue_cases[1h]) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A job is running, but no case has ended for over an hour"

      - alert: KbenchdQueueSlow
        expr: kbenchd_queue_oldest_job_age_seconds > 12 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A job has been waiting for {{ $value | humanizeDuration }}"

      - alert: KbenchdScheduledRunFailed
        expr: kbenchd_schedule_last_run_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "The scheduled run of {{ $labels.project }}/{{ $labels.suite }} failed"

      - alert: KbenchdScheduledRunLate
        # For a daily schedule. Give one that rests at weekends, or a weekly one, a rule of its own.
        expr: time() - kbenchd_schedule_last_done_timestamp_seconds > 36 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }}/{{ $labels.suite }} last finished {{ $value | humanizeDuration }} ago"

      - alert: KbenchdDeliveriesFailing
        expr: kbenchd_deliveries{state="failed"} > 0 or kbenchd_destination_working == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Messages are not reaching {{ $labels.destination }}"

      - alert: KbenchdChangeUntriaged
        expr: kbenchd_alerts{state="open", kind!="improvement"} > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Alerts of the kind {{ $labels.kind }} have been open for a day"
