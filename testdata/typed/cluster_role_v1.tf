# older name: kubernetes_cluster_role
resource "kubernetes_cluster_role_v1" "rich" {
  metadata {
    name        = "$NS-rich"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  rule {
    api_groups     = ["", "apps", "batch"]
    resources      = ["pods", "deployments", "jobs"]
    verbs          = ["watch", "get", "list"]
    resource_names = ["one", "two", "three"]
  }
  rule {
    non_resource_urls = ["/healthz"]
    verbs             = ["get"]
  }
}

resource "kubernetes_cluster_role_v1" "minimal" {
  metadata {
    name = "$NS-minimal"
  }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = ["get"]
  }
}

resource "kubernetes_cluster_role_v1" "aggregated" {
  metadata {
    name = "$NS-aggregated"
  }
  aggregation_rule {
    cluster_role_selectors {
      match_labels = { team = "core" }
      match_expressions {
        key      = "tier"
        operator = "NotIn"
        values   = ["web", "db", "cache", "batch"]
      }
    }
  }
}
