# Reading Helm's records means reading Secrets, and RBAC cannot narrow that to Helm's own. So this
# file grants that only where you apply it. Apply it unchanged to the namespace rollcall, which it
# creates, and to each release's:
#
#   for ns in rollcall apps kube-system; do kubectl apply -n "$ns" -f rbac.yaml; done
#
# The group rollcall gets these rights; eks-access.tf gives it to a workflow. So does the account rollcall, for a
# pod in the namespace rollcall, or in a release's own.
#
# A report names any kind that is missing, with the YAML that grants it. Many operators add theirs to the role view:
#
#   kubectl create rolebinding rollcall-view -n apps --clusterrole view --group rollcall
#
# watch is optional. Without it, a wait polls.
apiVersion: v1
kind: Namespace
metadata:
  name: rollcall
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollcall
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-namespaced
rules:
  # What rollcall itself reads.
  - apiGroups: [""]
    resources: [secrets, configmaps, pods, events]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  # Where KEDA, Flagger or Argo Rollouts is installed.
  - apiGroups: [keda.sh, flagger.app, argoproj.io]
    resources: [scaledobjects, canaries, rollouts]
    verbs: [get, list, watch]
  # The kinds that your charts make. rollcall names any rule that is missing.
  - apiGroups: [""]
    resources: [services, serviceaccounts, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollcall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollcall-namespaced}
subjects:
  - {kind: ServiceAccount, name: rollcall, namespace: rollcall}
  - {kind: ServiceAccount, name: rollcall}
  - {kind: Group, name: rollcall}
---
# For charts with cluster-scoped objects, for the nodes check, and to recognise what admission
# changes. It reads no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-cluster
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io, scheduling.k8s.io, networking.k8s.io]
    resources: [storageclasses, csidrivers, priorityclasses, ingressclasses, servicecidrs]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, mutatingadmissionpolicies, validatingwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollcall-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollcall-cluster}
subjects:
  - {kind: ServiceAccount, name: rollcall, namespace: rollcall}
  - {kind: Group, name: rollcall, apiGroup: rbac.authorization.k8s.io}
