module "metrics" {
  source  = "registry.example.test/acme/release/helm"
  version = "~> 1.0"

  name          = "metrics"
  namespace     = "monitoring"
  chart_version = "1.0.0"

  values = []
}
