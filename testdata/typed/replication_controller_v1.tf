# older name: kubernetes_replication_controller
resource "kubernetes_replication_controller_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    replicas = 2
    selector = { app = "rc-rich" }
    template {
      metadata {
        labels      = { app = "rc-rich" }
        annotations = { "example.test/scrape" = true }
      }
      spec {
        # include pod.hcl
      }
    }
  }
}

resource "kubernetes_replication_controller_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  spec {
    selector = { app = "rc-minimal" }
    template {
      metadata {
        labels = { app = "rc-minimal" }
      }
      spec {
        container {
          name  = "app"
          image = "example.test/app:1.0"
        }
      }
    }
  }
}

resource "kubernetes_replication_controller_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  spec {
    replicas          = 0
    min_ready_seconds = 0
    selector          = { app = "rc-zeros" }
    template {
      metadata {
        labels = { app = "rc-zeros" }
      }
      spec {
        container {
          name  = "app"
          image = "example.test/app:1.0"
        }
      }
    }
  }
}
