# older name: kubernetes_endpoints
resource "kubernetes_endpoints_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  subset {
    address {
      ip        = "192.0.2.1"
      hostname  = "one"
      node_name = "worker-1"
    }
    address {
      ip = "192.0.2.2"
    }
    address {
      ip = "192.0.2.3"
    }
    not_ready_address {
      ip = "192.0.2.7"
    }
    port {
      name = "http"
      port = 80
    }
    port {
      name     = "dns"
      port     = 53
      protocol = "UDP"
    }
  }
  subset {
    address {
      ip = "198.51.100.1"
    }
    port {
      port = 443
    }
  }
}

resource "kubernetes_endpoints_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
}
