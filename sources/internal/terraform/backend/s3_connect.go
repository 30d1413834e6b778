package backend

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// endpointOf returns the block's endpoint for s3 or sts, or "".
func endpointOf(s settings, service string) string {
	older := map[string]string{"s3": "endpoint", "sts": "sts_endpoint"}[service]
	return cmp.Or(s.object("endpoints").text(service), s.text(older))
}

func badEndpoint(service string) error {
	return &evidence.Problem{Summary: fmt.Sprintf("The endpoint for %s is not a URL", service), Hint: "Write it as https://HOST."}
}

// endpoint returns the custom endpoint for s3 or sts, or nil to let the SDK choose.
func (s *s3Store) endpoint(service string) (*string, error) {
	vars, upper := s.access.Root.Vars, strings.ToUpper(service)
	rawAddress := cmp.Or(endpointOf(s.settings, service), vars["AWS_ENDPOINT_URL_"+upper], vars["AWS_"+upper+"_ENDPOINT"])
	if rawAddress == "" {
		return nil, nil //nolint:nilnil // the SDK's options use nil for the default endpoint
	}
	address, err := httpx.ParseHost(rawAddress)
	if err != nil || address.Host == "" || address.User != nil {
		return nil, badEndpoint(service)
	}
	return new(address.String()), nil
}

// connect creates the S3 client. It replaces the SDK's retries with rollcall's own retry policy.
func (s *s3Store) connect(ctx context.Context) error {
	network := s.access.Network.WithDefaults()
	// The SDK can add a CA bundle only to its own BuildableClient.
	direct := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.TLSClientConfig, t.ResponseHeaderTimeout = tlsConfigOf(network), network.IdleTimeout
		t.TLSClientConfig.InsecureSkipVerify = s.settings.flag("insecure")
	})
	options, err := s.loadOptions()
	var loaded aws.Config
	if err == nil {
		loaded, err = s.access.LoadAWS(ctx, append(options, config.WithHTTPClient(direct))...)
	}
	if err != nil {
		problem := evidence.RequestProblem("The AWS configuration for "+s.backend.Name+" cannot be used", err)
		problem.Hint = "Provide the profile and the files that the backend block names, or do without them: --state " + s.backend.Name
		return problem
	}
	// Any region will do as a default, because S3 answers a request in the wrong region by naming the right one.
	loaded.Region = cmp.Or(s.settings.text("region"), loaded.Region, "us-east-1")
	if loaded.Credentials, err = s.credentials(loaded); err != nil {
		return err
	}
	endpoint, err := s.endpoint("s3")
	if err != nil {
		return err
	}
	s.transport = network.Transport()
	s.transport.Base = withoutRedirects(cmp.Or[aws.HTTPClient](loaded.HTTPClient, direct))
	s.client = s3.NewFromConfig(loaded, func(o *s3.Options) {
		o.HTTPClient, o.Retryer, o.RetryMaxAttempts = transportClient{s.transport}, aws.NopRetryer{}, 0
		o.BaseEndpoint = cmp.Or(endpoint, o.BaseEndpoint)
		o.UsePathStyle = s.settings.flag("use_path_style") || s.settings.flag("force_path_style") ||
			s.settings.flag(pathStyleIfCustom) && o.BaseEndpoint != nil
		// The body is parsed as it arrives and never reaches the SDK, so the SDK cannot validate its checksum.
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	return nil
}

// withoutRedirects returns a transport that follows no redirects, so that a session token or a customer key is never
// sent to another host.
func withoutRedirects(client aws.HTTPClient) http.RoundTripper {
	if buildable, ok := client.(*awshttp.BuildableClient); ok {
		return buildable.GetTransport()
	}
	return httpx.Func(client.Do)
}

// transportClient adapts a RoundTripper to the SDK's HTTPClient interface.
type transportClient struct{ http.RoundTripper }

func (c transportClient) Do(req *http.Request) (*http.Response, error) { return c.RoundTrip(req) }

// loadOptions translates the block's arguments into options for loading the AWS configuration.
func (s *s3Store) loadOptions() ([]func(*config.LoadOptions) error, error) {
	block := s.settings
	options := []func(*config.LoadOptions) error{
		config.WithRegion(block.text("region")), config.WithSharedConfigProfile(block.text("profile")),
	}
	if files := s.files(append(block.list("shared_credentials_files"), block.text("shared_credentials_file"))); files != nil {
		options = append(options, config.WithSharedCredentialsFiles(files))
	}
	if files := s.files(block.list("shared_config_files")); files != nil {
		options = append(options, config.WithSharedConfigFiles(files))
	}
	if block.flag("skip_metadata_api_check") {
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	if block.flag("use_fips_endpoint") {
		options = append(options, config.WithUseFIPSEndpoint(aws.FIPSEndpointStateEnabled))
	}
	if block.flag("use_dualstack_endpoint") {
		options = append(options, config.WithUseDualStackEndpoint(aws.DualStackEndpointStateEnabled))
	}
	if file := onDisk(s.access.Root, block.text("custom_ca_bundle")); file != "" {
		bundle, err := tree.Disk("").Read(file)
		if err != nil {
			return nil, err
		}
		options = append(options, config.WithCustomCABundle(bytes.NewReader(bundle)))
	}
	return options, nil
}

func (s *s3Store) files(names []string) []string {
	var paths []string
	for _, name := range names {
		if name != "" {
			paths = append(paths, onDisk(s.access.Root, name))
		}
	}
	return paths
}
