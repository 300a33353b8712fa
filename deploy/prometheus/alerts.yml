groups:
  - name: reid
    rules:
      - alert: ReidLag
        expr: max by (stage) (reid_consumer_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} is over a minute behind.
          action: >-
            The trainer and the matcher wait for the slowest embedder, so look at the embedders first. If
            reid_embedder_thrift is above 1, add embedders or cores. After an outage, a lag that falls needs nothing.

      - alert: ReidStageStalled
        expr: min by (stage) (reid_stage_ready) == 0 or max by (stage) (reid_stage_idle_seconds) > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.stage }} is not at work.
          action: >-
            Its /readyz says what it is waiting for, and its log says why. Run `reid check` with its settings.
            Restarting it is safe at any moment.

      - alert: ReidStageMissing
        expr: (count(sum by (stage) (reid_partitions) > 0) or vector(0)) < 3
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The embedder, the trainer or the matcher is running nowhere.
          action: >-
            The dashboard's partitions panel shows which. Start it, or mend Prometheus's list of targets. Detections
            wait in their topic for `keep_detections`, six hours by default, and are lost after that.

      - alert: ReidStageRestarting
        expr: sum by (stage) (increase(reid_stage_restarts_total[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} keeps ending.
          action: >-
            Its log gives the cause before each restart. Status -9 with no cause is usually the memory limit. If the
            group keeps dropping it on a busy machine, raise `session_timeout`.

      - alert: ReidCameraSilent
        expr: >-
          max by (camera) (reid_camera_silence_seconds) > 3600
          and on () sum(increase(reid_links_total{reason="new"}[30m])) > 50
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Camera {{ $labels.camera }} has seen nobody for an hour, while others are busy.
          action: >-
            Check the camera, its detector and its producer, and look for its messages in the topic of rejections.
            If it watches a place where few people go, silence this alert for it.

      - alert: ReidClockSkew
        expr: max by (camera) (abs(reid_camera_clock_offset_seconds)) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The clock of camera {{ $labels.camera }} is over 30 s from the site's.
          action: >-
            The matcher allows for it, but that camera's first_seen and last_seen are wrong. Give it a time server.
            An offset of whole hours is a wrong time zone.

      - alert: ReidRejects
        expr: >-
          sum by (reason) (rate(reid_rejected_total[10m]))
          / on () group_left () (sum(rate(reid_detections_total[10m])) + sum(rate(reid_rejected_total[10m]))) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1 % of messages are rejected, with the reason {{ $labels.reason }}.
          action: >-
            Each record in the topic of rejections names its message's partition and offset, and what was wrong.
            Mend the sender. Messages that are sent again are taken in once.

      - alert: ReidModelRefused
        expr: sum(increase(reid_refused_models_total[3h])) > 3
        labels: {severity: warning}
        annotations:
          summary: New models keep being refused.
          action: >-
            They do worse than the one in use, which stays. Look for wrong labels in the console and withdraw them.
            If the cameras or the light have changed for good, back the site up and run `reid reset`.

      - alert: ReidDamagedRecord
        expr: >-
          sum(reid_refused_state_total) + sum(increase(reid_rejected_total{reason=~"record|internal"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A model, a state record or a message was set aside.
          action: >-
            Work goes on with the last good model and state. Check the brokers' disks, and that nothing else writes to
            the product's topics. The reason `internal` is a bug, and the log has the traceback to report.

      - alert: ReidLinksStopped
        expr: sum(rate(reid_links_total[10m])) == 0 and sum(rate(reid_detections_total[10m])) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Detections come in, and no links go out.
          action: >-
            Look at the matcher's lag and log, and at the rejections: a sender that has changed its network is
            rejected with the reason `embedding`. A camera that sees only one endless track does this too.

      - alert: ReidLinkRateCollapsed
        expr: >-
          sum(rate(reid_links_total{reason=~"match|merge"}[1h])) / sum(rate(reid_links_total[1h]))
          < 0.25 * sum(rate(reid_links_total{reason=~"match|merge"}[1d])) / sum(rate(reid_links_total[1d]))
          and sum(increase(reid_links_total[1h])) > 200
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The share of links that join two sightings is under a quarter of the day's.
          action: >-
            Look at recent crops in the console: a camera may have moved, fogged or turned to infrared. If it began
            with a new model, go back to an earlier one with `reid pin`.
