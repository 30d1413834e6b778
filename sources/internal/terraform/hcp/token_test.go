package hcp

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/test/lab"
)

func TestAHelperRunsOnlyIfNothingBeforeItHasTheToken(t *testing.T) {
	for _, test := range []struct{ block, variable, want string }{
		{block: "of the block", want: "of the block"},
		{variable: "of the variable", want: "of the variable"},
		{want: "of the helper"},
	} {
		home, helper := t.TempDir(), ".terraform.d/plugins/terraform-credentials-vault"
		lab.Write(t, home, lab.Files{
			".terraformrc": `credentials_helper "vault" { args = [] }`,
			helper:         "#!/bin/sh\n: >\"$HOME/ran\"\necho '{\"token\": \"of the helper\"}'\n",
		})
		lab.Must(t, os.Chmod(filepath.Join(home, helper), 0o700))
		target := Target{
			Address:    &url.URL{Scheme: "https", Host: "localhost"},
			blockToken: test.block,
			vars:       env.Vars{"HOME": home, "TF_TOKEN_localhost": test.variable},
		}
		got := target.Token(t.Context())
		_, notRun := os.Stat(filepath.Join(home, "ran"))
		if ran := notRun == nil; got != test.want || ran != (test.want == "of the helper") {
			t.Errorf("got the token %q, want %q; the helper ran: %t", got, test.want, ran)
		}
	}
}

func TestATokenThatNamesNoHostGoesOnlyWhereItWasGivenFor(t *testing.T) {
	const enterprise = "tfe.example.test"
	for name, test := range map[string]struct {
		block   tfconfig.HCPSettings
		address string
		vars    env.Vars
		sent    bool
	}{
		"HCP Terraform":                        {sent: true},
		"HCP Terraform in Europe":              {block: tfconfig.HCPSettings{Hostname: europeanHost}, sent: true},
		"a host that only the block names":     {block: tfconfig.HCPSettings{Hostname: enterprise}},
		"a host that TFE_ADDRESS names too":    {block: tfconfig.HCPSettings{Hostname: enterprise}, vars: env.Vars{"TFE_ADDRESS": "https://" + enterprise}, sent: true},
		"a host that the flag names":           {address: enterprise, sent: true},
		"a host that TF_CLOUD_HOSTNAME names":  {vars: env.Vars{"TF_CLOUD_HOSTNAME": enterprise}, sent: true},
		"HashiCorp, with another host's token": {block: tfconfig.HCPSettings{Hostname: defaultHost}, vars: env.Vars{"TF_CLOUD_HOSTNAME": enterprise}},
		"a block that leaves its host to init": {block: tfconfig.HCPSettings{Partial: true}},
	} {
		vars := env.Vars{"HOME": t.TempDir(), "TFE_TOKEN": "bare"}
		maps.Copy(vars, test.vars)
		target, err := Find(Request{Workspace: "acme/platform", Address: test.address}, &test.block, tfconfig.Root{Vars: vars})
		lab.Must(t, err)
		if sent := target.Token(t.Context()) == "bare"; sent != test.sent {
			t.Errorf("%s: the token is sent: %t, want %t", name, sent, test.sent)
		}
	}
}
