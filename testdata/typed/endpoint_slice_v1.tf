resource "kubernetes_endpoint_slice_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  address_type = "IPv4"
  endpoint {
    addresses = ["192.0.2.1"]
    hostname  = "one"
    node_name = "worker-1"
    zone      = "a"
    condition {
      ready       = true
      serving     = true
      terminating = false
    }
    target_ref {
      name       = "one"
      field_path = "spec"
    }
  }
  port {
    name         = "http"
    port         = 80
    app_protocol = "http"
  }
}

resource "kubernetes_endpoint_slice_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  address_type = "IPv4"
  endpoint {
    addresses = ["192.0.2.1"]
  }
  port {
    port         = 80
    app_protocol = "http"
  }
}
