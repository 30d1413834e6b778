# older name: kubernetes_mutating_webhook_configuration
# Their rules match no kind, so they are never called.
resource "kubernetes_mutating_webhook_configuration_v1" "rich" {
  metadata {
    name        = "$NS-rich"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  webhook {
    name                      = "one.example.test"
    admission_review_versions = ["v1", "v1beta1"]
    failure_policy            = "Ignore"
    match_policy              = "Exact"
    side_effects              = "NoneOnDryRun"
    timeout_seconds           = 5
    reinvocation_policy       = "IfNeeded"
    client_config {
      ca_bundle = "a certificate"
      service {
        name      = "hook"
        namespace = "$NS"
        path      = "/check"
        port      = 8443
      }
    }
    namespace_selector {
      match_labels = { app = "other" }
      match_expressions {
        key      = "tier"
        operator = "NotIn"
        values   = ["web", "db", "cache", "batch"]
      }
    }
    object_selector {
      match_labels = { a = "b" }
    }
    rule {
      api_groups   = ["nothing.example.test"]
      api_versions = ["v1"]
      operations   = ["CREATE", "UPDATE"]
      resources    = ["nothings"]
      scope        = "Namespaced"
    }
  }
  webhook {
    name                      = "two.example.test"
    admission_review_versions = ["v1"]
    side_effects              = "None"
    client_config {
      url = "https://127.0.0.1/hook"
    }
    namespace_selector {}
    rule {
      api_groups   = ["nothing.example.test"]
      api_versions = ["v1"]
      operations   = ["CREATE", "UPDATE"]
      resources    = ["nothings"]
    }
  }
}

resource "kubernetes_mutating_webhook_configuration_v1" "minimal" {
  metadata {
    name = "$NS-minimal"
  }
  webhook {
    name                      = "one.example.test"
    admission_review_versions = ["v1"]
    side_effects              = "None"
    client_config {
      service {
        name      = "hook"
        namespace = "$NS"
      }
    }
    rule {
      api_groups   = ["nothing.example.test"]
      api_versions = ["v1"]
      operations   = ["CREATE", "UPDATE"]
      resources    = ["nothings"]
    }
  }
}
