package predict

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// untrustedRenders runs the templates of a commit that is not trusted, and answers their lookups without giving away a secret.
// It remembers what went wrong on the way, because a template's error does not say whose fault that was.
type untrustedRenders struct {
	cluster Cluster
	engine  render.Engine
	// namespace is the only one whose objects a lookup may find. If it is empty, a lookup finds only cluster-scoped objects.
	namespace string

	// foundObjects means that some lookup has found an object, and withheldObjects that a template was not given one.
	foundObjects, withheldObjects bool
	// engineProblem says why the engine has stopped, and lookupProblem why the cluster did not answer a lookup.
	engineProblem, lookupProblem *evidence.Problem
}

// run is a render.Engine.
func (u *untrustedRenders) run(loaded *chart.Chart, request render.Request) (map[string]string, error) {
	files, err := u.engine(loaded, request)
	if problem, isProblem := errors.AsType[*evidence.Problem](err); isProblem {
		u.engineProblem = problem
	}
	return files, err
}

// lookupWith returns a lookup function that gives templates masked objects.
func (u *untrustedRenders) lookupWith(mask *secrecy.Mask) render.Lookup {
	return func(query render.Query) (map[string]any, error) {
		objects, err := u.cluster.Lookup(query)
		if problem, isProblem := errors.AsType[*evidence.Problem](err); isProblem {
			u.lookupProblem = problem
			// It is passed on as text, so that run does not take it for a failure of the engine.
			return nil, errors.New(problem.Error())
		}
		allowed := slices.DeleteFunc(slices.Clone(objects), func(object map[string]any) bool {
			namespace := nested.String(object, "metadata", "namespace")
			return namespace != "" && namespace != u.namespace
		})
		u.foundObjects = u.foundObjects || len(objects) > 0
		u.withheldObjects = u.withheldObjects || len(allowed) < len(objects)
		return lookupResult(query, allowed, func(object map[string]any) map[string]any { return maskObject(object, mask) }), err
	}
}

// maskObject returns a copy of an object with a placeholder for every string that does not identify it. A secret may be
// anywhere: in a Secret, but also in a container's arguments or in an annotation.
func maskObject(object map[string]any, mask *secrecy.Mask) map[string]any {
	maskText := func(text string) string { return fmt.Sprint(mask.Value(text)) }
	masked := nested.Map(nested.MapStrings(object, maskText))
	for _, key := range []string{"apiVersion", "kind", "type"} {
		if object[key] != nil {
			masked[key] = object[key]
		}
	}
	metadata := nested.Map(masked, "metadata")
	delete(metadata, "managedFields")
	for key, field := range nested.Clone(nested.Map(object, "metadata")) {
		if key == "name" || key == "namespace" || key == "labels" {
			metadata[key] = field
		}
	}
	for key, annotation := range nested.Map(object, "metadata", "annotations") {
		if strings.HasPrefix(key, "meta.helm.sh/") || strings.HasSuffix(key, "/is-default-class") {
			nested.Map(metadata, "annotations")[key] = annotation
		}
	}
	if object["kind"] == "Secret" {
		// The decoded text is masked, so that data which came from a value gets the same placeholder as that value.
		for key, encoded := range nested.Map(object, "data") {
			plain, _ := base64.StdEncoding.DecodeString(fmt.Sprint(encoded)) // the API server encoded it
			nested.Map(masked, "data")[key] = base64.StdEncoding.EncodeToString([]byte(maskText(string(plain))))
		}
	}
	return masked
}
