# older name: kubernetes_horizontal_pod_autoscaler
resource "kubernetes_horizontal_pod_autoscaler_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    min_replicas                      = 2
    max_replicas                      = 5
    target_cpu_utilization_percentage = 60
    scale_target_ref {
      kind        = "Deployment"
      name        = "absent"
      api_version = "apps/v1"
    }
  }
}

resource "kubernetes_horizontal_pod_autoscaler_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  spec {
    max_replicas = 5
    scale_target_ref {
      kind        = "Deployment"
      name        = "absent"
      api_version = "apps/v1"
    }
  }
}
