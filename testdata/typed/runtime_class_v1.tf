resource "kubernetes_runtime_class_v1" "rich" {
  metadata {
    name        = "$NS-rich"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  handler = "runsc"
}

resource "kubernetes_runtime_class_v1" "minimal" {
  metadata {
    name = "$NS-minimal"
  }
  handler = "runc"
}
