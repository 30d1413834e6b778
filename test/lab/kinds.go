package lab

import (
	"fmt"
	"strings"
)

// AwaitKinds waits until the cluster serves some new kinds, and their schemas.
func (s *Scenario) AwaitKinds(apiVersion string, kinds ...string) {
	s.Helper()
	for _, kind := range kinds {
		_, err := s.Cluster.Objects(apiVersion, kind, "")
		Must(s, err)
	}
	path := "/openapi/v3/apis/" + apiVersion
	Must(s, Eventually(func() error {
		schemas, err := s.Try(s.Path(Kubectl), "--kubeconfig", s.Cluster.Admin, "get", "--raw", path)
		for _, kind := range kinds {
			if err == nil && !strings.Contains(schemas, `"kind":"`+kind+`"`) {
				err = fmt.Errorf("the cluster has no schema for %s", kind)
			}
		}
		return err
	}))
}

// AwaitCRDs waits until the CRDs that kubectl's arguments select are established. It retries,
// because kubectl wait fails on a CRD that has no conditions yet.
func (s *Scenario) AwaitCRDs(selection ...string) {
	s.Helper()
	wait := []string{"--kubeconfig", s.Cluster.Admin, "wait", "--for=condition=Established", "--timeout=2m"}
	Must(s, Eventually(func() error {
		_, err := s.Try(s.Path(Kubectl), append(wait, selection...)...)
		return err
	}))
}
