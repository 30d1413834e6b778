package backend

import (
	"cmp"
	"context"
	"crypto/md5" // S3 asks for it, as a checksum of the key
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// pathStyleIfCustom is an internal setting that turns on path-style URLs if a custom endpoint is in use. It exists
// because an s3:// URL in --state has no way to set use_path_style.
const pathStyleIfCustom = "path style if the endpoint is custom"

var (
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	awsRegion  = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)
)

// s3Store reads the state of an s3 backend.
type s3Store struct {
	backend  *Backend
	settings settings
	access   Access
	// object is the request for the state.
	object s3.GetObjectInput

	// mutex serializes requests, because a request may create the client or move it to the bucket's region.
	mutex  sync.Mutex
	client *s3.Client
	// transport is copied for each download, so that each copy can stream to its own consumer.
	transport *httpx.Transport
}

func newS3(b *Backend, s settings, access Access) (store, error) {
	for _, name := range []string{"bucket", "key"} {
		if s.text(name) == "" {
			return nil, missingArgument("s3", name)
		}
	}
	bucket, key := s.text("bucket"), s.text("key")
	if b.Workspace != "" && b.Workspace != defaultWorkspace {
		prefix := "env:"
		if s["workspace_key_prefix"] != nil {
			prefix = s.text("workspace_key_prefix")
		}
		key = path.Join(prefix, b.Workspace, key)
	}
	b.Name = "s3://" + bucket + "/" + key
	if access.Root.Untrusted {
		s = restrictS3(s)
	}
	if access.Root.Untrusted || access.Root.Previewed {
		if err := checkS3Hosts(s, access); err != nil {
			return nil, err
		}
	}
	store := &s3Store{backend: b, settings: s, access: access, object: s3.GetObjectInput{Bucket: &bucket, Key: &key}}
	if encoded := cmp.Or(s.text("sse_customer_key"), access.Root.Vars["AWS_SSE_CUSTOMER_KEY"]); encoded != "" {
		b.addSecrets(encoded)
		const keyBytes = 32
		secret, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(secret) != keyBytes {
			return nil, &evidence.Problem{
				Summary: "The state's customer key is not 32 bytes in base64",
				Hint:    "Give sse_customer_key or AWS_SSE_CUSTOMER_KEY the value that Terraform has.",
			}
		}
		sum := md5.Sum(secret)
		store.object.SSECustomerAlgorithm, store.object.SSECustomerKey = new("AES256"), &encoded
		store.object.SSECustomerKeyMD5 = new(base64.StdEncoding.EncodeToString(sum[:]))
	}
	return store, nil
}

func (s *s3Store) get(ctx context.Context, known stamp, consume func(io.Reader)) (stamp, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.signIn(ctx); err != nil {
		return stamp{}, err
	}
	request := s.object
	if known.tag != "" {
		request.IfNoneMatch = &known.tag
	}
	transport := *s.transport
	transport.Consume = consume
	withConsumer := func(o *s3.Options) { o.HTTPClient = transportClient{&transport} }
	object, err := s.client.GetObject(ctx, &request, withConsumer)
	if region := regionIn(err); region != "" && region != s.client.Options().Region {
		s.client = s3.New(s.client.Options(), func(o *s3.Options) { o.Region = region })
		object, err = s.client.GetObject(ctx, &request, withConsumer)
	}
	if statusOf(err) == http.StatusNotModified && known.tag != "" {
		return known, nil
	}
	if err != nil {
		return stamp{}, s.problem(err)
	}
	defer func() { _ = object.Body.Close() }()
	return stamp{tag: aws.ToString(object.ETag), written: aws.ToTime(object.LastModified)}, nil
}

func statusOf(err error) int {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return reply.HTTPStatusCode()
	}
	return 0
}

// regionIn returns the bucket's region if an error response names it. S3 does so when it is asked in the wrong region.
func regionIn(err error) string {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		if region := reply.Response.Header.Get("X-Amz-Bucket-Region"); awsRegion.MatchString(region) {
			return region
		}
	}
	return ""
}

func (s *s3Store) problem(err error) *evidence.Problem {
	name, code := s.backend.Name, ""
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code = refusal.ErrorCode()
	}
	switch code {
	case "NoSuchBucket":
		return &evidence.Problem{
			Summary: "There is no bucket " + *s.object.Bucket,
			Hint:    "Check its name. For a server other than AWS, give the block its endpoints, or set AWS_ENDPOINT_URL_S3.",
		}
	case "NoSuchKey":
		return &evidence.Problem{
			Summary: "There is no state at " + name,
			Hint:    "Check the key and the workspace, which TF_WORKSPACE selects, and that Terraform has applied.",
		}
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId":
		return &evidence.Problem{
			Summary: fmt.Sprintf("S3 rejected the credentials for %s with %s", name, code),
			Hint:    "They are wrong, have expired, or are for another server. " + awsSignIn,
		}
	}
	if statusOf(err) == http.StatusForbidden {
		return &evidence.Problem{
			Summary: "S3 denied s3:GetObject on " + name,
			Hint: "Allow it to the role that runs rollcall, with kms:Decrypt if the state has a KMS key. " +
				"Without s3:ListBucket, a key that does not exist is denied too, so check the key and the workspace.",
		}
	}
	problem := evidence.RequestProblem("The state "+name+" could not be downloaded", err)
	problem.Hint = cmp.Or(problem.Hint, "Check the endpoint, the region and use_path_style, and any sse_customer_key.")
	return problem
}
