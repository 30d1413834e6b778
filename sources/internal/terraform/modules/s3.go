package modules

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

// s3Host matches the host names of AWS S3. It captures the bucket and the region, if the name includes them.
var s3Host = regexp.MustCompile(`^(?:(.+)\.)?s3(?:[.-]([a-z]{2,4}(?:-[a-z]+)+-\d+))?\.amazonaws\.com(?:\.cn)?$`)

// fromS3 downloads an archive from S3, or from a server that is compatible with it.
func (l *Loader) fromS3(ctx context.Context, link *url.URL) (download, error) {
	parameters := link.Query()
	object, region := url.URL{Scheme: link.Scheme, Host: link.Host, Path: link.Path}, parameters.Get("region")
	// owner is the address that must be trusted before credentials are used. A regional AWS host serves everyone's
	// buckets, so on AWS the owner is the bucket's own host name.
	owner := &object
	if match := s3Host.FindStringSubmatch(link.Host); match != nil {
		bucket, key := match[1], strings.TrimPrefix(link.Path, "/")
		if bucket == "" {
			bucket, key, _ = strings.Cut(key, "/")
		}
		region, owner = cmp.Or(match[2], region), &url.URL{Scheme: "https", Host: bucket + ".s3.amazonaws.com"}
		customEndpoint := cmp.Or(l.Client.Vars["AWS_ENDPOINT_URL_S3"], l.Client.Vars["AWS_ENDPOINT_URL"])
		if endpoint, err := url.Parse(customEndpoint); err == nil && endpoint.Host != "" {
			object = url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host, Path: path.Join("/", endpoint.Path, bucket, key)}
			l.Client.Trust(endpoint.String())
		}
	}
	l.Client.RecordAddress(owner)
	if version := parameters.Get("version"); version != "" {
		object.RawQuery = url.Values{"versionId": {version}}.Encode()
	}
	defer l.Client.Announce("a module from " + link.Host)()
	header, err := l.signForS3(ctx, &object, cmp.Or(region, "us-east-1"), parameters, l.Client.Trusts(owner))
	if err != nil {
		return download{}, err
	}
	reply, err := l.Client.GetCached(ctx, &object, header)
	if err != nil {
		return download{}, l.Client.WithSignIn(err, owner, "give rollcall AWS credentials that have s3:GetObject on the archive")
	}
	return unpack(reply.Body, parameters.Has("version") || releaseName.MatchString(link.Path))
}

// emptyPayload is the SHA-256 of an empty body, which a signed GET request must include.
const emptyPayload = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

// signForS3 returns the headers that sign a request. It uses the keys in the source's query if there are any, and
// otherwise this machine's AWS credentials if the bucket is trusted. With no keys, the request is not signed.
func (l *Loader) signForS3(ctx context.Context, object *url.URL, region string, parameters url.Values, trusted bool) (http.Header, error) {
	keys := aws.Credentials{
		AccessKeyID:     parameters.Get("aws_access_key_id"),
		SecretAccessKey: strings.ReplaceAll(parameters.Get("aws_access_key_secret"), " ", "+"),
		SessionToken:    parameters.Get("aws_access_token"),
	}
	if !keys.HasKeys() && trusted {
		loaded, err := l.LoadAWS(ctx, config.WithSharedConfigProfile(parameters.Get("aws_profile")))
		if err != nil {
			return nil, errors.New("the AWS configuration cannot be used: " + evidence.RequestProblem("", err).Detail)
		}
		if loaded.Credentials != nil {
			keys, _ = loaded.Credentials.Retrieve(ctx) // go on without keys, since the object may be public
		}
	}
	req := &http.Request{Method: http.MethodGet, URL: object, Header: http.Header{}}
	if !keys.HasKeys() {
		return req.Header, nil
	}
	l.Client.AddSecrets(keys.SecretAccessKey, keys.SessionToken)
	req.Header.Set("X-Amz-Content-Sha256", emptyPayload)
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = true })
	object.RawPath = httpbinding.EscapePath(object.Path, false) // the signature must use S3's own escaping of the key
	return req.Header, signer.SignHTTP(ctx, keys, req, emptyPayload, "s3", region, time.Now())
}
