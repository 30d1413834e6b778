# older name: kubernetes_stateful_set
resource "kubernetes_stateful_set_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  wait_for_rollout = false
  spec {
    service_name           = "rich"
    replicas               = 1
    pod_management_policy  = "Parallel"
    revision_history_limit = 3
    update_strategy {
      rolling_update {
        partition = 0
      }
    }
    persistent_volume_claim_retention_policy {
      when_deleted = "Delete"
    }
    selector {
      match_labels = { app = "s-rich" }
    }
    template {
      metadata {
        labels      = { app = "s-rich" }
        annotations = { "example.test/scrape" = true }
      }
      spec {
        # include pod.hcl
      }
    }
  }
}

resource "kubernetes_stateful_set_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  wait_for_rollout = false
  spec {
    service_name = "minimal"
    selector {
      match_labels = { app = "s-minimal" }
    }
    template {
      metadata {
        labels = { app = "s-minimal" }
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

resource "kubernetes_stateful_set_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  wait_for_rollout = false
  spec {
    service_name = "zeros"
    replicas     = 0
    update_strategy {
      type = "OnDelete"
    }
    # The provider drops this on creating a StatefulSet that has no volume_claim_template.
    min_ready_seconds = 1
    volume_claim_template {
      metadata {
        name = "data"
      }
      spec {
        access_modes       = ["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"]
        storage_class_name = "slow"
        volume_mode        = "Block"
        resources {
          requests = { storage = "1024Mi" }
          limits   = { storage = "2Gi" }
        }
        selector {
          match_labels = { app = "other" }
          match_expressions {
            key      = "tier"
            operator = "NotIn"
            values   = ["web", "db", "cache", "batch"]
          }
        }
      }
    }
    selector {
      match_labels = { app = "s-zeros" }
    }
    template {
      metadata {
        labels = { app = "s-zeros" }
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
