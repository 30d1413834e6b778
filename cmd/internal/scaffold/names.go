package scaffold

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/sources/layout"
)

// maxName is the length of the longest name that a target may have.
const maxName = 32

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	// genericDir matches the names of directories that say nothing about what is in them.
	genericDir    = regexp.MustCompile(`^(|terraform|tf|tofu|terragrunt|iac|live|envs?|environments?|deployments?|stacks?|roots?|src)$`)
	abbreviations = strings.NewReplacer("infrastructure", "infra", "production", "prod", "development", "dev", "kubernetes", "k8s")
)

// slug turns any text into lower-case words with single hyphens between them.
func slug(text string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-")
}

// nameTargets gives each target a valid name of its own. A name is the root's directory and the environment. Where two are the
// same, both get as many of the directories above as tell them apart.
func nameTargets(targets []*target) {
	depth := map[*target]int{}
	isInEveryPath := func(word string) bool {
		return len(where(targets, func(t *target) bool { return !strings.Contains("-"+slug(t.Dir)+"-", "-"+word+"-") })) == 0
	}
	for again := true; again; {
		again = false
		byName := map[string][]*target{}
		for _, t := range targets {
			t.Name = t.nameAt(depth[t]+1, isInEveryPath)
			byName[t.Name] = append(byName[t.Name], t)
		}
		for _, t := range targets {
			if len(byName[t.Name]) > 1 && depth[t] < strings.Count(t.Dir, "/") {
				depth[t]++
				again = true
			}
		}
	}
	taken := map[string]bool{}
	for _, t := range targets {
		t.Name = unique(t.Name, taken)
	}
}

// nameAt returns a name made of the last directories of the target's path, and its environment. Of the directories above the
// last, it leaves out the words that tell no targets apart.
func (t *target) nameAt(depth int, isInEveryPath func(word string) bool) string {
	var dirs []string
	environment := slug(t.Environment)
	for dir := range strings.SplitSeq(t.Dir, "/") {
		dir = strings.TrimPrefix(slug(dir), "terraform-")
		if environment == "" && dir == layout.StageIn(dir) {
			environment = dir
		} else if !genericDir.MatchString(dir) {
			dirs = append(dirs, dir)
		}
	}
	dirs = dirs[max(0, len(dirs)-depth):]
	for i := range len(dirs) - 1 {
		dirs[i] = strings.Join(slices.DeleteFunc(strings.Split(dirs[i], "-"), isInEveryPath), "-")
	}
	name := slug(strings.Join(dirs, "-"))
	switch {
	case strings.Contains("-"+environment+"-", "-"+name+"-"):
		name = environment
	case !strings.Contains("-"+name+"-", "-"+environment+"-"):
		name += "-" + environment
	}
	return cmp.Or(slug(name), "infra")
}

// unique shortens a name to the limit, numbers it if it is taken, and takes it.
func unique(name string, taken map[string]bool) string {
	if len(name) > maxName {
		name = abbreviations.Replace(name)
	}
	for n := 1; ; n++ {
		words := strings.Split(name, "-")
		if n > 1 {
			words = append(words, strconv.Itoa(n))
		}
		// The last words tell names apart best, so the first ones go.
		for len(words) > 2 && len(strings.Join(words, "-")) > maxName {
			words = slices.Delete(words, 0, 1)
		}
		short := strings.Join(words, "-")
		if short = strings.Trim(short[max(0, len(short)-maxName):], "-"); !taken[short] {
			taken[short] = true
			return short
		}
	}
}
