package github

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
)

const (
	commitsPerQuery = 100
	// graphQLPause is how long rollcall avoids GraphQL, and uses only REST, after a GraphQL request has failed.
	graphQLPause = time.Minute

	// statusesFragment selects the fields of graphQLCommit.
	statusesFragment = "fragment statuses on Commit { oid status { contexts { " +
		"context state description targetUrl createdAt creator { login type: __typename } } } }"
)

// graphQL reads the statuses of many commits in one request, which the REST API cannot do. GraphQL has its own hourly
// rate limit, so using it also saves the REST limit for closing gates.
type graphQL struct {
	client  *http.Client
	address string
	clock   clock.PassiveClock
	// failedAt is the time of the latest failure, or nil.
	failedAt atomic.Pointer[time.Time]
}

func newGraphQL(rest url.URL, authorize authorizer, network httpx.Network) *graphQL {
	// Enterprise Server has REST under /api/v3 and GraphQL at /api/graphql.
	rest.Path = strings.TrimSuffix(rest.Path, "/v3") + "/graphql"
	return &graphQL{
		client:  &http.Client{Transport: authorize(network.Transport(), &rest)},
		address: rest.String(),
		clock:   network.WithDefaults().Clock,
	}
}

type graphQLStatus struct {
	Context, State, Description string
	TargetURL                   string
	CreatedAt                   time.Time
	Creator                     struct{ Login, Type string }
}

type graphQLCommit struct {
	OID    string
	Status struct{ Contexts []graphQLStatus }
}

// statuses returns the statuses of as many of the first commits as one query covers. It returns nil if the query fails
// or one has failed recently, and the caller then uses REST.
func (g *graphQL) statuses(ctx context.Context, owner, repo string, commits []string, isForeign foreignTest) [][]forge.Status {
	if failedAt := g.failedAt.Load(); failedAt != nil && g.clock.Now().Sub(*failedAt) < graphQLPause {
		return nil
	}
	commits = commits[:min(len(commits), commitsPerQuery)]
	answers, err := g.query(ctx, owner, repo, commits)
	if err != nil {
		if ctx.Err() == nil {
			g.failedAt.Store(new(g.clock.Now()))
		}
		return nil
	}
	var statuses [][]forge.Status
	for i, sha := range commits {
		commit := answers[commitAlias(i)]
		// Stop at a commit that the reply lacks, so that it is not mistaken for a commit with no statuses.
		if commit.OID != sha {
			break
		}
		statuses = append(statuses, commit.statuses(isForeign))
	}
	return statuses
}

// foreignTest reports whether an account is not rollcall's own. Client.isForeign implements it.
type foreignTest func(login, accountType string) bool

func (c graphQLCommit) statuses(isForeign foreignTest) []forge.Status {
	var statuses []forge.Status
	for _, status := range c.Status.Contexts {
		statuses = append(statuses, forge.Status{
			Context:     status.Context,
			State:       forge.State(strings.ToLower(status.State)),
			Description: status.Description,
			URL:         status.TargetURL,
			CreatedAt:   status.CreatedAt,
			Foreign:     isForeign(status.Creator.Login, status.Creator.Type),
		})
	}
	return statuses
}

func commitAlias(i int) string { return fmt.Sprint("c", i) }

// query requests the statuses of the commits. The keys of the result are the commitAlias of each commit's index.
func (g *graphQL) query(ctx context.Context, owner, repo string, commits []string) (map[string]graphQLCommit, error) {
	variables := map[string]string{"owner": owner, "repo": repo}
	var parameters, fields strings.Builder
	for i, sha := range commits {
		alias := commitAlias(i)
		variables[alias] = sha
		fmt.Fprintf(&parameters, ", $%s: GitObjectID!", alias)
		fmt.Fprintf(&fields, "%s: object(oid: $%[1]s) { ...statuses } ", alias)
	}
	query := fmt.Sprintf(`query($owner: String!, $repo: String!%s) { repository(owner: $owner, name: $repo) { %s} }
%s`, &parameters, &fields, statusesFragment)
	body, err := json.Marshal(map[string]any{"query": query, "variables": variables})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, g.address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", userAgent)
	resp, err := g.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	var reply struct {
		Data   struct{ Repository map[string]graphQLCommit }
		Errors []json.RawMessage
	}
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil {
		return nil, err
	}
	// If the token lacks permission for a field, GitHub still answers 200, with null for the field and an entry in
	// errors.
	if len(reply.Errors) > 0 || reply.Data.Repository == nil {
		return nil, fmt.Errorf("GraphQL gave %s with %d errors", resp.Status, len(reply.Errors))
	}
	return reply.Data.Repository, nil
}
