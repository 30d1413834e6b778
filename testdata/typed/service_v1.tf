# older name: kubernetes_service
resource "kubernetes_service_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  wait_for_load_balancer = false
  spec {
    type                              = "LoadBalancer"
    allocate_load_balancer_node_ports = false
    external_ips                      = ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
    external_traffic_policy           = "Local"
    internal_traffic_policy           = "Local"
    ip_families                       = ["IPv4"]
    ip_family_policy                  = "PreferDualStack"
    load_balancer_class               = "example.test/lb"
    load_balancer_ip                  = "192.0.2.9"
    load_balancer_source_ranges       = ["192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"]
    publish_not_ready_addresses       = true
    selector                          = { app = "d-rich" }
    session_affinity                  = "ClientIP"
    session_affinity_config {
      client_ip {
        timeout_seconds = 60
      }
    }
    port {
      name         = "http"
      port         = 80
      target_port  = "http"
      app_protocol = "http"
      node_port    = 30080
    }
    port {
      name        = "dns"
      port        = 53
      target_port = 5353
      protocol    = "UDP"
    }
  }
}

resource "kubernetes_service_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  spec {
    port {
      port = 80
    }
  }
}

resource "kubernetes_service_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  spec {
    type                              = "NodePort"
    allocate_load_balancer_node_ports = false
    load_balancer_class               = "example.test/unused"
    port {
      port        = 80
      node_port   = 0
      target_port = 0
    }
  }
}

resource "kubernetes_service_v1" "headless" {
  metadata {
    name      = "headless"
    namespace = "$NS"
  }
  spec {
    cluster_ip                        = "None"
    allocate_load_balancer_node_ports = true
    selector                          = { app = "s-rich" }
  }
}

resource "kubernetes_service_v1" "alias" {
  metadata {
    name      = "alias"
    namespace = "$NS"
  }
  spec {
    type          = "ExternalName"
    external_name = "db.example.test"
  }
}
