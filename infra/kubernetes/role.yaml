# All that spotkeeper may do in a cluster. On EKS, access entries put the IAM role of `poll` in the group
# "spotkeeper-read", and that of `teardown` in "spotkeeper". Any other cluster also needs token.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spotkeeper-read
rules:
  - apiGroups: [""]
    resources: [nodes, persistentvolumes, pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spotkeeper-read
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: spotkeeper-read
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: spotkeeper-read}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: spotkeeper}
  - {kind: ServiceAccount, namespace: kube-system, name: spotkeeper-read}
  - {kind: ServiceAccount, namespace: kube-system, name: spotkeeper}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spotkeeper
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spotkeeper
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: spotkeeper
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: spotkeeper}
  - {kind: ServiceAccount, namespace: kube-system, name: spotkeeper}
