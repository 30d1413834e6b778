# older name: kubernetes_priority_class
resource "kubernetes_priority_class_v1" "rich" {
  metadata {
    name        = "$NS-rich"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  value             = 1000
  description       = "First"
  preemption_policy = "Never"
  global_default    = false
}

resource "kubernetes_priority_class_v1" "minimal" {
  metadata {
    name = "$NS-minimal"
  }
  value = 0
}
