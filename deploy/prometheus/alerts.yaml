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
      - alert: TerretAgentLooping
        # A directive follows hints that were ignored. In shadow mode it is only counted.
        expr: sum by (client) (increase({__name__=~"terret_(loops|shadow)_total", kind="loop-directive"}[10m])) > 2
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.client }} is in a loop, and does not leave it. The console has its episodes."}
      - alert: TerretDenialBurst
        expr: sum by (client) (increase(terret_guard_hits_total{effect="deny", mode="on"}[5m])) > 5
        labels: {severity: warning}
        annotations: {summary: "Guards keep stopping the calls of {{ $labels.client }}. The agent is astray, or a rule is wrong."}
      - alert: TerretPolicyDrift
        # Each replica whose revision most of the others do not have. Of two that differ, that is both.
        expr: >-
          terret_policy_info * on (job, revision) group_left count by (job, revision) (terret_policy_info)
          <= on (job) group_left count by (job) (terret_policy_info) / 2
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} runs revision {{ $labels.revision }}, and other replicas do not."}
      - alert: TerretReloadFailing
        expr: terret_reload_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} runs on old files, since a new one is broken. Its log says which."}
      - alert: TerretRestartNeeded
        expr: terret_restart_needed == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "A change to the config of {{ $labels.instance }} needs a restart. Its log says which."}
      - alert: TerretStoreDown
        expr: terret_store_up == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot write to its store. Feedback is being refused."}
      - alert: TerretDroppingTurns
        expr: increase(terret_store_dropped_turns_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} served turns that it could not store."}
      - alert: TerretGuardBroken
        expr: sum by (guard) (increase(terret_guard_errors_total[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "The guard {{ $labels.guard }} cannot be evaluated. The console's Policies page says why."}
      - alert: TerretGuardToolMissing
        expr: min by (guard) (terret_guard_tool_missing) == 1
        for: 6h
        labels: {severity: warning}
        annotations: {summary: "No request has offered the tool that {{ $labels.guard }} guards. Has it been renamed?"}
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
