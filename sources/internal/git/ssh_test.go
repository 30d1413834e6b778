package git

import (
	"reflect"
	"testing"

	"github.com/rollcall/rollcall/internal/env"
)

func TestTheSSHCommandIsSplitAsAShellWould(t *testing.T) {
	for command, want := range map[string]sshFiles{
		`"/usr/bin/ssh" -i "$TEMP/key" -o "UserKnownHostsFile=${TEMP}/hosts"`: {
			keys: []string{"/runner temp/key"}, knownHosts: []string{"/runner temp/hosts"},
		},
		`ssh -i "$WINDOWS/key"`:  {keys: []string{`D:\a\_temp/key`}},
		`ssh -i '$TEMP' -i a\ b`: {keys: []string{"$TEMP", "a b"}},
		`ssh $OPTIONS`:           {keys: []string{"key"}},
		`ssh -i "unclosed`:       {},
		``:                       {},
	} {
		repo := &Repo{vars: env.Vars{"GIT_SSH_COMMAND": command, "TEMP": "/runner temp", "WINDOWS": `D:\a\_temp`, "OPTIONS": "-i key"}}
		if got := repo.sshCommand(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %q", command, got)
		}
	}
}
