package verify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/shell"
)

func each[In, Out any](items []In, convert func(In) Out) []Out {
	var out []Out
	for _, item := range items {
		out = append(out, convert(item))
	}
	return out
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some lists the first few names and counts the rest.
func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func span(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(max(d, 0).Seconds()))
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	}
	return fmt.Sprintf("%dd", int(d.Hours()/24))
}

func (j *judge) ago(t time.Time) string { return span(j.Now.Sub(t)) + " ago" }

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// command is a remedy's line to paste. No word can break out of it onto a line of its own.
func command(words ...string) string { return "  " + shell.Join(each(words, clean)...) }

// flags returns the pairs of flag and value that have a value.
func flags(pairs ...string) []string {
	var words []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			words = append(words, pair...)
		}
	}
	return words
}

// kubectl is a command that reaches the same cluster as we did.
func kubectl(cluster *evidence.Cluster, namespace string, args ...string) string {
	return command(slices.Concat([]string{"kubectl"}, args, flags("-n", namespace, "--context", cluster.Context, "--kubeconfig", cluster.Kubeconfig))...)
}

// helm is a helm command on a release: helm VERB NAME ARGS.
func helm(release *evidence.Release, verb string, args ...string) string {
	where := flags("-n", release.Namespace, "--kube-context", release.Cluster.Context, "--kubeconfig", release.Cluster.Kubeconfig)
	return command(slices.Concat([]string{"helm"}, strings.Fields(verb), []string{release.Name}, args, where)...)
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }
