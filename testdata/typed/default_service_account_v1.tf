# older name: kubernetes_default_service_account
resource "kubernetes_default_service_account_v1" "rich" {
  metadata {
    namespace = kubernetes_namespace_v1.rich.metadata[0].name
    labels    = { team = "core" }
  }
  automount_service_account_token = false
  image_pull_secret {
    name = "one"
  }
  image_pull_secret {
    name = "two"
  }
}

resource "kubernetes_default_service_account_v1" "minimal" {
  metadata {
    namespace = kubernetes_namespace_v1.minimal.metadata[0].name
  }
}
