# older name: kubernetes_deployment
resource "kubernetes_deployment_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  wait_for_rollout = false
  spec {
    replicas                  = 2
    min_ready_seconds         = 1
    progress_deadline_seconds = 300
    revision_history_limit    = 3
    strategy {
      rolling_update {
        max_surge       = 2
        max_unavailable = "10%"
      }
    }
    selector {
      match_labels = { app = "d-rich" }
    }
    template {
      metadata {
        labels      = { app = "d-rich" }
        annotations = { "example.test/scrape" = true }
      }
      spec {
        # include pod.hcl
      }
    }
  }
}

resource "kubernetes_deployment_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  wait_for_rollout = false
  spec {
    selector {
      match_labels = { app = "d-minimal" }
    }
    template {
      metadata {
        labels = { app = "d-minimal" }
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

resource "kubernetes_deployment_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  wait_for_rollout = false
  spec {
    replicas               = 0
    paused                 = false
    min_ready_seconds      = 0
    revision_history_limit = 0
    strategy {
      type = "Recreate"
    }
    selector {
      match_labels = { app = "d-zeros" }
    }
    template {
      metadata {
        labels = { app = "d-zeros" }
      }
      spec {
        active_deadline_seconds = null
        host_network            = false
        share_process_namespace = false
        enable_service_links    = false
        priority_class_name     = ""
        runtime_class_name      = ""
        node_selector           = {}
        affinity {}
        security_context {
          run_as_non_root = false
          run_as_user     = ""
        }
        topology_spread_constraint {
          topology_key       = "zone"
          when_unsatisfiable = "ScheduleAnyway"
          label_selector {}
        }
        container {
          name        = "app"
          image       = "example.test/app:1.0"
          args        = []
          stdin       = false
          working_dir = ""
          resources {}
          lifecycle {}
          env {
            name  = "EMPTY"
            value = ""
          }
          port {
            container_port = 80
          }
          security_context {
            privileged                 = false
            run_as_non_root            = false
            allow_privilege_escalation = false
            capabilities {}
          }
          liveness_probe {
            initial_delay_seconds = 0
            tcp_socket {
              port = 80
            }
          }
        }
        container {
          name  = "side"
          image = "example.test/side"
          security_context {}
        }
        volume {
          name = "settings"
          config_map {
            name     = "minimal"
            optional = false
          }
        }
      }
    }
  }
}
