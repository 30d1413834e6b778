resource "kubernetes_horizontal_pod_autoscaler_v2" "rich" {
  metadata {
    name      = "rich-v2"
    namespace = "$NS"
    labels    = { team = "core" }
  }
  spec {
    min_replicas = 2
    max_replicas = 5
    scale_target_ref {
      kind        = "Deployment"
      name        = "absent"
      api_version = "apps/v1"
    }
    behavior {
      scale_up {
        select_policy                = "Min"
        stabilization_window_seconds = 30
        policy {
          type           = "Pods"
          value          = 2
          period_seconds = 30
        }
      }
      scale_down {
        select_policy                = "Max"
        stabilization_window_seconds = 0
        policy {
          type           = "Pods"
          value          = 2
          period_seconds = 30
        }
      }
    }
    metric {
      type = "Resource"
      resource {
        name = "cpu"
        target {
          type                = "Utilization"
          average_utilization = 60
        }
      }
    }
    metric {
      type = "ContainerResource"
      container_resource {
        name      = "memory"
        container = "app"
        target {
          type          = "AverageValue"
          average_value = "1024Mi"
        }
      }
    }
    metric {
      type = "External"
      external {
        metric {
          name = "queue"
          selector {
            match_labels = { app = "other" }
            match_expressions {
              key      = "tier"
              operator = "NotIn"
              values   = ["web", "db", "cache", "batch"]
            }
          }
        }
        target {
          type  = "Value"
          value = 1000
        }
      }
    }
    metric {
      type = "Pods"
      pods {
        metric {
          name = "requests"
        }
        target {
          type          = "AverageValue"
          average_value = 0.5
        }
      }
    }
    metric {
      type = "Object"
      object {
        described_object {
          api_version = "v1"
          kind        = "Service"
          name        = "rich"
        }
        metric {
          name = "hits"
        }
        target {
          type  = "Value"
          value = 10
        }
      }
    }
  }
}

resource "kubernetes_horizontal_pod_autoscaler_v2" "minimal" {
  metadata {
    name      = "minimal-v2"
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

resource "kubernetes_horizontal_pod_autoscaler_v2" "one_way" {
  metadata {
    name      = "one-way"
    namespace = "$NS"
  }
  spec {
    max_replicas = 5
    scale_target_ref {
      kind        = "Deployment"
      name        = "absent"
      api_version = "apps/v1"
    }
    behavior {
      scale_up {
        select_policy = "Max"
        policy {
          type           = "Pods"
          value          = 2
          period_seconds = 30
        }
      }
    }
  }
}
