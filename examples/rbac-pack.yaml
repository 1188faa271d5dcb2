# Add this to rbac.yaml for `trimtab run --apply --strategy pack`, which taints the nodes that it empties.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: trimtab-pack}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: trimtab-pack}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trimtab-pack}
subjects: [{kind: ServiceAccount, name: trimtab-standalone, namespace: trimtab}]
