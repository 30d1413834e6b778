# older name: kubernetes_pod
resource "kubernetes_pod_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    # include pod.hcl
  }
}

resource "kubernetes_pod_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  spec {
    container {
      name  = "app"
      image = "example.test/app:1.0"
    }
  }
}

resource "kubernetes_pod_v1" "host" {
  metadata {
    name      = "host"
    namespace = "$NS"
  }
  spec {
    host_network = true
    toleration {
      key      = "node.kubernetes.io/not-ready"
      operator = "Exists"
    }
    container {
      name  = "app"
      image = "example.test/app:1.0"
      port {
        container_port = 9100
      }

      resources {
        limits = { cpu = 1 }
      }
    }
  }
}

# Admission gives this one the resources of a LimitRange.
resource "kubernetes_pod_v1" "limited" {
  metadata {
    name      = "limited"
    namespace = kubernetes_limit_range_v1.rich.metadata[0].namespace
  }
  spec {
    container {
      name  = "app"
      image = "example.test/app:1.0"
    }
  }
}
