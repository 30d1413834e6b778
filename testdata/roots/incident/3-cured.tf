resource "helm_release" "metrics" {
  name      = "metrics"
  namespace = "platform"
  chart     = "../charts/app"

  values       = []
  reset_values = true
}
