package eks

import (
	"context"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/standin"
)

func TestWhenAGroupTookItsStatus(t *testing.T) {
	const created, began, ended = 1000, 2000, 3000
	updates := []standin.Object{
		{"id": "done", "status": "Successful", "createdAt": ended},
		{"id": "running", "status": "InProgress", "createdAt": began},
	}
	for _, c := range []struct {
		name, status string
		updates      []standin.Object
		want         time.Time
		requests     int
	}{
		{name: "active", status: "ACTIVE", updates: updates, requests: 3},
		{name: "creating", status: "CREATING", want: time.Unix(created, 0), requests: 3},
		{name: "updating", status: "UPDATING", updates: updates, want: time.Unix(began, 0), requests: 6},
		{name: "updating, with no right to read updates", status: "UPDATING", requests: 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			group := standin.NodeGroup("main", 1, 2, 3)
			group["status"], group["createdAt"] = c.status, created
			service := &standin.EKS{
				Groups: []standin.Object{group, standin.NodeGroup("theirs", 1, 1, 1)}, DeniedGroup: "theirs", Updates: c.updates,
			}
			server := httptest.NewServer(service)
			defer server.Close()
			keys := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
				return aws.Credentials{AccessKeyID: "lab", SecretAccessKey: "lab"}, nil
			})
			load := func(context.Context, ...func(*config.LoadOptions) error) (aws.Config, error) {
				return aws.Config{Region: "eu-west-1", BaseEndpoint: &server.URL, Credentials: keys}, nil
			}
			isMain := func(name string) bool { return name == "main" }
			groups, err := Groups(t.Context(), load, "prod", "eu-west-1", isMain, httpx.Network{}.WithDefaults())
			if err != nil {
				t.Fatal(err)
			}
			if got := groups[0].StatusSince; !got.Equal(c.want) || service.Requests != c.requests {
				t.Errorf("got %v after %d requests, want %v after %d", got, service.Requests, c.want, c.requests)
			}
		})
	}
}
