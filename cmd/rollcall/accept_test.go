package main

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/verify"
)

func TestTheLastDayOfAnAcceptedDrift(t *testing.T) {
	// It is already January 4 in UTC.
	now := time.Date(2027, time.January, 3, 20, 0, 0, 0, time.FixedZone("PST", -8*60*60))
	for given, want := range map[string]string{"": "2027-02-03", "2027-01-04": "2027-01-04", "2027-01-03": "refused"} {
		got := "refused"
		if agreed, err := parseTerms("why", given, now); err == nil {
			got = verify.IgnoreRule{Expires: agreed.expires}.LastDay()
		}
		if got != want {
			t.Errorf("--expires %q: got %s, want %s", given, got, want)
		}
	}
}

func TestTheSchemaAcceptsThePinsThatRollcallDoes(t *testing.T) {
	for keys, valid := range map[string]bool{
		"path: a, value: {b: [1]}, declared: null":               true,
		"code: object-missing, value: null":                      true,
		"path: a, manager: b, writtenAt: '2027-01-31T09:30:00Z'": true,
		"path: a, writtenAt: '2027-01-31T09:30:00Z'":             false,
		"object: a, value: 1":                                    false,
		"object: a, declared: 1":                                 false,
	} {
		text := "ignore: [{reason: x, " + keys + "}]"
		_, parseErr := config.Parse([]byte(text))
		schemaErr := schemaOf(t, "config.schema.json").Validate(decode(t, text))
		if (parseErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%s: rollcall says %v, and the schema %v", keys, parseErr, schemaErr)
		}
	}
}
