# older name: kubernetes_job
resource "kubernetes_job_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  wait_for_completion = false
  spec {
    active_deadline_seconds    = 3000
    backoff_limit              = 2
    backoff_limit_per_index    = 1
    max_failed_indexes         = 1
    completion_mode            = "Indexed"
    completions                = 2
    parallelism                = 2
    ttl_seconds_after_finished = 3000
    pod_failure_policy {
      rule {
        action = "FailJob"
        on_exit_codes {
          container_name = "app"
          operator       = "In"
          values         = [3, 42]
        }
      }
      rule {
        action = "Ignore"
        on_pod_condition {
          type = "DisruptionTarget"
        }
      }
    }
    template {
      metadata {
        labels      = { app = "j-rich" }
        annotations = { "example.test/scrape" = true }
      }
      spec {
        restart_policy = "Never"
        # include pod.hcl
      }
    }
  }
}

resource "kubernetes_job_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  wait_for_completion = false
  spec {
    template {
      metadata {
        labels = { app = "j-minimal" }
      }
      spec {
        restart_policy = "Never"
        container {
          name  = "app"
          image = "example.test/app:1.0"
        }
      }
    }
  }
}

resource "kubernetes_job_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  wait_for_completion = false
  spec {
    backoff_limit           = 0
    backoff_limit_per_index = 0
    manual_selector         = true
    selector {
      match_labels = { app = "j-zeros" }
    }
    template {
      metadata {
        labels = { app = "j-zeros" }
      }
      spec {
        restart_policy = "Never"
        container {
          name  = "app"
          image = "example.test/app:1.0"
        }
      }
    }
  }
}
