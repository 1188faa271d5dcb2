{{/* In a dry run without cronhpa it is idle, and gets no rights. */}}
{{- define "trimtab.rights.executor" }}
cluster:
{{- if (.values.cronhpa).enabled }}
  {{- include "trimtab.rules.cronhpas" "get, list" }}
  {{- include "trimtab.rules.cronStatus" . }}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, patch]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- if .settings.apply }}
  {{- include "trimtab.rules.guards" . }}
  {{- include "trimtab.rules.executorsAndPauses" . }}
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [get]}
  {{- if include "trimtab.packs" .settings }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
home:
  {{- include "trimtab.rules.pacing" . }}
  {{- include "trimtab.rules.lease" "executor" }}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [trimtab-state], verbs: [get, patch]}
workloads:
  {{- include "trimtab.rules.finishMoves" . }}
  - {apiGroups: [""], resources: [pods], verbs: [create]}
{{- end }}
{{- end }}

{{/* Takes the settings. Not empty if pack is on, which taints the nodes that it empties. */}}
{{- define "trimtab.packs" }}
  {{- if has "pack" (include "trimtab.strategies" . | fromJsonArray) }}true{{ end }}
{{- end }}

{{/* What it takes to end a move that has begun. */}}
{{- define "trimtab.rules.finishMoves" }}
  - {apiGroups: [""], resources: [pods], verbs: [get, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets/status], verbs: [patch]}
  - {apiGroups: [""], resources: [services], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
{{- end }}
