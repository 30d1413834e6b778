package secrecy

import (
	"encoding/base64"
	"reflect"
	"strings"
	"testing"
)

func TestAPlaceholderKeepsOnlyTheTypeOfItsSecret(t *testing.T) {
	mask, other := NewMask(), NewMask()
	for _, secret := range []any{"a", "hunter2", strings.Repeat("long ", 100), int64(7), 4711.0} {
		placeholder := mask.Value(secret)
		if placeholder == secret || reflect.TypeOf(placeholder) != reflect.TypeOf(secret) {
			t.Errorf("%v became %#v", secret, placeholder)
		}
		if mask.Value(secret) != placeholder {
			t.Errorf("the placeholder for %v is not stable", secret)
		}
		text, isText := placeholder.(string)
		if !isText {
			continue
		}
		if _, err := base64.StdEncoding.DecodeString(text); err != nil || len(text) != 32 || other.Value(secret) == placeholder {
			t.Errorf("%v became %q: %v", secret, text, err)
		}
		if mask.Value(text) != text {
			t.Errorf("masking %v twice changed it again", secret)
		}
		if got := mask.Redact("bad " + text); got != "bad [redacted]" {
			t.Errorf("the message is %q", got)
		}
	}
}

func TestASwitchIsMaskedOnlyAsText(t *testing.T) {
	mask := NewMask()
	for _, setting := range []any{true, false, nil, "", "true"} {
		if mask.Value(setting) != setting || mask.Text(setting) == scalarText(setting) {
			t.Errorf("%#v became %#v, and as text %q", setting, mask.Value(setting), mask.Text(setting))
		}
	}
}

func TestAFormatKeepingMaskChangesEveryLetterAndDigit(t *testing.T) {
	mask := NewFormatKeepingMask()
	if got := mask.Value("User7:quiz@db1"); got != "Qqqq3:zqqq@qq7" {
		t.Errorf("got %q", got)
	}
	if got := mask.Value("://"); got == "://" {
		t.Error("a secret of only punctuation was kept")
	}
}

func TestWhichValuesAreSecrets(t *testing.T) {
	classifier := Classifier{
		Sensitive: map[string]any{"db": true},
		InState:   map[string]any{"db": map[string]any{"password": "hunter2"}, "color": "blue", "port": 8080.0},
		Clearances: Clearances{
			NewLeaf([]string{"db", "host"}, "db.internal"): KnownHarmless,
			NewLeaf([]string{"db", "user"}, "app"):         NotMarked,
			NewLeaf([]string{"color"}, "green"):            NotMarked,
		},
	}
	for _, row := range []struct {
		path  string
		value any
		want  Level
	}{
		{"db.password", "hunter2", Sensitive},
		{"db.host", "db.internal", Harmless},
		{"db.user", "app", Sensitive},
		{"color", "blue", Harmless},
		{"color", "green", Harmless},
		{"color", "red", UnknownOrigin},
		{"port", 9090.0, Harmless},
		{"replicas", 3.0, Harmless},
		{"pin", 4711.0, UnknownOrigin},
		{"image.tag", "v2", Harmless},
	} {
		if got := classifier.LevelOf(strings.Split(row.path, "."), row.value); got != row.want {
			t.Errorf("%s = %v has level %d, want %d", row.path, row.value, got, row.want)
		}
	}
}
