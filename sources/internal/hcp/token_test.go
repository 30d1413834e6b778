package hcp

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/lab"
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
