package offline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// largeInput is a change to a small fleet that is far larger than usual in one respect.
type largeInput struct {
	name string
	// These are the sizes of the release's values.
	keys, variables, items int
	// change is given the root's files. It returns those of a pull request, which are merged if the command is not a preview.
	change  func(lab.Files) lab.Files
	command scaledCommand
}

const rootCode, rootValues = "root0/main.tf", "root0/values.yaml"

var largeInputs = []largeInput{
	{name: "one-of-1000-items", items: 1000, change: editOneValue, command: previewing(0, "hosts[500].value")},
	{name: "one-of-1000-variables", variables: 1000, change: editOneValue, command: previewing(0, "KEY000500")},
	{name: "10000-unapplied-keys", keys: 10_000, command: verifying("old")},
	{name: "10000-sensitive-keys", keys: 10_000, change: withValues(`values = [sensitive(file("values.yaml"))]`), command: verifying("old")},
	{
		name: "10000-unknown-keys", keys: 10_000, command: verifying("new"),
		change: withValues(`values = [yamlencode({config = {` + repeated(10_000, "KEY%06d = data.external.secret.result.key%[1]d\n") + `}})]`),
	},
	{
		name: "3000-set-items", keys: 3000, command: verifying("new"),
		change: withValues(`set = [` + repeated(3000, "{name = \"config.KEY%06d\", value = \"edited\"},\n") + `]`),
	},
	{name: "config-map-of-10000-keys", change: largeConfigMap, command: verifying("new")},
	{name: "1000-new-releases", change: newReleases(1000), command: previewing(0, "The apply will change 3000 objects")},
	{name: "9999-new-releases", change: newReleases(9999), command: previewing(2, "renders at most 1000")},
	{name: "file-of-4-MiB", change: largeFile(4 << 20), command: previewing(0, "not changed by the commit")},
	{name: "file-of-15-MiB", change: largeFile(15 << 20), command: previewing(2, "limit of 4 MiB")},
}

// BenchmarkLargeInputs measures one command on each of the large inputs.
func BenchmarkLargeInputs(b *testing.B) {
	meter := buildMeter(b)
	for _, input := range largeInputs {
		b.Run(input.name, func(b *testing.B) {
			size := smallestFleet
			size.resources, size.keys, size.variables, size.items = 1, max(input.keys, 1), max(input.variables, 1), input.items
			j := newJob(b, meter, size)
			if input.change != nil {
				j.openPulls(input.change(j.configuration("new")))
			}
			if !strings.HasPrefix(input.command.args, "preview") {
				j.Push("HEAD:refs/heads/main")
			}
			var spent cost
			for b.Loop() {
				spent = spent.least(j.run(b, input.command))
			}
			spent.report(b, "")
		})
	}
}

func previewing(exit int, says string) scaledCommand {
	return scaledCommand{args: "preview --pr $PULL", applied: "new", live: "new", exit: exit, says: says}
}

func verifying(applied string) scaledCommand {
	return scaledCommand{args: "verify --commit main", applied: applied, live: applied, exit: 1, says: "never applied"}
}

// repeated formats each number below count.
func repeated(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func editOneValue(files lab.Files) lab.Files {
	return lab.Files{rootValues: strings.Replace(files[rootValues], "value-500-new", "edited", 1)}
}

// withValues replaces the release's values argument.
func withValues(argument string) func(lab.Files) lab.Files {
	return func(files lab.Files) lab.Files {
		code := strings.Replace(files[rootCode], `values    = [file("values.yaml")]`, argument, 1)
		return lab.Files{rootCode: code + `data "external" "secret" {}` + "\n"}
	}
}

func largeConfigMap(files lab.Files) lab.Files {
	return lab.Files{rootCode: strings.Replace(files[rootCode], `setting = "new"`, repeated(10_000, "key%d = \"added\"\n"), 1)}
}

func newReleases(count int) func(lab.Files) lab.Files {
	names := fmt.Sprintf("count = %d\nname = \"added${count.index}\"", count)
	return func(lab.Files) lab.Files {
		return lab.Files{"root0/added.tf": strings.Replace(releaseBlock("root0", "added"), `name      = "added"`, names, 1)}
	}
}

// largeFile adds a file of small resources that is just under a size.
func largeFile(size int) func(lab.Files) lab.Files {
	const block = "resource \"aws_sqs_queue\" \"q%06d\" {\n  name = \"queue-%06[1]d\"\n  tags = { team = \"a\" }\n}\n"
	return func(lab.Files) lab.Files {
		return lab.Files{"root0/large.tf": repeated(size/len(repeated(1, block)), block)}
	}
}
