package desired

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestACommitIsLaidOverTheCurrentValues(t *testing.T) {
	for _, row := range []struct {
		name, base, commit, current string
		want                        string
		placeholders, opaque        int
	}{{
		name: "an input that rollcall was not given stays",
		base: "{a: ${tag}, b: 1}", commit: "{a: ${tag}, b: 2}", current: "{a: v9, b: 1}", want: `{"a":"v9","b":2}`,
	}, {
		name: "an unknown that the commit leaves alone has state's value",
		base: `{a: "${u}", b: 1}`, commit: `{a: "${u}"}`, current: "{a: arn, b: 1}", want: `{"a":"arn"}`,
	}, {
		name: "one that it changes gets a placeholder",
		base: `{a: "${u}"}`, commit: `{a: "${u}-x"}`, current: "{a: arn}", want: `{"a":"unknown a"}`, placeholders: 1,
	}, {
		name: "an item keeps its value when it moves",
		base: `{l: ["${u}"]}`, commit: `{l: [new, "${u}"]}`, current: "{l: [arn]}", want: `{"l":["new","arn"]}`,
	}, {
		name: "a new secret gets a placeholder",
		base: "{}", commit: `{a: "${secret}"}`, current: "{}", want: `{"a":"secret 6"}`,
	}, {
		name: "nothing stands in for what may be any keys",
		base: "a: 1\n", commit: "a: 1\n${u}\n", current: "{a: 1}", want: `{"a":"unknown 1"}`, placeholders: 1, opaque: 1,
	}} {
		t.Run(row.name, func(t *testing.T) {
			const body = "values = [local.file]"
			got := specOf(t, body, row.commit).RebaseOnto(Rebase{
				Base: specOf(t, body, row.base), Current: stored(t, row.current).Values,
				Secret:  func(secret any) any { return fmt.Sprint("secret ", len(fmt.Sprint(secret))) },
				Unknown: func(path any) any { return fmt.Sprint("unknown ", path) },
			})
			text, _ := json.Marshal(got.Values)
			if string(text) != row.want || len(got.Placeholders) != row.placeholders || len(got.Opaque) != row.opaque {
				t.Errorf("got %s with %d placeholders and %d opaque", text, len(got.Placeholders), len(got.Opaque))
			}
		})
	}
}
