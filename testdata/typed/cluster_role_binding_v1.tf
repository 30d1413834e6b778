# older name: kubernetes_cluster_role_binding
resource "kubernetes_cluster_role_binding_v1" "rich" {
  metadata {
    name        = "$NS-rich"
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

resource "kubernetes_cluster_role_binding_v1" "minimal" {
  metadata {
    name = "$NS-minimal"
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "view"
  }
  subject {
    kind = "Group"
    name = "team"
  }
}
