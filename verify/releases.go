package verify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// Release says what one Helm release runs, and whether it is healthy.
type Release struct {
	// Subject is NAMESPACE/NAME, as in the findings about the release.
	Subject string `json:"subject"`
	Cluster string `json:"cluster,omitempty"`
	// Verdict is the worst verdict of those findings.
	Verdict Verdict `json:"verdict"`
	// Chart, ChartVersion and Revision are from Helm's newest revision. They are unset if the release is not installed, or
	// could not be read.
	Chart        string  `json:"chart,omitempty"`
	ChartVersion string  `json:"chartVersion,omitempty"`
	Revision     *Moment `json:"revision,omitempty"`
	// Images is sorted. During a rollout it has both the old and the new ones. ImagesRedacted means that some are left out.
	Images         []string `json:"images,omitempty"`
	ImagesRedacted bool     `json:"imagesRedacted,omitempty"`

	// fingerprint is a hash of the images, and of what decides whether they are secret.
	fingerprint [sha256.Size]byte
}

// addReleases lists the Helm releases. The findings' verdicts must be final. last holds the releases of the target's last report.
func (r *Report) addReleases(ev *evidence.Evidence, secrets *redact.Redactor, last []Release) {
	knownSecrets := hashOf(slices.Sorted(slices.Values(slices.Concat(ev.State.Secrets, ev.Configuration.Secrets))))
	type key struct{ subject, cluster string }
	findings := map[key]Findings{}
	for _, f := range r.Findings {
		findings[key{f.Subject, f.Cluster}] = append(findings[key{f.Subject, f.Cluster}], f)
	}
	for _, release := range ev.Releases {
		unit := release.Unit()
		listed := Release{Subject: prose.Sanitize(unit.ID)}
		if release.Cluster != nil {
			listed.Cluster = prose.Sanitize(release.Cluster.Name)
		}
		judged := findings[key{listed.Subject, listed.Cluster}]
		listed.Verdict = judged.Verdict()
		// A release that was not followed to its pods is not known to be healthy, whatever else has passed.
		reachedPods := slices.ContainsFunc(judged, func(f Finding) bool { return f.Check == CheckRollout && f.Verdict != Skipped })
		if !reachedPods && !listed.Verdict.Blocks() {
			listed.Verdict = Unknown
		}
		if release.Installed() {
			newest := release.Newest()
			listed.Chart, listed.ChartVersion = prose.Sanitize(newest.Chart), prose.Sanitize(newest.ChartVersion)
			listed.Revision = &Moment{Time: newest.Created.UTC(), Revision: newest.Number}
			listed.fingerprint = hashOf(
				r.Commit, listed.Subject, listed.Cluster, *listed.Revision, imagesOf(unit), unit.Inputs.Sensitive, knownSecrets)
			// Judging the images takes masked renders of the chart, which would otherwise be repeated for every verification.
			at := slices.IndexFunc(last, func(other Release) bool { return other.fingerprint == listed.fingerprint })
			if at >= 0 && !last[at].ImagesRedacted && !secrets.HidesAll() {
				listed.Images = last[at].Images
			} else {
				listed.addImages(unit, secrets)
			}
		}
		r.Releases = append(r.Releases, listed)
	}
	slices.SortStableFunc(r.Releases, func(a, b Release) int { return cmp.Compare(a.Subject, b.Subject) })
}

func hashOf(values ...any) [sha256.Size]byte { return sha256.Sum256(fmt.Appendf(nil, "%#v", values)) }

// imagesOf returns all the images of a unit's workloads, sorted, whether or not they are secret.
func imagesOf(unit *evidence.Unit) (images []string) {
	for ref := range unit.Newest().Objects {
		for _, used := range containersOf(unit.Live[ref]) {
			images = append(images, used.image)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(images)))
}

// addImages lists the images of a unit's workloads, apart from those that may have been made from a secret.
func (r *Release) addImages(unit *evidence.Unit, secrets *redact.Redactor) {
	for ref := range unit.Newest().Objects {
		for _, used := range containersOf(unit.Live[ref]) {
			if secrets.HidesAll() || used.isHidden(unit, ref, secrets.For(unit)) {
				r.ImagesRedacted = true
			} else {
				r.Images = append(r.Images, prose.Sanitize(used.image))
			}
		}
	}
	r.Images = slices.Compact(slices.Sorted(slices.Values(r.Images)))
}

// container is one container of a pod. list is the field of the pod's spec that has it.
type container struct{ list, name, image string }

// isHidden reports whether the container's image must not be shown. One that no manifest declares is judged as drift would be.
func (c container) isHidden(unit *evidence.Unit, workload evidence.Ref, secrets *redact.Redactor) bool {
	declares := func(version *evidence.Manifest) bool {
		return slices.Contains(containersIn(evidence.PodSpec(version.Objects.Body(workload))), c)
	}
	if slices.ContainsFunc(unit.History, declares) {
		return secrets.HidesDeclared(workload, c.imagePath(workload), c.image)
	}
	field := drift.Difference{Path: c.imagePath(workload), Kind: drift.Changed, Got: c.image}
	for _, declared := range containersIn(evidence.PodSpec(unit.Newest().Objects.Body(workload))) {
		if declared.name == c.name {
			field.Want = declared.image
		}
	}
	return secrets.HidesField(workload, field)
}

// imagePath returns the path of the container's image in a workload.
func (c container) imagePath(workload evidence.Ref) fieldpath.Path {
	fields := []string{"spec", "template", "spec", c.list}
	if workload.Is("batch", "CronJob") {
		fields = append([]string{"spec", "jobTemplate"}, fields...)
	}
	var path fieldpath.Path
	for _, name := range fields {
		path = append(path, fieldpath.Step{Name: name})
	}
	item := fieldpath.Step{Kind: fieldpath.Item, Keys: []fieldpath.Key{{Name: "name", Value: c.name}}}
	return append(path, item, fieldpath.Step{Name: "image"})
}

// containersOf returns the distinct containers in a workload's pods that have not ended. If it has no such pod, as with a
// CronJob, it returns those in its pod template.
func containersOf(live *evidence.LiveObject) (containers []container) {
	if live == nil {
		return nil
	}
	var pods []corev1.Pod
	if live.Workload != nil {
		pods = live.Workload.Pods
	}
	add := func(list string, ofPod []corev1.Container) {
		for _, each := range ofPod {
			if used := (container{list: list, name: each.Name, image: each.Image}); !slices.Contains(containers, used) {
				containers = append(containers, used)
			}
		}
	}
	for i := range pods {
		if pod := &pods[i]; pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			add("containers", pod.Spec.Containers)
			add("initContainers", pod.Spec.InitContainers)
		}
	}
	if containers == nil {
		return containersIn(evidence.PodSpec(live.Body))
	}
	return containers
}

// containersIn returns the containers of a pod's spec that name an image.
func containersIn(spec map[string]any) (containers []container) {
	for _, list := range []string{"containers", "initContainers"} {
		for _, fields := range nested.List(spec, list) {
			if image := nested.String(fields, "image"); image != "" {
				containers = append(containers, container{list: list, name: nested.String(fields, "name"), image: image})
			}
		}
	}
	return containers
}
