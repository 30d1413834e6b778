# older name: kubernetes_limit_range
# They are in a namespace without pods, which they would change.
resource "kubernetes_limit_range_v1" "rich" {
  metadata {
    name      = "rich"
    namespace = "$NS-rich"
    labels    = { team = "core" }
  }
  depends_on = [kubernetes_namespace_v1.rich]
  spec {
    limit {
      type                    = "Container"
      default                 = { cpu = "500m" }
      default_request         = { cpu = 0.25 }
      max                     = { cpu = 2, memory = "1024Mi" }
      min                     = { cpu = "10m", "ephemeral-storage" = "1Mi" }
      max_limit_request_ratio = { cpu = 4 }
    }
    limit {
      type = "PersistentVolumeClaim"
      min  = { storage = "1Gi" }
    }
  }
}

resource "kubernetes_limit_range_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
}
