# The arguments of a pod that the lab can run.
automount_service_account_token  = false
dns_policy                       = "Default"
enable_service_links             = false
hostname                         = "host"
subdomain                        = "sub"
node_selector                    = { kubelet = "kwok" }
share_process_namespace          = true
termination_grace_period_seconds = 0
service_account_name             = "runner"
image_pull_secrets {
  name = "pull"
}
toleration {
  key                = "dedicated"
  value              = "batch"
  effect             = "NoExecute"
  toleration_seconds = 0
}
security_context {
  run_as_user         = 0
  fs_group            = "2000"
  supplemental_groups = [30, 4, 100]
}
container {
  name  = "app"
  image = "example.test/app:1.0"
  args  = ["--port", 8080, ""]
  env {
    name  = "MODE"
    value = true
  }
  port {
    container_port = "8080"
    name           = "http"
  }

  resources {
    limits   = { cpu = 0.5, memory = "1024Mi" }
    requests = { cpu = "100m" }
  }
  readiness_probe {
    http_get {
      port = "http"
    }
  }
  security_context {
    read_only_root_filesystem = true
  }
  volume_mount {
    name       = "scratch"
    mount_path = "/scratch"
  }
}
volume {
  name = "scratch"
  empty_dir {}
}
