# older name: kubernetes_resource_quota
resource "kubernetes_resource_quota_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    hard   = { pods = 1000, "limits.cpu" = "2000m", "requests.memory" = "1024Gi" }
    scopes = ["NotBestEffort", "NotTerminating"]
    scope_selector {
      match_expression {
        scope_name = "PriorityClass"
        operator   = "In"
        values     = ["high", "medium", "low"]
      }
    }
  }
}

resource "kubernetes_resource_quota_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
}
