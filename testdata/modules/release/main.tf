variable "name" {}
variable "namespace" {}
variable "chart_version" {}
variable "values" { default = [] }
variable "reset_values" { default = false }

resource "helm_release" "this" {
  name       = var.name
  namespace  = var.namespace
  repository = "https://charts.example.test"
  chart      = "app"
  version    = var.chart_version

  values       = var.values
  reset_values = var.reset_values
}
