// Package released is a program as it could be written against the first release. It imports only
// public packages, and must never be edited to follow a change in them.
//
//nolint:staticcheck // using the deprecated names is its purpose
package released

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// Verify verifies a workspace, and writes the report in every format.
func Verify(ctx context.Context, out io.Writer, dir, address, workspace string) (report verify.Report, announced string, err error) {
	options := sources.Options{
		Dir: dir, Address: address, Workspace: workspace,
		Progress: func(string) {},
		OnCommit: func(commit, branch string) { announced = commit + " on " + branch },
	}
	options.Network.Base, options.Network.Patience = http.DefaultTransport, time.Minute
	gatherer, err := sources.New(options)
	if err != nil {
		return report, "", err
	}
	defer gatherer.Close()
	if _, err := gatherer.Directory(ctx); err != nil {
		return report, "", err
	}
	gatherer.Look(ctx, sources.Everything)
	var onlyRuns sources.Stale = func(check, _ string) bool { return check == "run" }
	report = verify.Judge(gatherer.Look(ctx, onlyRuns), verify.Policy{Name: "prod", NodeGrace: time.Minute})
	_, lineageErr := gatherer.Lineage(ctx)
	return report, announced, errors.Join(
		lineageErr,
		reporters.Text(out, report, reporters.Style{Verbose: true}),
		reporters.JSON(out, report),
		reporters.Markdown(out, report),
		reporters.JUnit(out, report),
		reporters.Actions(out, report),
	)
}

// Check verifies releases with the given patience, which may be 0, and no other option.
func Check(ctx context.Context, patience time.Duration, releases ...string) (verify.Report, error) {
	options := sources.Options{Releases: releases}
	options.Network.Patience = patience
	gatherer, err := sources.New(options)
	if err != nil {
		return verify.Report{}, err
	}
	defer gatherer.Close()
	return verify.Judge(gatherer.Look(ctx, sources.Everything), verify.Policy{}), nil
}
