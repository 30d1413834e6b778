# older name: kubernetes_secret
resource "kubernetes_secret_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  type        = "example.test/custom"
  data        = { password = "canary-password", pin = 1234, empty = "" }
  binary_data = { blob = "AAEC/w==" }
}

resource "kubernetes_secret_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
}

resource "kubernetes_secret_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  immutable = false
  data      = {}
}

resource "kubernetes_secret_v1" "frozen" {
  metadata {
    name      = "frozen"
    namespace = "$NS"
  }
  immutable = true
  data      = { a = "canary-frozen" }
}

resource "kubernetes_secret_v1" "write_only" {
  metadata {
    name      = "write-only"
    namespace = "$NS"
  }
  data_wo          = { password = "canary-write-only" }
  data_wo_revision = 1
}
