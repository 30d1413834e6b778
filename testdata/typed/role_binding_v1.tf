# older name: kubernetes_role_binding
resource "kubernetes_role_binding_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "view"
  }
  subject {
    kind      = "User"
    name      = "jane"
    api_group = "rbac.authorization.k8s.io"
  }
  subject {
    kind      = "ServiceAccount"
    name      = "rich"
    namespace = "$NS"
  }
  subject {
    kind      = "Group"
    name      = "team"
    namespace = ""
  }
}

resource "kubernetes_role_binding_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "view"
  }
  subject {
    kind = "ServiceAccount"
    name = "minimal"
  }
}
