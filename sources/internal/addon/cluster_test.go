package addon

import (
	"reflect"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
)

func TestWhichClusterIsTheAddons(t *testing.T) {
	const (
		arn     = "arn:aws:eks:eu-west-1:111111111111:cluster/prod"
		own     = "https://a.gr7.eu-west-1.eks.example.api.aws"
		sibling = "https://b.gr7.eu-west-1.eks.example.api.aws"
		abroad  = "https://c.gr7.us-east-1.eks.example.api.aws"
		proxy   = "https://proxy.example.test"
	)
	spec := evidence.AddonSpec{Cluster: "prod", Region: "eu-west-1", ClusterARN: arn}
	inState := []evidence.EKSCluster{
		{Name: "prod", Region: "us-east-1", Endpoint: abroad}, {Name: "prod", Region: "eu-west-1", Endpoint: own},
	}
	otherEndpoint := &evidence.ClusterMismatch{Reason: evidence.OtherEndpoint, Endpoint: own}
	otherARN := &evidence.ClusterMismatch{Reason: evidence.OtherARN}
	for name, row := range map[string]struct {
		context, server string
		inState         []evidence.EKSCluster
		identified      bool
		mismatch        *evidence.ClusterMismatch
	}{
		"at state's endpoint":     {context: "x", server: own, inState: inState, identified: true},
		"at another endpoint":     {context: arn, server: sibling, inState: inState, mismatch: otherEndpoint},
		"the same name in state":  {context: "x", server: abroad, inState: inState, mismatch: otherEndpoint},
		"behind a proxy":          {context: "x", server: proxy, inState: inState},
		"named by its ARN":        {context: arn, server: proxy, identified: true},
		"another cluster's ARN":   {context: arn + "2", server: proxy, mismatch: otherARN},
		"another account's ARN":   {context: strings.ReplaceAll(arn, "111", "222"), server: sibling, mismatch: otherARN},
		"in another region":       {context: "x", server: abroad, mismatch: &evidence.ClusterMismatch{Reason: evidence.OtherRegion}},
		"one in the right region": {context: "x", server: sibling},
	} {
		identified, mismatch := Identify(&evidence.Cluster{Name: row.context, Server: row.server}, spec, row.inState)
		if mismatch != nil {
			mismatch.Cluster = nil
		}
		if identified != row.identified || !reflect.DeepEqual(mismatch, row.mismatch) {
			t.Errorf("%s: got %v and %+v, want %v and %+v", name, identified, mismatch, row.identified, row.mismatch)
		}
	}
}
