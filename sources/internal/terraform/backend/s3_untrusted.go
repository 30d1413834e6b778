package backend

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// untrustedArguments lists the only arguments that an untrusted s3 block may set. The others could choose among the
// operator's credentials, weaken TLS, or name a file, which in turn can name a program to run.
var untrustedArguments = []string{
	"bucket", "key", "region", "sts_region", "endpoint", "sts_endpoint", "endpoints", "use_fips_endpoint", "use_dualstack_endpoint",
	"access_key", "secret_key", "token", "sse_customer_key", "skip_metadata_api_check",
	"assume_role", "role_arn", "external_id", "session_name",
}

var (
	hostLabel = regexp.MustCompile(`^[\w-]*$`)
	errRegion = &evidence.Problem{Summary: "The backend block's region is not one of AWS's", Hint: "Use a name such as eu-west-1."}
)

// restrictS3 returns only the settings that an untrusted block may set.
func restrictS3(all settings) settings {
	// With virtual-hosted URLs the bucket's name is part of the host name, so it could select a host that the operator
	// did not name.
	s := settings{pathStyleIfCustom: true}
	for _, name := range untrustedArguments {
		s[name] = all[name]
	}
	return s
}

// checkS3Hosts rejects settings that lead to any host other than AWS and the hosts that the operator has named.
func checkS3Hosts(s settings, access Access) error {
	vars := access.Root.Vars
	for service, region := range map[string]string{"s3": s.text("region"), "sts": s.text("sts_region")} {
		// Even with a custom S3 endpoint, the region is part of the name of the host that issues credentials.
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
			// With no custom endpoint, the region is part of the host name.
			return errRegion
		}
	}
	if !bucketName.MatchString(s.text("bucket")) {
		return &evidence.Problem{Summary: "The backend block's bucket is not the name of a bucket", Hint: "Give the name alone."}
	}
	return nil
}
