package config

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/sources"
)

// value parses text into one field of Settings.
type value struct {
	// kind names the type in errors and in --help, as pflag does.
	kind       string
	repeatable bool
	set        func(text string) error
}

// setAll sets all the values that one variable or one key has. Only a repeatable setting may have more than one.
func (v value) setAll(texts []string) error {
	if len(texts) > 1 && !v.repeatable {
		return errors.New("only one value is allowed")
	}
	for _, text := range texts {
		if v.set(text) != nil {
			return fmt.Errorf("%q is not a valid %s", text, v.kind)
		}
	}
	return nil
}

// parsedValue returns a value that stores the result of parse in field. An invalid text leaves the field unchanged.
func parsedValue[T any](kind string, field *T, parse func(string) (T, error)) value {
	return value{kind: kind, set: func(text string) error {
		parsed, err := parse(text)
		if err == nil {
			*field = parsed
		}
		return err
	}}
}

func textValue[T ~string](field *T) value {
	return parsedValue("string", field, func(text string) (T, error) { return T(text), nil })
}

func boolValue(field *bool) value { return parsedValue("bool", field, strconv.ParseBool) }

func durationValue(field *time.Duration) value {
	return parsedValue("duration", field, time.ParseDuration)
}

func intValue(field *int) value {
	return parsedValue("int", field, func(text string) (int, error) {
		number, err := strconv.ParseInt(text, 0, 0)
		return int(number), err
	})
}

func listValue(field *[]string) value {
	return value{kind: "stringArray", repeatable: true, set: func(text string) error {
		*field = append(*field, text)
		return nil
	}}
}

// commaListValue is a list that also takes several items in one value, as in a/b,c/d.
func commaListValue(field *[]string) value {
	return value{kind: "stringSlice", repeatable: true, set: func(text string) error {
		if text == "" {
			return nil
		}
		items, err := csv.NewReader(strings.NewReader(text)).Read()
		*field = append(*field, items...)
		return err
	}}
}

// setState sets --state. When it replaces an earlier --state, it remembers the earlier value, so that the user can be
// told that this state was not verified.
func (s *Settings) setState(state string) error {
	if s.Sources.State != "" && s.Sources.State != state {
		s.DroppedStates = append(s.DroppedStates, sources.DisplayState(s.Sources.State))
	}
	s.Sources.State = state
	return nil
}

// AddFlags resets s to a command's defaults, and declares that command's flags. Parsing them fills s.
func (s *Settings) AddFlags(flags *pflag.FlagSet, command Command) {
	*s = Defaults(command)
	flags.SortFlags = false
	for _, setting := range s.settingsOfCommand() {
		flag := flags.VarPF(&flagValue{setting: setting, settings: s, text: setting.initial}, setting.flag, "", setting.help)
		flag.Hidden = setting.unusedBy&command != 0
		if setting.value.kind == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
}

// flagValue adapts a setting to the pflag.Value interface.
type flagValue struct {
	setting  setting
	settings *Settings
	// text is the default until the flag is given, and then its last value.
	text string
}

func (f *flagValue) Type() string { return f.setting.value.kind }

func (f *flagValue) String() string { return f.text }

func (f *flagValue) Set(text string) error {
	f.text, f.settings.given[f.setting.flag] = text, true
	return f.setting.value.set(text)
}
