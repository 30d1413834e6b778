package drift

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/managed"
)

// Author is the sort of writer that is behind a drift. It decides the verdict and the remedy.
type Author int

// The authors.
const (
	// Hand is a person or a script, or anything else that will not write the field again.
	Hand Author = iota
	// Deployer is another deploy tool.
	Deployer
	// Software has no reason to write the field that we know of.
	Software
)

// owner is the manager that a field is put down to. Its zero value is nobody.
type owner struct {
	managed.Manager
	claim managed.Claim
}

// foreign reports whether it is a manager other than the unit's tool.
func (o owner) foreign() bool { return o.claim != managed.None && o.Role != writers.Tool }

// automated reports whether it is foreign, and may be a program at work.
func (o owner) automated() bool { return o.foreign() && o.Role != writers.Person }

// readManagers adds what other resources show about the managers to what the object does.
func (in *inspection) readManagers() {
	in.managers = managed.Managers(in.live.Body, in.unit.Tool)
	for i, m := range in.managers {
		if resource := in.live.ControllingResources[m.Name].Resource; resource != (evidence.Ref{}) {
			in.managers[i].InCharge = "its " + resource.Kind + " " + resource.Name + " names the object"
		}
	}
}

func (in *inspection) claimOf(m managed.Manager, d Difference) managed.Claim {
	if d.Kind == Removed && d.at.Last().Kind == fieldpath.Index {
		return m.ClaimOnMissing(in.live.Body, d.at, d.Want)
	}
	return m.ClaimOn(in.live.Body, d.at)
}

// ownerOf returns the newest manager that owns a field, preferring any other to the unit's tool.
func (in *inspection) ownerOf(d Difference) owner {
	var found owner
	for _, m := range in.managers {
		preferred := found.claim == managed.None || found.Role == writers.Tool && m.Role != writers.Tool
		if !preferred {
			continue
		}
		if claim := in.claimOf(m, d); claim > managed.Inside {
			found = owner{Manager: m, claim: claim}
		}
	}
	if found.claim == managed.None && d.Kind == Removed {
		return in.removerOf(d)
	}
	// Whoever last wrote an atomic value owns all of it, even a key that software put there.
	if found.claim == managed.Enclosing {
		if m, ok := in.managerWithJob(func(job writers.Job) bool { return job.SetsExactly(d.Path) }); ok {
			found.Manager = m
		}
	}
	return found
}

// removerOf returns who replaced what held a field. Removing only the field leaves no record.
func (in *inspection) removerOf(d Difference) owner {
	if m, ok := in.managerWithJob(func(job writers.Job) bool { return job.Replaces(d.Path) }); ok {
		return owner{Manager: m, claim: managed.Enclosing}
	}
	for _, m := range in.managers {
		if m.Role != writers.Tool && in.ownsAtomically(m, d) {
			return owner{Manager: m, claim: managed.Enclosing}
		}
	}
	return owner{}
}

// ownsAtomically reports whether a manager owns, as one value, the map that a field is missing from.
func (in *inspection) ownsAtomically(m managed.Manager, d Difference) bool {
	for name := range d.gotIn {
		sibling := append(slices.Clone(d.at[:len(d.at)-1]), fieldpath.Step{Name: name})
		ownedSingly := slices.ContainsFunc(in.managers, func(other managed.Manager) bool {
			claim := other.ClaimOn(in.live.Body, sibling)
			return claim == managed.Whole || claim == managed.Inside
		})
		if ownedSingly || m.ClaimOn(in.live.Body, sibling) != managed.Enclosing {
			return false
		}
	}
	return len(d.gotIn) > 0
}

func (in *inspection) managerWithJob(test func(writers.Job) bool) (managed.Manager, bool) {
	for _, m := range in.managers {
		if m.Role != writers.Tool && in.hasJob(m.Name, test) {
			return m, true
		}
	}
	return managed.Manager{}, false
}

func (in *inspection) hasJob(manager string, test func(writers.Job) bool) bool {
	return slices.ContainsFunc(writers.JobsOf(manager, in.ref), test)
}

// jobFor returns the owner's documented job that accounts for a difference.
func (in *inspection) jobFor(d Difference, o owner) (writers.Job, bool) {
	for _, job := range writers.JobsOf(o.Name, in.ref) {
		if job.Sets(d.Path) || blank(d.Want) && job.Adds(d.Path) {
			return job, true
		}
	}
	return writers.Job{}, false
}

