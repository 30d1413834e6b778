# older name: kubernetes_daemonset
resource "kubernetes_daemon_set_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  wait_for_rollout = false
  spec {
    min_ready_seconds      = 1
    revision_history_limit = 3
    strategy {
      rolling_update {
        max_surge       = 1
        max_unavailable = 0
      }
    }
    selector {
      match_labels = { app = "ds-rich" }
    }
    template {
      metadata {
        labels      = { app = "ds-rich" }
        annotations = { "example.test/scrape" = true }
      }
      spec {
        # include pod.hcl
      }
    }
  }
}

resource "kubernetes_daemon_set_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  wait_for_rollout = false
  spec {
    selector {
      match_labels = { app = "ds-minimal" }
    }
    template {
      metadata {
        labels = { app = "ds-minimal" }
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

resource "kubernetes_daemon_set_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  wait_for_rollout = false
  spec {
    revision_history_limit = 0
    strategy {
      type = "OnDelete"
    }
    selector {
      match_labels = { app = "ds-zeros" }
    }
    template {
      metadata {
        labels = { app = "ds-zeros" }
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
