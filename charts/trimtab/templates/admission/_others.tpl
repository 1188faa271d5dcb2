{{/* Writes to other kinds than pods. RBAC already holds each to a verb, and some to a name. */}}
{{- define "trimtab.policy.others" }}
{{- $hasQuota := has "quota" .executor.services }}
{{- $scales := .root.Values.cronhpa.enabled }}
resources:
  - {apiGroups: [""], resources: [nodes], operations: [UPDATE]}
  - {apiGroups: [""], resources: [configmaps, events], operations: [CREATE]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], operations: [CREATE]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets/status], operations: [UPDATE]}
  {{- if not .executor.serves }}
  - {apiGroups: [batch], resources: [cronjobs], operations: [UPDATE]}
  {{- end }}
  {{- if $scales }}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], operations: [UPDATE]}
  - {apiGroups: [autoscaling.alibabacloud.com], resources: [cronhorizontalpodautoscalers], operations: [UPDATE]}
  {{- end }}
  {{- if $hasQuota }}
  - {apiGroups: [""], resources: [resourcequotas], operations: [UPDATE]}
  - {apiGroups: [trimtab.io], resources: [dynamicquotas], operations: [UPDATE]}
  {{- end }}
rules:
  - when: variables.write == 'UPDATE nodes'
    mayChange: [spec.taints]
  - when: variables.write == 'UPDATE nodes'
    require: >-
      variables.new.spec.?taints.orValue([]).filter(taint, taint.key != 'trimtab.io/emptying' || taint.effect != 'PreferNoSchedule')
      == variables.old.spec.?taints.orValue([]).filter(taint, taint.key != 'trimtab.io/emptying')
    else: Trimtab may set and lift only the taint trimtab.io/emptying, as a preference
  # In any namespace, as a move that has begun can be ended anywhere.
  - when: variables.write == 'UPDATE poddisruptionbudgets/status'
    mayChange: [status.disruptedPods, status.disruptionsAllowed]
  - when: variables.write == 'UPDATE poddisruptionbudgets/status'
    require: variables.new.status.disruptionsAllowed <= variables.old.status.disruptionsAllowed
    else: Trimtab may not raise the disruptions that a PDB allows
  - when: variables.write == 'CREATE configmaps'
    require: variables.new.metadata.name == 'trimtab-state'
    else: Trimtab may create only the ConfigMap trimtab-state
  - when: variables.write == 'CREATE leases'
    require: variables.new.metadata.name.startsWith('trimtab-')
    else: Trimtab may create only its own Leases
  - when: variables.write == 'CREATE events'
    require: variables.new.?source.?component.orValue('') in ['trimtab', 'trimtab-scheduler']
    else: Trimtab may write Events only in its own name
  {{- if not .executor.serves }}
  - when: variables.write == 'UPDATE cronjobs'
    mayChange: [spec.suspend]
  {{- end }}
  {{- /* CronHPA and DynamicQuota go by their own objects, in any namespace. */}}
  {{- if $scales }}
  - when: variables.write == 'UPDATE horizontalpodautoscalers'
    mayChange: [spec.minReplicas, spec.maxReplicas, annotation trimtab.io/raised-max]
  # The original controller's CRD has no /status.
  - when: variables.write == 'UPDATE cronhorizontalpodautoscalers'
    require: >-
      variables.new.?spec == variables.old.?spec
      && variables.metadataChanges.all(each, each == 'annotation trimtab.io/applying')
    else: Trimtab may change only a CronHPA's status
  {{- end }}
  {{- if $hasQuota }}
  - when: variables.write == 'UPDATE resourcequotas'
    mayChange: [spec.hard, annotation trimtab.io/scaled-from]
  - when: variables.write == 'UPDATE dynamicquotas'
    mayChange: [metadata.finalizers]
  {{- end }}
{{- end }}
