package config

import (
	"slices"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/env"
)

func parseFlags(t *testing.T, command Command, vars env.Vars, args ...string) Settings {
	t.Helper()
	var s Settings
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.AddFlags(flags, command)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	s, err := s.WithVariables(vars)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAStrongerSourceKeepsItsValuesAndRulesOutTheirAlternatives(t *testing.T) {
	vars := env.Vars{"ROLLCALL_RELEASE": "a/b,c/d\n\n e/f \n", "ROLLCALL_STRICT": "true", "ROLLCALL_WORKSPACE": "acme/prod"}
	s := parseFlags(t, Verify, vars, "--state", "a", "--state", "b", "--strict=false", "--aws")
	s, err := s.WithFile("file", []byte("{release: x/y, run: run-1, settle: 1m}"), TrustedFile)
	if err != nil || s.Sources.State != "b" || s.Sources.Workspace+s.Sources.Run != "" || s.Policy.Strict || !s.Sources.AWS {
		t.Errorf("got %+v, %v", s, err)
	}
	if !slices.Equal(s.Sources.Releases, []string{"a/b", "c/d", "e/f"}) || !slices.Equal(s.DroppedStates, []string{"a"}) {
		t.Errorf("the releases are %q, and the dropped states %q", s.Sources.Releases, s.DroppedStates)
	}
	if s.Policy.Settle != time.Minute || s.Timeout != 5*time.Minute {
		t.Errorf("settle is %s, and the timeout %s", s.Policy.Settle, s.Timeout)
	}
}

func TestABrokenFileStillGivesItsName(t *testing.T) {
	for _, text := range []string{"name: prod\naws: perhaps", "name: prod\ntimeout: [1m, 2m]", "name: prod\n\tx"} {
		s, err := parseFlags(t, Verify, nil).WithFile("file", []byte(text), TrustedFile)
		if err == nil || s.Policy.Name != "prod" {
			t.Errorf("%q gave the name %q, and %v", text, s.Policy.Name, err)
		}
	}
}
