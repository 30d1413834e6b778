package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/cmd/internal/config"
)

// RBAC is docs/examples/rbac.yaml, which a package cannot embed from where it is. A test keeps the two the same.
//
//go:embed templates/rbac.yaml
var RBAC string

//go:embed templates/*.tmpl
var templateFiles embed.FS

// action is how a workflow refers to rollcall's Action.
const action = "rollcall/rollcall@main"

// The delimiters are not the usual ones, because workflows use those.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Delims("[%", "%]").Funcs(template.FuncMap{
		"yaml": scalar, "list": list, "literally": literally, "action": func() string { return action },
	}).ParseFS(templateFiles, "templates/*.tmpl"))
})

var plainScalar = regexp.MustCompile(`^[\w.][\w./=-]*$`)

// scalar writes a text as one line of YAML that is read back as the same string.
func scalar(text string) string {
	if plain, err := yaml.Marshal(text); err == nil && plainScalar.MatchString(text) && string(plain) == text+"\n" {
		return text
	}
	return strconv.Quote(text)
}

// list writes texts as one line of YAML.
func list(texts []string) string {
	var items []string
	for _, text := range texts {
		items = append(items, scalar(text))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

var patternCharacter = regexp.MustCompile(`[\\*?+\[\]!]`)

// literally escapes a name for a workflow's filter, which takes patterns.
func literally(name string) string { return patternCharacter.ReplaceAllString(name, `\$0`) }

// File is a file of the setup.
type File struct {
	// Name starts at the top of the repository.
	Name    string
	Content []byte
	// Outcome is set by Write.
	Outcome Outcome
}

// Outcome says what became of a file.
type Outcome int

// The outcomes. Kept means that a file of the name exists, with other content.
const (
	Written Outcome = iota
	Unchanged
	Kept
)

// Files returns .rollcall.yaml and the workflows.
func (p *Plan) Files() ([]File, error) {
	var files []File
	for _, each := range []struct{ name, template string }{
		{config.FileName, "config.tmpl"},
		{".github/workflows/rollcall-verify.yml", "verify.tmpl"},
		{".github/workflows/rollcall-preview.yml", "preview.tmpl"},
		{".github/workflows/rollcall-gate.yml", "gate.tmpl"},
	} {
		var content bytes.Buffer
		if err := templates().ExecuteTemplate(&content, each.template, p); err != nil {
			return nil, err
		}
		files = append(files, File{Name: each.name, Content: content.Bytes()})
	}
	if _, err := config.Parse(files[0].Content); err != nil {
		return nil, fmt.Errorf("the %s for this repository would not be valid: %w", config.FileName, err)
	}
	return files, nil
}

// Write creates those of the files that do not exist, and returns all of them with their outcomes. No link can lead it out of the
// repository.
func (p *Plan) Write() ([]File, error) {
	files, err := p.Files()
	if err != nil {
		return nil, err
	}
	top, err := os.OpenRoot(p.repository.Top)
	if err != nil {
		return nil, err
	}
	defer func() { _ = top.Close() }()
	for i, file := range files {
		if files[i].Outcome, err = create(top, file); err != nil {
			return nil, fmt.Errorf("%s cannot be written: %w", file.Name, err)
		}
	}
	return files, nil
}

func create(top *os.Root, file File) (Outcome, error) {
	if err := top.MkdirAll(path.Dir(file.Name), 0o755); err != nil {
		return Kept, err
	}
	created, err := top.OpenFile(file.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		if existing, _ := top.ReadFile(file.Name); bytes.Equal(existing, file.Content) {
			return Unchanged, nil
		}
		return Kept, nil
	} else if err != nil {
		return Kept, err
	}
	_, err = created.Write(file.Content)
	// Half a file would be kept by the next run.
	if err = errors.Join(err, created.Close()); err != nil {
		return Kept, errors.Join(err, top.Remove(file.Name))
	}
	return Written, nil
}
