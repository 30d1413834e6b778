package server

import (
	"errors"

	"github.com/rollcall/rollcall/cmd/internal/config"
)

// serviceAdvice tells the checks that their reports are for the service. It is never modified.
var serviceAdvice = config.ForService()

// withServiceAdvice returns a target whose rules make every report, comment and status name the keys of the targets file instead
// of flags. So do its errors about the repository's configuration file.
func withServiceAdvice(given Target) Target {
	configure := given.Configure
	given.Configure = func(file string, data []byte) (Rules, error) {
		rules, err := configure(file, data)
		rules.Policy.Service = serviceAdvice
		return rules, NameKeys(err)
	}
	return given
}

// NameKeys rewords an error about a target's settings, so that it names keys instead of flags. It returns nil for nil.
func NameKeys(err error) error {
	if err == nil {
		return nil
	}
	if reworded := serviceAdvice.Reword(err.Error()); reworded != err.Error() {
		return errors.New(reworded)
	}
	return err
}
