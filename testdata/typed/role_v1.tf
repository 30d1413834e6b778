# older name: kubernetes_role
resource "kubernetes_role_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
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
    api_groups = [""]
    resources  = ["pods"]
    verbs      = ["get"]
  }
}

resource "kubernetes_role_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = ["get"]
  }
}
