package drift

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/managed"
)

// Author is the sort of writer that caused a drift. It decides the verdict and the remedy.
type Author int

// The authors.
const (
	// Hand is a person, a script, or anything else that will not write the field again.
	Hand Author = iota
	// Deployer is another deploy tool.
	Deployer
	// Software is a program that has no known reason to write the field.
	Software
)

// owner is the field manager that a difference is attributed to. The zero value means that there is none.
type owner struct {
	managed.Manager
	claim managed.Claim
}

// foreign reports whether the owner is a manager other than the tool that deploys the unit.
func (o owner) foreign() bool { return o.claim != managed.None && o.Role != writers.Tool }

// automated reports whether the owner is neither the deploying tool nor a client that only people use.
func (o owner) automated() bool { return o.foreign() && o.Role != writers.Person }

// readManagers reads the object's field managers. It marks a manager as in charge of the object if one of the manager's
// own custom resources names the object.
func (in *inspection) readManagers() {
	in.managers = managed.Managers(in.live.Body, in.unit.Tool)
	for i, m := range in.managers {
		resource := in.live.ControllingResources[m.Name].Resource
		if resource != (evidence.Ref{}) {
			in.managers[i].InCharge = "its " + resource.Kind + " " + resource.Name + " names the object"
		}
	}
}

// claimOf returns how much of a differing field a manager owns.
func (in *inspection) claimOf(m managed.Manager, d Difference) managed.Claim {
	if d.Kind == Removed && d.indexPath.Last().Kind == fieldpath.Index {
		return m.ClaimOnMissing(in.live.Body, d.indexPath, d.Want)
	}
	return m.ClaimOn(in.live.Body, d.indexPath)
}

// ownerOf returns the newest manager that owns a field. It returns the deploying tool only if no other manager owns the
// field.
func (in *inspection) ownerOf(d Difference) owner {
	var found owner
	for _, m := range in.managers {
		preferred := found.claim == managed.None || found.Role == writers.Tool && m.Role != writers.Tool
		if !preferred {
			continue
		}
		claim := in.claimOf(m, d)
		if claim > managed.Inside {
			found = owner{Manager: m, claim: claim}
		}
	}
	if found.claim == managed.None && d.Kind == Removed {
		return in.removerOf(d)
	}
	// Whoever last wrote an atomic list or map owns all of it, including entries that another program put there. If a
	// manager is known to set exactly this field, the field is attributed to that manager instead.
	if found.claim == managed.Enclosing {
		if m, ok := in.managerWithJob(func(job writers.Job) bool { return job.SetsExactly(d.Path) }); ok {
			found.Manager = m
		}
	}
	return found
}

// removerOf returns the manager that removed a field by replacing the list or map around it. Removing only the field
// leaves no trace in managedFields, so the result is then the zero owner.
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

// ownsAtomically reports whether a manager owns the map that a field is missing from as one atomic value.
func (in *inspection) ownsAtomically(m managed.Manager, d Difference) bool {
	for name := range d.gotParent {
		sibling := append(slices.Clone(d.indexPath[:len(d.indexPath)-1]), fieldpath.Step{Name: name})
		ownedSingly := slices.ContainsFunc(in.managers, func(other managed.Manager) bool {
			claim := other.ClaimOn(in.live.Body, sibling)
			return claim == managed.Whole || claim == managed.Inside
		})
		if ownedSingly || m.ClaimOn(in.live.Body, sibling) != managed.Enclosing {
			return false
		}
	}
	return len(d.gotParent) > 0
}

// managerWithJob returns the newest manager, other than the deploying tool, that has a job which passes the test. A job is
// something that a well-known controller is documented to write; package writers lists them.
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

// jobFor returns the owner's documented job that explains a difference, if there is one.
func (in *inspection) jobFor(d Difference, o owner) (writers.Job, bool) {
	for _, job := range writers.JobsOf(o.Name, in.ref) {
		if job.Sets(d.Path) || blank(d.Want) && job.Adds(d.Path) {
			return job, true
		}
	}
	return writers.Job{}, false
}

// inherited reports whether a program owns a differing field only because it later added something else to the same atomic
// list or map. The difference is then somebody else's edit.
func (in *inspection) inherited(d Difference, o owner) bool {
	_, isJob := in.jobFor(d, o)
	return !isJob && in.hasJob(o.Name, func(job writers.Job) bool { return job.Preserves(d.Path) })
}

// scaledForAutoscaler reports whether a difference is in replicas that a manager set on behalf of an autoscaler. Only an
// existing autoscaler exempts such a difference. The control plane counts as in charge of every workload because it writes
// the status, but that must not make every number of replicas acceptable.
func scaledForAutoscaler(d Difference, o owner) bool {
	return replicas.Covers(d.Path) && d.Want != nil && writers.IsAutoscaler(o.Name)
}

// softwareExemption says why a manager other than the deploying tool was entitled to write a field. It is empty if the
// manager was not.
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
	return templateAnnotation.IsSuffixOf(path) && writers.IsRestartAnnotation(path.Last().Name)
}

// attribute turns a difference that is not exempt into a drift, and records who caused it.
func (in *inspection) attribute(d Difference, cause Cause, o owner) Drift {
	drift := Drift{Difference: d, Cause: cause}
	partial := in.partialFor(d)
	if partial != nil {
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

// controllerOf names the controller that is in charge of a field and will write it again. It is empty if there is none.
func (in *inspection) controllerOf(d Difference) string {
	m, ok := in.managerWithJob(func(job writers.Job) bool { return job.Replaces(d.Path) })
	if ok && m.InCharge != "" {
		return m.Name
	}
	return ""
}

// partialFor returns the partial resource, such as kubernetes_labels or kubernetes_env, that manages a field, or nil.
func (in *inspection) partialFor(d Difference) *evidence.PartialResource {
	for i, partial := range in.partials {
		if slices.ContainsFunc(partial.Paths, func(path fieldpath.Path) bool { return path.Covers(d.Path) }) {
			return &in.partials[i]
		}
	}
	return nil
}

// partialExemption exempts a field that a partial resource manages. If that resource is verified as a unit of its own, the
// field is always exempt here. Otherwise it is exempt only while the resource's field manager still owns it.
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
	// freeFormMaps have keys that the user chooses, so a key named "image" in one of them is not a container's image.
	freeFormMaps = []string{"labels", "annotations", "data", "binaryData", "selector", "nodeSelector"}
)

// ChangesWhatRuns reports whether the difference is in a container's image, command, arguments or
// environment, or is a whole container.
func (d Difference) ChangesWhatRuns() bool {
	for i, step := range d.Path {
		if slices.Contains(freeFormMaps, step.Name) {
			return false
		}
		// A custom resource may have its image field anywhere.
		if step.Name == "image" {
			return true
		}
		if slices.Contains(containerLists, step.Name) {
			const pastItem = 2 // The path goes on with the list item, and then with the container's field.
			return len(d.Path) <= i+pastItem || slices.Contains(containerFields, d.Path[i+pastItem].Name)
		}
	}
	return false
}
