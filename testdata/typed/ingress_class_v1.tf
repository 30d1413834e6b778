# older name: kubernetes_ingress_class
resource "kubernetes_ingress_class_v1" "rich" {
  metadata {
    name        = "$NS-rich"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    controller = "example.test/ingress"
    parameters {
      api_group = "example.test"
      kind      = "Settings"
      name      = "one"
      scope     = "Namespace"
      namespace = "$NS"
    }
  }
}

resource "kubernetes_ingress_class_v1" "minimal" {
  metadata {
    name = "$NS-minimal"
  }
  spec {
    controller = "example.test/ingress"
  }
}
