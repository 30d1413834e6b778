resource "kubernetes_pod_disruption_budget_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    max_unavailable = "20%"
    selector {
      match_labels = { app = "other" }
      match_expressions {
        key      = "tier"
        operator = "NotIn"
        values   = ["web", "db", "cache", "batch"]
      }
    }
  }
}

resource "kubernetes_pod_disruption_budget_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  spec {
    min_available = 1
    selector {}
  }
}

resource "kubernetes_pod_disruption_budget_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  spec {
    max_unavailable = 0
    selector {
      match_labels = { app = "none" }
    }
  }
}
