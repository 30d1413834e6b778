# older name: kubernetes_limit_range
# The rich one has a namespace of its own, since it changes the pods there.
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
      min                     = { cpu = "10m" }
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

# The API server takes the default request from the minimum.
resource "kubernetes_limit_range_v1" "derived" {
  metadata {
    name      = "derived"
    namespace = kubernetes_namespace_v1.minimal.metadata[0].name
  }
  spec {
    limit {
      type = "Container"
      min  = { memory = "1Mi" }
    }
  }
}
