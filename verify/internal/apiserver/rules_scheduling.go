package apiserver

import corev1 "k8s.io/api/core/v1"

func toleration(t *corev1.Toleration, f field) {
	exists := t.Operator == corev1.TolerationOpExists
	f.at("key").spelled(t.Key, labelKey)
	f.at("operator").must(t.Key != "" || exists, "must be Exists when there is no key")
	f.at("value").must(t.Value == "" || !exists, "must be empty with the operator Exists")
	f.at("value").spelled(t.Value, labelValue)
	f.at("effect").must(t.TolerationSeconds == nil || t.Effect == corev1.TaintEffectNoExecute, "must be NoExecute with tolerationSeconds")
}

func nodeSelector(selector *corev1.NodeSelector, f field) {
	f.at("nodeSelectorTerms").must(len(selector.NodeSelectorTerms) > 0, "is required")
}

func nodeRequirement(requirement *corev1.NodeSelectorRequirement, f field) {
	f.at("key").named(requirement.Key, labelKey)
	f.at("operator").required(string(requirement.Operator))
	f.valuesFit(string(requirement.Operator), requirement.Values)
}

func preferredNodes(term *corev1.PreferredSchedulingTerm, f field) {
	f.at("weight").between(term.Weight, 1, 100)
}

func preferredPods(term *corev1.WeightedPodAffinityTerm, f field) {
	f.at("weight").between(term.Weight, 1, 100)
}

func podAffinityTerm(term *corev1.PodAffinityTerm, f field) {
	f.at("topologyKey").named(term.TopologyKey, labelKey)
}

func spreadConstraint(c *corev1.TopologySpreadConstraint, f field) {
	f.at("maxSkew").must(c.MaxSkew > 0, "must be at least 1")
	f.at("topologyKey").required(c.TopologyKey)
	f.at("whenUnsatisfiable").required(string(c.WhenUnsatisfiable))
	f.at("minDomains").must(c.MinDomains == nil || c.WhenUnsatisfiable == corev1.DoNotSchedule, "can be used only with DoNotSchedule")
	f.at("matchLabelKeys").must(len(c.MatchLabelKeys) == 0 || c.LabelSelector != nil, "needs a labelSelector")
}
