package lab

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/rollcall/rollcall/test/standin"
)

// Metered returns a kubeconfig that reaches the cluster through a meter, over HTTP/2 as a real one
// does. It has the rights of a user whom Grant has named or, if user is empty, of the reader.
func (s *Scenario) Metered(user string) (kubeconfig string, meter *standin.Meter) {
	s.Helper()
	meter = &standin.Meter{Next: s.ReaderProxy()}
	if user != "" {
		admin := s.proxyAs(s.Cluster.Admin)
		meter.Next = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Impersonate-User", user)
			admin.ServeHTTP(w, r)
		})
	}
	server := httptest.NewUnstartedServer(meter)
	server.EnableHTTP2 = true
	server.StartTLS()
	s.Cleanup(server.Close)
	name := "metered-" + server.URL[strings.LastIndex(server.URL, ":")+1:]
	cluster := fmt.Sprintf("server: %q, certificate-authority: %q", server.URL, s.File(name+".crt", CertificateOf(server)))
	return s.File(name, Kubeconfig("lab", cluster, "token: ''")), meter
}

// Grant lets a user apply some verbs, such as "get, list", to everything in some namespaces.
func (s *Scenario) Grant(user, verbs string, namespaces ...string) {
	s.Helper()
	for _, namespace := range namespaces {
		Must(s, s.Cluster.Apply(namespace, fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %[1]s},
 rules: [{apiGroups: ["*"], resources: ["*"], verbs: [%[2]s]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}
`, user, verbs)))
	}
	// The API server learns of a new binding a moment after it is stored.
	Must(s, Eventually(func() error {
		_, err := s.Try(s.Path(Kubectl), "--kubeconfig", s.Cluster.Admin, "--as", user, "get", "secrets", "-n", namespaces[len(namespaces)-1])
		return err
	}))
}
