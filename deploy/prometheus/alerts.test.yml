# promtool test rules alerts.test.yml
# Each case is healthy at first, so it shows both that its alert keeps quiet and that it fires.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'reid_consumer_lag_seconds{stage="embedder"}', values: 1x10 90x2 1x10 90x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidLag",alertstate="firing"}', eval_time: 13m}
      - expr: count by (stage) (ALERTS{alertname="ReidLag",alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{stage="embedder"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'reid_stage_ready{stage="trainer"}', values: 1x10 0x10}
      - {series: 'reid_stage_ready{stage="matcher"}', values: 1x21}
      - {series: 'reid_stage_idle_seconds{stage="matcher"}', values: 0x10 60+60x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidStageStalled"}', eval_time: 10m}
      - expr: count by (stage) (ALERTS{alertname="ReidStageStalled",alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{stage="trainer"}', value: 1}, {labels: '{stage="matcher"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'reid_partitions{stage="embedder"}', values: 6x20}
      - {series: 'reid_partitions{stage="trainer"}', values: 4x10 stale}
      - {series: 'reid_partitions{stage="matcher"}', values: 4x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidStageMissing"}', eval_time: 10m}
      - expr: count(ALERTS{alertname="ReidStageMissing",alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="ReidStageMissing",alertstate="firing"})
        eval_time: 60m # When nothing at all is scraped.
        exp_samples: [{value: 1}]

  - interval: 1m
    input_series:
      - {series: 'reid_stage_restarts_total{stage="matcher"}', values: 0x10 1x20 2+1x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidStageRestarting"}', eval_time: 30m}
      - expr: count(ALERTS{alertname="ReidStageRestarting",alertstate="firing"})
        eval_time: 42m
        exp_samples: [{value: 1}]

  - interval: 1m
    input_series:
      - {series: 'reid_camera_silence_seconds{camera="dock"}', values: 0+60x180}
      - {series: 'reid_camera_silence_seconds{camera="lobby"}', values: 5x180}
      - {series: 'reid_links_total{reason="new"}', values: 0x120 0+10x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidCameraSilent"}', eval_time: 120m} # At night every camera is silent.
      - expr: count by (camera) (ALERTS{alertname="ReidCameraSilent",alertstate="firing"})
        eval_time: 180m
        exp_samples: [{labels: '{camera="dock"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'reid_camera_clock_offset_seconds{camera="dock"}', values: -10x20 -3600x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidClockSkew"}', eval_time: 20m}
      - expr: count by (camera) (ALERTS{alertname="ReidClockSkew",alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{camera="dock"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: reid_detections_total, values: 0+1000x30 30000x30}
      - {series: 'reid_rejected_total{reason="time"}', values: 0+1x30 30+1000x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidRejects"}', eval_time: 30m}
      - expr: count by (reason) (ALERTS{alertname="ReidRejects",alertstate="firing"})
        eval_time: 60m
        exp_samples: [{labels: '{reason="time"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: reid_refused_models_total, values: 0x60 1x60 2x20 3x20 4x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidModelRefused"}', eval_time: 120m}
      - expr: count(ALERTS{alertname="ReidModelRefused",alertstate="firing"})
        eval_time: 180m
        exp_samples: [{value: 1}]

  - interval: 1m
    input_series:
      - {series: reid_refused_state_total, values: 0x100 1x10}
      - {series: 'reid_rejected_total{reason="record"}', values: 0x10 1x100}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidDamagedRecord"}', eval_time: 10m}
      - expr: count(ALERTS{alertname="ReidDamagedRecord",alertstate="firing"})
        eval_time: 15m
        exp_samples: [{value: 1}]
      - {expr: 'ALERTS{alertname="ReidDamagedRecord"}', eval_time: 90m}
      - expr: count(ALERTS{alertname="ReidDamagedRecord",alertstate="firing"})
        eval_time: 105m
        exp_samples: [{value: 1}]

  - interval: 1m
    input_series:
      - {series: reid_detections_total, values: 0x30 0+600x60}
      - {series: 'reid_links_total{reason="new"}', values: 0x30 0+10x20 200x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidLinksStopped"}', eval_time: 30m}
      - {expr: 'ALERTS{alertname="ReidLinksStopped"}', eval_time: 50m}
      - expr: count(ALERTS{alertname="ReidLinksStopped",alertstate="firing"})
        eval_time: 90m
        exp_samples: [{value: 1}]

  - interval: 5m
    input_series:
      - {series: 'reid_links_total{reason="new"}', values: 0+50x150}
      - {series: 'reid_links_total{reason="match"}', values: 0+50x120 6000+1x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReidLinkRateCollapsed"}', eval_time: 10h}
      - expr: count(ALERTS{alertname="ReidLinkRateCollapsed",alertstate="firing"})
        eval_time: 12h
        exp_samples: [{value: 1}]
