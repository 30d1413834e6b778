# The rich one never runs, so it can have what no node of the lab could give a pod.
resource "kubernetes_cron_job_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    schedule                      = "0 0 1 1 *"
    suspend                       = true
    timezone                      = "Etc/UTC"
    concurrency_policy            = "Forbid"
    failed_jobs_history_limit     = 2
    successful_jobs_history_limit = 4
    starting_deadline_seconds     = 60
    job_template {
      metadata {
        labels = { a = "b" }
      }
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
            labels      = { app = "c-rich" }
            annotations = { "example.test/scrape" = true }
          }
          spec {
            active_deadline_seconds = 600
            dns_policy              = "None"
            host_ipc                = true
            host_pid                = true
            host_network            = true
            node_name               = "worker-1"
            priority_class_name     = "high"
            restart_policy          = "Never"
            runtime_class_name      = "sandbox"
            scheduler_name          = "other"
            affinity {
              node_affinity {
                required_during_scheduling_ignored_during_execution {
                  node_selector_term {
                    match_expressions {
                      key      = "tier"
                      operator = "NotIn"
                      values   = ["web", "db", "cache", "batch"]
                    }
                    match_fields {
                      key      = "metadata.name"
                      operator = "In"
                      values   = ["worker-1"]
                    }
                  }
                }
                preferred_during_scheduling_ignored_during_execution {
                  weight = 5
                  preference {
                    match_expressions {
                      key      = "tier"
                      operator = "NotIn"
                      values   = ["web", "db", "cache", "batch"]
                    }
                  }
                }
              }
              pod_affinity {
                required_during_scheduling_ignored_during_execution {
                  topology_key = "kubernetes.io/hostname"
                  namespaces   = ["one", "two", "three"]
                  label_selector {
                    match_labels = { app = "other" }
                    match_expressions {
                      key      = "tier"
                      operator = "NotIn"
                      values   = ["web", "db", "cache", "batch"]
                    }
                  }
                  namespace_selector {
                    match_labels = { team = "none" }
                  }
                }
              }
              pod_anti_affinity {
                preferred_during_scheduling_ignored_during_execution {
                  weight = 7
                  pod_affinity_term {
                    topology_key = "zone"
                    label_selector {
                      match_labels = { app = "rich" }
                    }
                    namespace_selector {}
                  }
                }
              }
            }
            dns_config {
              nameservers = ["127.0.0.53"]
              searches    = ["example.test"]
              option {
                name  = "ndots"
                value = 2
              }
              option {
                name = "edns0"
              }
            }
            host_aliases {
              ip        = "127.0.0.2"
              hostnames = ["one.test", "two.test"]
            }
            os {
              name = "linux"
            }
            readiness_gate {
              condition_type = "example.test/ready"
            }
            security_context {
              fs_group               = 1
              fs_group_change_policy = "OnRootMismatch"
              run_as_group           = 2
              run_as_non_root        = true
              run_as_user            = 3
              se_linux_options {
                level = "s0"
                role  = "r"
                type  = "t"
                user  = "u"
              }
              seccomp_profile {
                type              = "Localhost"
                localhost_profile = "profile.json"
              }
              sysctl {
                name  = "vm.swappiness"
                value = 1
              }
            }
            toleration {
              operator = "Exists"
            }
            toleration {
              key                = "node.kubernetes.io/not-ready"
              operator           = "Exists"
              effect             = "NoExecute"
              toleration_seconds = 30
            }
            topology_spread_constraint {
              topology_key         = "zone"
              max_skew             = 2
              min_domains          = 2
              match_label_keys     = ["a", "b", "c"]
              node_affinity_policy = "Honor"
              node_taints_policy   = "Ignore"
              label_selector {
                match_labels = { app = "rich" }
              }
            }
            init_container {
              name    = "first"
              image   = "example.test/init"
              command = ["sh", "-c"]
              security_context {
                seccomp_profile {}
              }
            }
            container {
              name                       = "app"
              image                      = "example.test/app:1.0"
              image_pull_policy          = "Never"
              stdin                      = true
              stdin_once                 = true
              tty                        = true
              working_dir                = "/srv"
              termination_message_path   = "/end"
              termination_message_policy = "FallbackToLogsOnError"
              env {
                name = "A"
                value_from {
                  config_map_key_ref {
                    name     = "rich"
                    key      = "a"
                    optional = true
                  }
                }
              }
              env {
                name = "B"
                value_from {
                  secret_key_ref {
                    name = "rich"
                    key  = "password"
                  }
                }
              }
              env {
                name = "C"
                value_from {
                  field_ref {
                    field_path = "metadata.name"
                  }
                }
              }
              env {
                name = "D"
                value_from {
                  resource_field_ref {
                    container_name = "app"
                    resource       = "limits.memory"
                    divisor        = "1Mi"
                  }
                }
              }
              dynamic "env" {
                for_each = { E = "e", F = "" }
                content {
                  name  = env.key
                  value = env.value
                }
              }
              env_from {
                prefix = "P_"
                config_map_ref {
                  name = "rich"
                }
              }
              env_from {
                secret_ref {
                  name     = "rich"
                  optional = true
                }
              }
              lifecycle {
                post_start {
                  exec {
                    command = ["true"]
                  }
                }
                pre_stop {
                  http_get {
                    port = 8080
                    path = "/stop"
                  }
                }
              }
              liveness_probe {
                failure_threshold     = 4
                initial_delay_seconds = 5
                period_seconds        = 6
                timeout_seconds       = 2
                http_get {
                  host   = "localhost"
                  path   = "/live"
                  port   = 8080
                  scheme = "HTTPS"
                  http_header {
                    name  = "Accept"
                    value = "text"
                  }
                }
              }
              readiness_probe {
                success_threshold = 2
                tcp_socket {
                  port = "http"
                }
              }
              startup_probe {
                grpc {
                  port    = 9000
                  service = "health"
                }
              }
              port {
                name           = "http"
                container_port = 8080
                host_port      = 8080
                host_ip        = "127.0.0.1"
                protocol       = "UDP"
              }

              resources {
                limits   = { memory = 1073741824, "example.test/gpu" = 1 }
                requests = { cpu = "0.25", memory = "1e9" }
              }
              security_context {
                allow_privilege_escalation = false
                run_as_group               = 0
                run_as_non_root            = true
                run_as_user                = 1000
                capabilities {
                  add  = ["NET_ADMIN"]
                  drop = ["ALL"]
                }
                se_linux_options {
                  level = "s0"
                  role  = "r"
                  type  = "t"
                  user  = "u"
                }
                seccomp_profile {
                  type = "RuntimeDefault"
                }
              }
              volume_device {
                name        = "claim"
                device_path = "/dev/block"
              }
              volume_mount {
                name              = "settings"
                mount_path        = "/etc/app"
                read_only         = true
                sub_path          = "a.txt"
                mount_propagation = "HostToContainer"
              }
              volume_mount {
                name          = "memory"
                mount_path    = "/run/app"
                sub_path_expr = "$(C)"
              }
            }
            container {
              name  = "side"
              image = "example.test/side:latest"
              security_context {
                privileged = true
              }
              liveness_probe {
                grpc {
                  port = 9001
                }
              }
            }
            volume {
              name = "settings"
              config_map {
                name         = "rich"
                default_mode = "0600"
                optional     = true
                items {
                  key  = "a"
                  path = "a.txt"
                  mode = "0400"
                }
              }
            }
            volume {
              name = "keys"
              secret {
                secret_name = "rich"
                items {
                  key  = "a"
                  path = "a.txt"
                  mode = "0400"
                }
              }
            }
            volume {
              name = "memory"
              empty_dir {
                medium     = "Memory"
                size_limit = "1024Mi"
              }
            }
            volume {
              name = "claim"
              persistent_volume_claim {
                claim_name = "rich"
                read_only  = true
              }
            }
            volume {
              name = "facts"
              downward_api {
                items {
                  path = "labels"
                  mode = "0440"
                  field_ref {
                    field_path = "metadata.labels"
                  }
                }
              }
            }
            volume {
              name = "inline"
              csi {
                driver            = "csi.example.test"
                fs_type           = "ext4"
                read_only         = true
                volume_attributes = { a = "b" }
                node_publish_secret_ref {
                  name = "csi"
                }
              }
            }
            volume {
              name = "git"
              git_repo {
                repository = "repository"
                directory  = "src"
                revision   = "main"
              }
            }
            volume {
              name = "ephemeral"
              ephemeral {
                volume_claim_template {
                  metadata {
                    labels = { a = "b" }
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
              }
            }
            volume {
              name = "projected"
              projected {
                default_mode = "0444"
                sources {
                  service_account_token {
                    path     = "token"
                    audience = "vault"
                  }
                  config_map {
                    name = "rich"
                    items {
                      key  = "a"
                      path = "a.txt"
                      mode = "0400"
                    }
                  }
                  secret {
                    name     = "rich"
                    optional = true
                  }
                }
                sources {
                  downward_api {
                    items {
                      path = "labels"
                      mode = "0440"
                      field_ref {
                        field_path = "metadata.labels"
                      }
                    }
                    items {
                      path = "cpu"
                      resource_field_ref {
                        container_name = "app"
                        resource       = "limits.cpu"
                      }
                    }
                  }
                }
              }
            }
            volume {
              name = "aws-elastic-block-store"
              aws_elastic_block_store {
                volume_id = "vol-1"
                fs_type   = "ext4"
                partition = 1
                read_only = true
              }
            }
            volume {
              name = "azure-disk"
              azure_disk {
                caching_mode  = "None"
                data_disk_uri = "/subscriptions/1/disks/d"
                disk_name     = "d"
                kind          = "Managed"
                fs_type       = "xfs"
                read_only     = true
              }
            }
            volume {
              name = "azure-file"
              azure_file {
                secret_name = "azure"
                share_name  = "share"
                read_only   = true
              }
            }
            volume {
              name = "cinder"
              cinder {
                volume_id = "c1"
                fs_type   = "ext4"
                read_only = true
              }
            }
            volume {
              name = "fc"
              fc {
                lun          = 1
                target_ww_ns = ["w1", "w2", "w3"]
                fs_type      = "ext4"
                read_only    = true
              }
            }
            volume {
              name = "flex-volume"
              flex_volume {
                driver    = "example.test/flex"
                fs_type   = "ext4"
                options   = { a = "b" }
                read_only = true
                secret_ref {
                  name = "flex"
                }
              }
            }
            volume {
              name = "flocker"
              flocker {
                dataset_name = "set"
              }
            }
            volume {
              name = "gce-persistent-disk"
              gce_persistent_disk {
                pd_name   = "pd"
                fs_type   = "ext4"
                partition = 1
                read_only = true
              }
            }
            volume {
              name = "glusterfs"
              glusterfs {
                endpoints_name = "gluster"
                path           = "vol"
                read_only      = true
              }
            }
            volume {
              name = "host-path"
              host_path {
                path = "/var/log"
                type = "Directory"
              }
            }
            volume {
              name = "iscsi"
              iscsi {
                iqn           = "iqn.2001-04.test.example:disk1"
                target_portal = "127.0.0.1:3260"
                lun           = 1
                fs_type       = "ext4"
                read_only     = true
              }
            }
            volume {
              name = "nfs"
              nfs {
                server    = "nfs.example.test"
                path      = "/export"
                read_only = true
              }
            }
            volume {
              name = "photon-persistent-disk"
              photon_persistent_disk {
                pd_id   = "p1"
                fs_type = "ext4"
              }
            }
            volume {
              name = "quobyte"
              quobyte {
                registry  = "registry.example.test:7861"
                volume    = "v"
                user      = "u"
                group     = "g"
                read_only = true
              }
            }
            volume {
              name = "rbd"
              rbd {
                ceph_monitors = ["127.0.0.1:6789", "127.0.0.2:6789", "127.0.0.3:6789"]
                rbd_image     = "image"
                fs_type       = "ext4"
                read_only     = true
                secret_ref {
                  name = "ceph"
                }
              }
            }
            volume {
              name = "vsphere-volume"
              vsphere_volume {
                volume_path = "disk.vmdk"
                fs_type     = "ext4"
              }
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_cron_job_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  spec {
    schedule = "0 0 29 2 *"
    job_template {
      metadata {}
      spec {
        template {
          metadata {}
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
  }
}

resource "kubernetes_cron_job_v1" "zeros" {
  metadata {
    name      = "zeros"
    namespace = "$NS"
  }
  spec {
    schedule                      = "0 0 29 2 *"
    suspend                       = false
    failed_jobs_history_limit     = 0
    successful_jobs_history_limit = 0
    starting_deadline_seconds     = 0
    job_template {
      metadata {}
      spec {
        backoff_limit              = 0
        parallelism                = 0
        ttl_seconds_after_finished = 0
        template {
          metadata {}
          spec {
            restart_policy = "Never"
            container {
              name  = "app"
              image = "example.test/app:1.0"
            }
            security_context {
              windows_options {
                gmsa_credential_spec      = "spec"
                gmsa_credential_spec_name = "account"
                run_as_username           = "user"
              }
            }
          }
        }
      }
    }
  }
}
