# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a loop that goes on, on any replica and in any mode, and not one that the agent leaves
    interval: 1m
    input_series:
      - {series: 'terret_loops_total{client="stuck", instance="a", kind="loop-directive"}', values: 0x4 2x30}
      - {series: 'terret_loops_total{client="stuck", instance="b", kind="loop-directive"}', values: 0x4 2x30}
      - {series: 'terret_shadow_total{client="watched", layer="regulation", kind="loop-directive"}', values: 0x4 4x30}
      - {series: 'terret_loops_total{client="obeys", kind="loop-directive"}', values: 0x4 1x30}
      - {series: 'terret_loops_total{client="obeys", kind="loop-hint"}', values: 0+5x35}
    alert_rule_test:
      - {eval_time: 4m, alertname: TerretAgentLooping}
      - eval_time: 6m
        alertname: TerretAgentLooping
        exp_alerts:
          - exp_labels: {client: stuck, severity: warning}
            exp_annotations: {summary: "stuck is in a loop, and does not leave it. The console has its episodes."}
          - exp_labels: {client: watched, severity: warning}
            exp_annotations: {summary: "watched is in a loop, and does not leave it. The console has its episodes."}
      - {eval_time: 20m, alertname: TerretAgentLooping}

  - name: a burst of denials, and not a trickle, a guard in shadow, a retry or a restart
    interval: 1m
    input_series:
      - {series: 'terret_guard_hits_total{client="astray", effect="deny", mode="on"}', values: 0x9 8x20}
      - {series: 'terret_guard_hits_total{client="trickle", effect="deny", mode="on"}', values: 0+0.5x30}
      - {series: 'terret_guard_hits_total{client="watched", effect="deny", mode="shadow"}', values: 0+9x30}
      - {series: 'terret_guard_hits_total{client="retried", effect="retry", mode="on"}', values: 0+9x30}
      - {series: 'terret_guard_hits_total{client="restarted", effect="deny", mode="on"}', values: 90x9 0x20}
    alert_rule_test:
      - eval_time: 11m
        alertname: TerretDenialBurst
        exp_alerts:
          - exp_labels: {client: astray, severity: warning}
            exp_annotations: {summary: "Guards keep stopping the calls of astray. The agent is astray, or a rule is wrong."}
      - {eval_time: 20m, alertname: TerretDenialBurst}

  - name: the replica that is left behind, and not one that is a little late or in another job
    interval: 1m
    input_series:
      - {series: 'terret_policy_info{job="terret", instance="a", revision="old"}', values: 1x4 stale}
      - {series: 'terret_policy_info{job="terret", instance="a", revision="new"}', values: _x5 1x20}
      - {series: 'terret_policy_info{job="terret", instance="b", revision="old"}', values: 1x6 stale}
      - {series: 'terret_policy_info{job="terret", instance="b", revision="new"}', values: _x7 1x18}
      - {series: 'terret_policy_info{job="terret", instance="c", revision="old"}', values: 1x25}
      - {series: 'terret_policy_info{job="staging", instance="d", revision="next"}', values: 1x25}
    alert_rule_test:
      - {eval_time: 9m, alertname: TerretPolicyDrift}
      - eval_time: 15m
        alertname: TerretPolicyDrift
        exp_alerts:
          - exp_labels: {job: terret, instance: c, revision: old, severity: warning}
            exp_annotations: {summary: "c runs revision old, and other replicas do not."}

  - name: both of two replicas that differ
    interval: 1m
    input_series:
      - {series: 'terret_policy_info{job="terret", instance="a", revision="new"}', values: 1x10}
      - {series: 'terret_policy_info{job="terret", instance="b", revision="old"}', values: 1x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: TerretPolicyDrift
        exp_alerts:
          - exp_labels: {job: terret, instance: a, revision: new, severity: warning}
            exp_annotations: {summary: "a runs revision new, and other replicas do not."}
          - exp_labels: {job: terret, instance: b, revision: old, severity: warning}
            exp_annotations: {summary: "b runs revision old, and other replicas do not."}

  - name: a file that stays broken or a restart that stays due, and not a slip that is mended at once
    interval: 1m
    input_series:
      - {series: 'terret_reload_failing{instance="a"}', values: 0 1x20}
      - {series: 'terret_reload_failing{instance="b"}', values: 0x5 1 1 0x15}
      - {series: 'terret_restart_needed{instance="a"}', values: 0x20}
      - {series: 'terret_restart_needed{instance="b"}', values: 1x20}
    alert_rule_test:
      - eval_time: 7m
        alertname: TerretReloadFailing
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a runs on old files, since a new one is broken. Its log says which."}
      - eval_time: 16m
        alertname: TerretRestartNeeded
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations: {summary: "A change to the config of b needs a restart. Its log says which."}

  - name: a guard's first error, and a tool that no replica has been offered
    interval: 1m
    input_series:
      - {series: 'terret_guard_errors_total{guard="broken"}', values: 0x4 1x30}
      - {series: 'terret_guard_errors_total{guard="sound"}', values: 0x35}
      - {series: 'terret_guard_tool_missing{guard="stale", instance="a"}', values: 1x400}
      - {series: 'terret_guard_tool_missing{guard="rare", instance="a"}', values: 1x400}
      - {series: 'terret_guard_tool_missing{guard="rare", instance="b"}', values: 0x400}
    alert_rule_test:
      - eval_time: 6m
        alertname: TerretGuardBroken
        exp_alerts:
          - exp_labels: {guard: broken, severity: warning}
            exp_annotations: {summary: "The guard broken cannot be evaluated. The console's Policies page says why."}
      - eval_time: 370m
        alertname: TerretGuardToolMissing
        exp_alerts:
          - exp_labels: {guard: stale, severity: warning}
            exp_annotations: {summary: "No request has offered the tool that stale guards. Has it been renamed?"}
