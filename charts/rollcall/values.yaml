image:
  repository: ghcr.io/rollcall/rollcall
  # The default is the chart's appVersion. It may end in @sha256:DIGEST.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The targets file, as docs/serve.md describes it. A target with no kubeconfig reads this cluster.
poll: 30s
interval: 10m
targets: []

# A Secret of yours with a key for each credential, such as TFE_TOKEN, GITHUB_TOKEN and ROLLCALL_API_TOKEN.
# The key ROLLCALL_NOTIFY_URL turns on notifications, as docs/notifications.md describes.
# Changes to it are picked up without a restart.
existingSecret: ""
# More variables, as in a container's spec.
env: []

rbac:
  create: true
  # Helm's records are Secrets, so rollcall can read every Secret wherever it can verify.
  # Either name the releases' namespaces, which by default is only this release's, or allow all.
  namespaces: []
  allNamespaces: false
  # Nodes, admission and cluster-scoped objects. Without it the chart makes nothing cluster-scoped.
  clusterScoped: true
  # More kinds to read, as {apiGroups, resources}. A report names any that is missing.
  extraResources: []
  extraClusterResources: []

serviceAccount:
  create: true
  name: ""
  annotations: {}

service:
  type: ClusterIP
  port: 8080
  annotations: {}

# Where the Prometheus Operator is installed: a ServiceMonitor, and the rules in alerts.yaml.
# A service that is down cannot take back a pass on GitHub, so somebody has to hear of that.
monitoring:
  enabled: true
  # Whatever your Prometheus selects monitors and rules by.
  labels: {}

# The limit leaves room for the service, and for four charts to reach their own limit of 512Mi at once.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {cpu: "2", memory: 2560Mi}
# The room for git's caches, and for 512 MiB of modules and charts.
cacheSize: 2Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
# For a kubeconfig or a caFile that a target names.
extraVolumes: []
extraVolumeMounts: []
