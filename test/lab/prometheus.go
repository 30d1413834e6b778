package lab

import "path/filepath"

var prometheusOperator = tool{
	dir: "prometheus-operator", module: "github.com/prometheus-operator/prometheus-operator", command: "cmd/operator",
}

// StartPrometheusOperator installs the CRDs that a Prometheus needs, and runs their operator until
// the cluster stops. It acts on every namespace, so the scenario should have a cluster of its own.
func (s *Scenario) StartPrometheusOperator() {
	s.Helper()
	source, err := prometheusOperator.source()
	Must(s, err)
	program, err := prometheusOperator.build(source)
	Must(s, err)
	var files []string
	for _, plural := range []string{"prometheuses", "prometheusrules", "servicemonitors", "podmonitors", "probes"} {
		name := "monitoring.coreos.com_" + plural + ".yaml"
		files = append(files, "-f", filepath.Join(source, "example", "prometheus-operator-crd", name))
	}
	s.Kubectl(append([]string{"create"}, files...)...)
	// The operator asks discovery for its kinds only once, as it starts.
	s.AwaitKinds("monitoring.coreos.com/v1", "Prometheus", "PrometheusRule", "ServiceMonitor", "PodMonitor", "Probe")
	address, err := FreeAddress()
	Must(s, err)
	Must(s, s.Cluster.Spawn(program, "--web.listen-address "+address))
}
