# older name: kubernetes_namespace
resource "kubernetes_namespace_v1" "rich" {
  metadata {
    name        = "$NS-rich"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  wait_for_default_service_account = true
  timeouts {
    delete = "1m"
  }
}

resource "kubernetes_namespace_v1" "minimal" {
  metadata {
    name = "$NS-minimal"
  }
}
