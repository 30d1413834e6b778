# older name: kubernetes_storage_class
resource "kubernetes_storage_class_v1" "rich" {
  metadata {
    name        = "$NS-rich"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  storage_provisioner    = "csi.example.test"
  allow_volume_expansion = false
  mount_options          = ["ro", "soft", "noatime"]
  parameters             = { type = "gp3", encrypted = true }
  reclaim_policy         = "Retain"
  volume_binding_mode    = "WaitForFirstConsumer"
  allowed_topologies {
    match_label_expressions {
      key    = "zone"
      values = ["a", "b", "c"]
    }
  }
}

resource "kubernetes_storage_class_v1" "minimal" {
  metadata {
    name = "$NS-minimal"
  }
  storage_provisioner = "csi.example.test"
}
