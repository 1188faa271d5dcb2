{{/*
The uninstall hook. Its account and roles are hooks too, so they exist only while it runs. That lets
a dry run hold no right to touch a pod, and still end the moves begun before apply was turned off.
*/}}
{{- define "trimtab.cleanup" }}
{{- $hook := dict "root" .root "component" "cleanup" "values" .values "settings" .settings }}
{{- $_ := set $hook "name" (include "trimtab.name" $hook) }}
{{- $_ := set $hook "rights" (include "trimtab.cleanup.rights" . | fromYaml) }}
{{- $_ := set $hook "annotations" (dict
  "helm.sh/hook" "pre-delete"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded"
  "helm.sh/hook-weight" "0") }}
{{- include "trimtab.account" $hook }}
{{- $_ := set $hook.annotations "helm.sh/hook-weight" "1" }}
---
apiVersion: batch/v1
kind: Job
{{ include "trimtab.metadata" (list $hook $hook.name .root.Release.Namespace) }}
spec:
  backoffLimit: 2
  {{- /* Helm leaves a failed hook behind, for its log. */}}
  activeDeadlineSeconds: 1800
  ttlSecondsAfterFinished: 86400
  template:
    {{- $pod := dict "args" (list "cleanup" "--stop" .name) "configMap" (print .name "-settings") "serves" false }}
    {{- include "trimtab.pod" (list $hook $pod) | nindent 4 }}
{{- end }}

{{- define "trimtab.cleanup.rights" }}
cluster:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [get]}
  {{- if include "trimtab.packs" .settings }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
  {{- end }}
  {{- include "trimtab.rules.executorLeases" . }}
home:
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [{{ quote .name }}], verbs: [get, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [trimtab-executor], verbs: [get]}
workloads:
  {{- include "trimtab.rules.finishMoves" . }}
{{- end }}
