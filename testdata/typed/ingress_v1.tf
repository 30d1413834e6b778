resource "kubernetes_ingress_v1" "rich" {
  metadata {
    name        = "rich"
    namespace   = "$NS"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    ingress_class_name = "nginx"
    default_backend {
      resource {
        api_group = "example.test"
        kind      = "Bucket"
        name      = "static"
      }
    }
    rule {
      host = "app.example.test"
      http {
        path {
          path      = "/"
          path_type = "Prefix"
          backend {
            service {
              name = "rich"
              port {
                name = "http"
              }
            }
          }
        }
        path {
          path = "/old"
          backend {
            service {
              name = "minimal"
              port {
                number = 80
              }
            }
          }
        }
      }
    }
    tls {
      hosts       = ["app.example.test"]
      secret_name = "tls"
    }
  }
}

resource "kubernetes_ingress_v1" "minimal" {
  metadata {
    name      = "minimal"
    namespace = "$NS"
  }
  spec {
    default_backend {
      service {
        name = "minimal"
        port {
          number = 80
        }
      }
    }
  }
}