// inherited reports whether software owns a difference only because it later wrote something else
// into the same atomic value.
func (in *inspection) inherited(d Difference, o owner) bool {
	_, isJob := in.jobFor(d, o)
	return !isJob && in.hasJob(o.Name, func(job writers.Job) bool { return job.Preserves(d.Path) })
}

// scaledForAutoscaler reports whether only an autoscaler can excuse a difference. The control plane
// writes every workload's status, which does not make any number of replicas right.
func scaledForAutoscaler(d Difference, o owner) bool {
	return replicas.Covers(d.Path) && d.Want != nil && writers.IsAutoscaler(o.Name)
}

// softwareExemption says why a foreign owner had the right to write a field, or is empty.
func (in *inspection) softwareExemption(d Difference, o owner) string {
	job, isJob := in.jobFor(d, o)
	switch {
	case !o.foreign(), scaledForAutoscaler(d, o), in.inherited(d, o):
		return ""
	case o.InCharge != "":
		return "the controller " + o.Name + " set it, and " + o.InCharge
	case isJob && !job.NeedsControllingResource:
		return "the controller " + o.Name + " set it"
	case o.Role == writers.Software && isRestartAnnotation(d.Path):
		return o.Name + " asked for a restart"
	}
	return ""
}

func isRestartAnnotation(path fieldpath.Path) bool {
	return templateAnnotation.Ends(path) && writers.IsRestartAnnotation(path.Last().Name)
}

// blame returns a difference that nothing excuses as a drift, with who is behind it.
func (in *inspection) blame(d Difference, cause Cause, o owner) Drift {
	drift := Drift{Difference: d, Cause: cause}
	if partial := in.partialFor(d); partial != nil {
		drift.Resource = partial.Address
	}
	if !o.foreign() || in.inherited(d, o) {
		return drift
	}
	drift.Manager, drift.Time = o.Name, o.Time
	job, _ := in.jobFor(d, o)
	switch {
	case o.Role.ByHand():
		drift.Controller = in.controllerOf(d)
	case o.Role == writers.Deployer:
		drift.Author = Deployer
	case scaledForAutoscaler(d, o), job.NeedsControllingResource && in.live.ControllingResources[o.Name].NoneExist:
		drift.Abandoned = true
	default:
		drift.Author = Software
	}
	return drift
}

// controllerOf names the software in charge that will write a field again, or is empty.
func (in *inspection) controllerOf(d Difference) string {
	if m, ok := in.managerWithJob(func(job writers.Job) bool { return job.Replaces(d.Path) }); ok && m.InCharge != "" {
		return m.Name
	}
	return ""
}

// partialFor returns the Terraform resource that owns a field, or nil.
func (in *inspection) partialFor(d Difference) *evidence.PartialResource {
	for i, partial := range in.partials {
		if slices.ContainsFunc(partial.Paths, func(path fieldpath.Path) bool { return path.Covers(d.Path) }) {
			return &in.partials[i]
		}
	}
	return nil
}

// partialExemption covers a field that another resource manages. Unless that resource is judged
// itself, it does so only for as long as the resource still owns the field.
func (in *inspection) partialExemption(d Difference) string {
	partial := in.partialFor(d)
	if partial == nil {
		return ""
	}
	if partial.Cluster != nil {
		return partial.Address + " manages it"
	}
	stillOwns := func(m managed.Manager) bool { return m.Name == partial.Manager && in.claimOf(m, d) != managed.None }
	if !slices.ContainsFunc(in.managers, stillOwns) || in.sharedStructure(d, partial.Manager) {
		return ""
	}
	return partial.Address + " manages it; its value is not verified"
}

var (
	containerLists  = []string{"containers", "initContainers", "ephemeralContainers"}
	containerFields = []string{"image", "command", "args", "env", "envFrom"}
	// freeFormMaps may have a key of any name, which means nothing.
	freeFormMaps = []string{"labels", "annotations", "data", "binaryData", "selector", "nodeSelector"}
)

// ChangesWhatRuns reports whether the difference is in a container's image, command, arguments or
// environment, or is a whole container.
func (d Difference) ChangesWhatRuns() bool {
	for i, step := range d.Path {
		if slices.Contains(freeFormMaps, step.Name) {
			return false
		}
		// A custom resource names its container's image wherever it likes.
		if step.Name == "image" {
			return true
		}
		if slices.Contains(containerLists, step.Name) {
			const pastItem = 2
			return len(d.Path) <= i+pastItem || slices.Contains(containerFields, d.Path[i+pastItem].Name)
		}
	}
	return false
}
