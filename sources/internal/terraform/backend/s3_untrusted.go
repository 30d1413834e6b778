package backend

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// untrustedArguments is all that an untrusted block may say. The rest would choose among the operator's
// credentials, name a file, which may name a program to run, or weaken TLS.
var untrustedArguments = []string{
	"bucket", "key", "region", "sts_region", "endpoint", "sts_endpoint", "endpoints", "use_fips_endpoint", "use_dualstack_endpoint",
	"access_key", "secret_key", "token", "sse_customer_key", "skip_metadata_api_check",
	"assume_role", "role_arn", "external_id", "session_name",
}

var (
	hostLabel = regexp.MustCompile(`^[\w-]*$`)
	errRegion = &evidence.Problem{Summary: "The backend block's region is not one of AWS's", Hint: "Spell it as in eu-west-1."}
)

func restrictS3(all settings) settings {
	// In the other style, the bucket's name would choose a host beside the operator's.
	s := settings{pathStyleIfCustom: true}
	for _, name := range untrustedArguments {
		s[name] = all[name]
	}
	return s
}

// checkS3Hosts refuses settings that lead anywhere but to AWS, and to the hosts that the operator has named.
func checkS3Hosts(s settings, access Access) error {
	vars := access.Root.Vars
	for service, region := range map[string]string{"s3": s.text("region"), "sts": s.text("sts_region")} {
		// Whatever S3's endpoint is, the region also names the host that is asked for credentials.
		if !hostLabel.MatchString(region) {
			return errRegion
		}
		endpoint, upper := endpointOf(s, service), strings.ToUpper(service)
		named := []string{vars["AWS_ENDPOINT_URL_"+upper], vars["AWS_"+upper+"_ENDPOINT"], vars["AWS_ENDPOINT_URL"]}
		if endpoint != "" {
			address, err := httpx.ParseHost(endpoint)
			if err != nil {
				return badEndpoint(service)
			}
			if !access.Root.MaySendCredentials(address, named...) {
				return hostNotNamed(address)
			}
		} else if region != "" && cmp.Or(named...) == "" && !awsRegion.MatchString(region) {
			// The region is a part of the host's name.
			return errRegion
		}
	}
	if !bucketName.MatchString(s.text("bucket")) {
		return &evidence.Problem{Summary: "The backend block's bucket is not the name of a bucket", Hint: "Give the name alone."}
	}
	return nil
}
