# older name: kubernetes_config_map
resource "kubernetes_config_map_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  data        = { a = "one", port = 80, on = true, empty = "", absent = null, "file.yaml" = "a: b\n" }
  binary_data = { blob = "AAEC/w==" }
}

resource "kubernetes_config_map_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
}

resource "kubernetes_config_map_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  immutable = false
  data      = {}
}

resource "kubernetes_config_map_v1" "frozen" {
  metadata {
    name      = "frozen"
    namespace = "$NS"
  }
  immutable = true
  data      = { a = "b" }
}

resource "kubernetes_config_map_v1" "generated" {
  metadata {
    generate_name = "generated-"
    namespace     = "$NS"
  }
  data = { a = "b" }
}

resource "kubernetes_config_map_v1" "defaulted" {
  metadata {
    name = "$NS-defaulted"
  }
  data = { a = "b" }
}
