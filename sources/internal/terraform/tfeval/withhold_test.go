package tfeval

import "testing"

func TestWhatIsWithheldFromACommit(t *testing.T) {
	const declarations = `
variable "plain" {}
variable "secret" {}
variable "supplied" {}
variable "own" { default = "own" }
resource "aws_db" "a" { tags = {} }
resource "random_string" "a" {}
resource "null_resource" "b" {}
moved {
  from = random_string.b
  to   = null_resource.b
}
`
	for expression, want := range map[string]string{
		"var.plain":                   `"plain"`,
		"var.own":                     `"own"`,
		"nonsensitive(var.secret)":    "?",
		"var.supplied":                "?",
		"aws_db.a.arn":                `"arn"`,
		"aws_db.a.connection":         "?",
		"aws_db.a.tags":               "?",
		"aws_db.a.metadata[0].name":   `"name"`,
		"aws_db.a.metadata[0].values": "?",
		"random_string.a.id":          "?",
		"null_resource.b.id":          "?",
	} {
		in := oneFile(declarations + release(expression))
		in.Environment = map[string]string{"plain": "plain", "secret": "canary", "supplied": "canary"}
		in.State = stateOf(t, `
{"mode": "managed", "type": "aws_db", "name": "a", "instances": [{"attributes":
 {"arn": "arn", "connection": "canary", "tags": {"k": "canary"}, "metadata": [{"name": "name", "values": "canary"}]}}]},
{"mode": "managed", "type": "random_string", "name": "b", "instances": [{"attributes": {"id": "canary"}}]},
{"mode": "managed", "type": "random_string", "name": "a", "instances": [{"attributes": {"id": "canary"}}]}`)
		in.Withhold = &Withholding{Secret: map[string]bool{"plain": false, "secret": true}}
		if got := show(valueOf(t, in)); got != want {
			t.Errorf("%s is %s, want %s", expression, got, want)
		}
	}
}
