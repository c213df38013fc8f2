groups:
  - name: terret
    rules:
      - alert: TerretDown
        expr: up{job="terret"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot be scraped."}
      - alert: TerretErrors
        expr: sum(rate(terret_requests_total{status=~"5.."}[5m])) / sum(rate(terret_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 5% of requests end in a 5xx. The model server is failing, or Terret is overloaded."}
      - alert: TerretReloadFailing
        expr: terret_reload_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} runs on old policies, since a file is broken. Run terret check."}
      - alert: TerretStoreDown
        expr: terret_store_up == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot write to its store. Feedback is being refused."}
      - alert: TerretDroppingTurns
        expr: increase(terret_store_dropped_turns_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} served turns that it could not store."}
      - alert: TerretLayerFaults
        expr: sum by (layer) (increase(terret_layer_faults_total[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.layer }} layer raised and was passed over. The log says where."}
      - alert: TerretSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(terret_added_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Terret adds over 100 ms to one turn in twenty. Add a replica."}
      - alert: TerretManyExtraCalls
        expr: sum(rate(terret_extra_calls_total[15m])) / sum(rate(terret_turns_total[15m])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "There is an extra model call for every second turn. terret report shows which rule asks for them."}
