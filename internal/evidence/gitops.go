package evidence

// IsArgoApplication reports whether the object is an Argo CD Application.
func (r Ref) IsArgoApplication() bool { return r.Is("argoproj.io", "Application") }

// IsFluxDelivery reports whether the object is a Flux HelmRelease or Kustomization.
func (r Ref) IsFluxDelivery() bool {
	return r.Is("helm.toolkit.fluxcd.io", "HelmRelease") || r.Is("kustomize.toolkit.fluxcd.io", "Kustomization")
}
