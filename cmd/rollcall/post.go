package main

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/gate"
	"github.com/rollcall/rollcall/sources"
)

// poster wires a verification to its publisher. Without --github it does nothing.
type poster struct {
	*settings
	console   *console
	vars      env.Vars
	gatherer  *sources.Gatherer
	publisher *gate.Publisher
	waiting   atomic.Bool
}

// connect makes the publisher. The gatherer is nil when the run ends before it has one.
func (p *poster) connect(gatherer *sources.Gatherer) error {
	if !p.github {
		return nil
	}
	g, err := p.newGate(p.vars, p.console)
	if err != nil {
		return fmt.Errorf("--github: %w", err)
	}
	if gatherer != nil {
		g.OpenBase = func(ctx context.Context, branch string) (gate.Base, error) {
			return gatherer.BaseBranch(ctx, branch)
		}
	}
	p.gatherer, p.publisher = gatherer, g.NewPublisher()
	return nil
}

func (p *poster) begin(ctx context.Context, commit, branch string) {
	if p.publisher != nil {
		p.publisher.Begin(ctx, commit, branch)
	}
}

func (p *poster) end(ctx context.Context, last outcome) error {
	if p.publisher == nil {
		return nil
	}
	result := gate.Result{Report: last.report, ReadAt: last.looked}
	if p.sources.PullRequest == 0 {
		result.RequestedCommit = cmp.Or(p.sources.Commit, github.ReadEvent(p.vars).Commit)
	}
	// An abandoned read may still be using the gatherer.
	if p.gatherer != nil && !last.abandoned {
		result.Lineage = p.gatherer.Lineage
	}
	return p.publisher.End(ctx, result)
}
