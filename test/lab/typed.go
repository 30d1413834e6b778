package lab

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

var (
	olderName     = regexp.MustCompile(`(?m)^# older name: (\w+)$`)
	reference     = regexp.MustCompile(`kubernetes_\w+\.\w`)
	includedBlock = regexp.MustCompile(`(?m)^ *# include (\S+)$`)
)

// TypedRoot returns a root with instances of every typed resource that rollcall maps. With olderNames,
// it has the types without a version in their names instead.
func TypedRoot(t T, olderNames bool) Files {
	dir := filepath.Join(Root(), "testdata", "typed")
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, filepath.Base(name)))
		Must(t, err)
		return string(text)
	}
	names, err := filepath.Glob(filepath.Join(dir, "*.tf"))
	Must(t, err)
	root := Files{}
	var renames []string
	for _, name := range names {
		text := includedBlock.ReplaceAllStringFunc(read(name), func(line string) string {
			return read(includedBlock.FindStringSubmatch(line)[1])
		})
		if olderNames {
			older := olderName.FindStringSubmatch(text)
			if older == nil {
				continue
			}
			renames = append(renames, "kubernetes_"+strings.TrimSuffix(filepath.Base(name), ".tf"), older[1])
		}
		root["infra/"+filepath.Base(name)] = text
	}
	for name, text := range root {
		root[name] = strings.NewReplacer(renames...).Replace(text)
	}
	return root
}

// Variant is a resource of TypedRoot, copied so that it can be edited.
type Variant struct {
	*hclwrite.Block
	source string
}

func parseVariant(t T, source string) Variant {
	file, diagnostics := hclwrite.ParseConfig([]byte(source), "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		t.Fatalf("%v", diagnostics)
	}
	return Variant{Block: file.Body().Blocks()[0], source: source}
}

// TypedResources returns each resource of TypedRoot whose object can be copied under another name.
func (s *Scenario) TypedResources() (all []Variant) {
	root := TypedRoot(s, false)
	for _, name := range slices.Sorted(maps.Keys(root)) {
		file, diagnostics := hclwrite.ParseConfig([]byte(s.Expand(root[name])), name, hcl.InitialPos)
		Must(s, errors.Join(diagnostics.Errs()...))
		for _, block := range file.Body().Blocks() {
			text := string(block.BuildTokens(nil).Bytes())
			if block.Labels()[0] != "kubernetes_default_service_account_v1" && !reference.MatchString(text) {
				all = append(all, parseVariant(s, text))
			}
		}
	}
	return all
}

// Copy returns the resource as it was before any edit, with another name for it and for its object.
func (v Variant) Copy(t T, name string) Variant {
	copied := parseVariant(t, v.source)
	copied.SetLabels([]string{v.Labels()[0], name})
	metadata := copied.Body().FirstMatchingBlock("metadata", nil).Body()
	metadata.RemoveAttribute("generate_name")
	metadata.SetAttributeValue("name", cty.StringVal(name))
	dropAllocated(copied.Body())
	if v.Labels()[0] == "kubernetes_pod_v1" && copied.Body().FirstMatchingBlock("timeouts", nil) == nil {
		// An edit may leave the pod with no node to run on.
		copied.Body().AppendNewBlock("timeouts", nil).Body().SetAttributeValue("create", cty.StringVal("30s"))
	}
	return copied
}

// dropAllocated removes the ports and addresses that only one Service may have.
func dropAllocated(body *hclwrite.Body) {
	for _, name := range []string{"node_port", "health_check_node_port", "cluster_ips"} {
		body.RemoveAttribute(name)
	}
	if address := body.GetAttribute("cluster_ip"); address != nil && !strings.Contains(string(address.BuildTokens(nil).Bytes()), "None") {
		body.RemoveAttribute("cluster_ip")
	}
	for _, block := range body.Blocks() {
		dropAllocated(block.Body())
	}
}

// Address is the resource's address.
func (v Variant) Address() string { return strings.Join(v.Labels(), ".") }

// ApplyVariants makes some resources the whole configuration, and applies it. It returns those that the provider and the
// API server took, and leaves no other in the configuration or in state.
func (s *Scenario) ApplyVariants(variants []Variant) []Variant {
	s.Helper()
	for {
		s.WriteVariants(variants)
		refused := s.refusedBy("apply", "-json", "-parallelism=30", "-refresh=false")
		if len(refused) == 0 {
			return variants
		}
		before := len(variants)
		if variants = slices.DeleteFunc(variants, func(v Variant) bool { return refused[v.Address()] }); len(variants) == before {
			s.Fatalf("the apply fails on %v", refused)
		}
		// A resource whose update was refused is still in state, and the next apply would delete it.
		if _, err := os.Stat(s.StateFile()); err == nil {
			inState := slices.DeleteFunc(strings.Fields(s.Terraform("state", "list")), func(address string) bool { return !refused[address] })
			if len(inState) > 0 {
				s.Terraform(append([]string{"state", "rm"}, inState...)...)
			}
		}
	}
}

// WriteVariants makes some resources the whole configuration.
func (s *Scenario) WriteVariants(variants []Variant) {
	var text []byte
	for _, v := range variants {
		text = append(text, v.BuildTokens(nil).Bytes()...)
	}
	Write(s, s.Checkout, Files{"infra/main.tf": string(hclwrite.Format(text))})
}

// refusedBy runs Terraform, and returns the addresses that its errors are about. It stops at any other error.
func (s *Scenario) refusedBy(args ...string) map[string]bool {
	var err error
	s.inRoot(func() { _, err = s.Try(s.Path(s.Engine), args...) })
	refused := map[string]bool{}
	if err == nil {
		return refused
	}
	for line := range strings.Lines(err.Error()) {
		var message struct {
			Diagnostic struct{ Severity, Address string }
		}
		if json.Unmarshal([]byte(line), &message) == nil && message.Diagnostic.Severity == "error" {
			refused[message.Diagnostic.Address] = true
		}
	}
	if _, stack, crashed := strings.Cut(err.Error(), "Stack trace from"); crashed {
		s.Fatalf("the provider has crashed:%s", stack)
	} else if len(refused) == 0 || refused[""] {
		Must(s, err)
	}
	return refused
}
