# older name: kubernetes_persistent_volume_claim
resource "kubernetes_persistent_volume_claim_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    access_modes       = ["ReadWriteOnce", "ReadOnlyMany"]
    storage_class_name = "fast"
    volume_mode        = "Filesystem"
    volume_name        = kubernetes_persistent_volume_v1.bound.metadata[0].name
    resources {
      requests = { storage = "1024Mi" }
      limits   = { storage = "2Gi" }
    }
  }
}

resource "kubernetes_persistent_volume_claim_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  depends_on = [kubernetes_persistent_volume_v1.standard]
  spec {
    access_modes = ["ReadWriteOnce"]
    resources {
      requests = { storage = "1Gi" }
    }
  }
}
