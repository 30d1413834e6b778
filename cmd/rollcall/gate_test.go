package main

import (
	"slices"
	"testing"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/test/lab"
)

func TestTheGateSeesTheBasesFileChangeBetweenTwoReads(t *testing.T) {
	configure := configureFromBase(config.Defaults(config.Gate))
	var got gate.Settings
	lab.Must(t, configure(&got, "file", []byte("{reportOnly: true, branch: old, varFile: old.tfvars}")))
	if !got.Policy.ReportOnly || got.Branch != "old" {
		t.Errorf("the first read gave %+v", got)
	}
	lab.Must(t, configure(&got, "file", []byte("{branch: new, varFile: new.tfvars}")))
	if got.Policy.ReportOnly || got.Branch != "new" || !slices.Equal(got.Variables.Files, []string{"new.tfvars"}) {
		t.Errorf("the second read gave %+v", got)
	}
}
