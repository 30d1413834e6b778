# older name: kubernetes_service_account
resource "kubernetes_service_account_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  automount_service_account_token = false
  image_pull_secret {
    name = "one"
  }
  image_pull_secret {
    name = "two"
  }
  image_pull_secret {
    name = "three"
  }
  secret {
    name = "rich"
  }
  secret {
    name = "minimal"
  }
}

resource "kubernetes_service_account_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
}
