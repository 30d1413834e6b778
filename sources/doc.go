// Package sources gathers the evidence about a deployment from git, Terraform, Kubernetes clusters, EKS and Rancher.
// It gives no verdicts: package verify judges the evidence.
//
// Start with Open, which turns Options into a Reader. Reader.Read returns a Snapshot, and Snapshot.Evidence returns
// the facts for the checks. Reader.Preview does the same for a commit that has not been applied yet.
//
// A read is a series of stages, which stages.go runs in order. Each stage is a function that takes the settings it
// needs (see settings.go) and the results of earlier stages, and returns a result of its own. A Snapshot holds all of
// those results. Most stages also take their previous result, so that polling reads again only what may have changed.
//
// The gate and the service use two smaller entry points. BaseBranch reads the branch that pull requests merge into,
// and Target finds a deployment for a process that has no checkout.
package sources
