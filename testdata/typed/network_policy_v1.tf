# older name: kubernetes_network_policy
resource "kubernetes_network_policy_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    policy_types = ["Ingress", "Egress"]
    pod_selector {
      match_labels = { app = "other" }
      match_expressions {
        key      = "tier"
        operator = "NotIn"
        values   = ["web", "db", "cache", "batch"]
      }
    }
    ingress {
      ports {
        port = "http"
      }
      ports {
        port     = 8000
        end_port = 8100
        protocol = "UDP"
      }
      from {
        namespace_selector {
          match_labels = { team = "core" }
        }
        pod_selector {
          match_labels = { app = "other" }
          match_expressions {
            key      = "tier"
            operator = "NotIn"
            values   = ["web", "db", "cache", "batch"]
          }
        }
      }
      from {
        ip_block {
          cidr   = "192.0.0.0/16"
          except = ["192.0.2.0/24"]
        }
      }
    }
    egress {
      to {
        namespace_selector {}
      }
      to {
        pod_selector {}
      }
      ports {
        port = 53
      }
    }
  }
}

resource "kubernetes_network_policy_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  spec {
    policy_types = ["Ingress"]
    pod_selector {}
  }
}

resource "kubernetes_network_policy_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  spec {
    policy_types = ["Ingress", "Egress"]
    pod_selector {}
    ingress {}
    egress {
      ports {
        port     = 53
        end_port = 0
      }
    }
  }
}
