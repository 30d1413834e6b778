package backend

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/rollcall/rollcall/internal/evidence"
)

const awsSignIn = "Give rollcall AWS credentials as you give them to Terraform, such as with AWS_PROFILE or AWS_ACCESS_KEY_ID."

// signIn creates the client if needed, and gets the credentials. Doing that before the request lets rollcall tell
// missing credentials from a request that S3 denied.
func (s *s3Store) signIn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, signInLimit(s.access.Network))
	defer cancel()
	if s.client == nil {
		if err := s.connect(ctx); err != nil {
			return err
		}
	}
	missing := &evidence.Problem{Summary: "No AWS credentials were found for " + s.backend.Name, Hint: awsSignIn}
	provider := s.client.Options().Credentials
	if provider == nil {
		return missing
	}
	found, err := provider.Retrieve(ctx)
	if err == nil {
		s.backend.addSecrets(found.SecretAccessKey, found.SessionToken)
		return nil
	}
	if role := cmp.Or(s.role().text("role_arn"), s.webIdentity().text("role_arn")); role != "" {
		missing.Summary = fmt.Sprintf("The role %s, which the backend block names, could not be assumed", role)
		missing.Hint = "Let rollcall's own AWS identity assume it, or read the state with that identity: --state " + s.backend.Name
	}
	missing.Detail = evidence.RequestProblem("", err).Detail
	return missing
}

// role returns the assume_role settings. Before Terraform 1.6, they were arguments of the backend block itself.
func (s *s3Store) role() settings {
	if role := s.settings.object("assume_role"); role != nil {
		return role
	}
	return s.settings
}

func (s *s3Store) webIdentity() settings { return s.settings.object("assume_role_with_web_identity") }

// credentials returns the credentials to use: the block's keys, or else those that the SDK found, followed by any role
// that the block says to assume.
func (s *s3Store) credentials(loaded aws.Config) (aws.CredentialsProvider, error) {
	block := s.settings
	if block.text("access_key") != "" {
		s.backend.addSecrets(block.text("secret_key"), block.text("token"))
		loaded.Credentials = credentials.NewStaticCredentialsProvider(
			block.text("access_key"), block.text("secret_key"), block.text("token"))
	}
	endpoint, err := s.endpoint("sts")
	if err != nil {
		return nil, err
	}
	tokenService := func() *sts.Client {
		return sts.NewFromConfig(loaded, func(o *sts.Options) {
			o.BaseEndpoint, o.Region = cmp.Or(endpoint, o.BaseEndpoint), cmp.Or(block.text("sts_region"), o.Region)
		})
	}
	if web, vars := s.webIdentity(), s.access.Root.Vars; web != nil {
		var token stscreds.IdentityTokenRetriever = identityToken(web.text("web_identity_token"))
		s.backend.addSecrets(web.text("web_identity_token"))
		if web.text("web_identity_token") == "" {
			file := cmp.Or(onDisk(s.access.Root, web.text("web_identity_token_file")), vars["AWS_WEB_IDENTITY_TOKEN_FILE"])
			token = stscreds.IdentityTokenFile(file)
		}
		loaded.Credentials = aws.NewCredentialsCache(stscreds.NewWebIdentityRoleProvider(
			tokenService(), cmp.Or(web.text("role_arn"), vars["AWS_ROLE_ARN"]), token,
			func(o *stscreds.WebIdentityRoleOptions) {
				o.RoleSessionName = cmp.Or(web.text("session_name"), sessionName)
			},
		))
	}
	if role := s.role(); role.text("role_arn") != "" {
		return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(tokenService(), role.text("role_arn"), role.describeSession)), nil
	}
	return loaded.Credentials, nil
}

const sessionName = "rollcall"

type identityToken string

func (t identityToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

// describeSession sets the options for assuming a role. It passes on everything that the role's trust policy may
// require, and the policies that restrict the session.
func (s settings) describeSession(o *stscreds.AssumeRoleOptions) {
	optional := func(name string) *string {
		if s.text(name) == "" {
			return nil
		}
		return new(strings.TrimSpace(s.text(name)))
	}
	o.RoleSessionName = cmp.Or(s.text("session_name"), sessionName)
	o.ExternalID, o.SourceIdentity, o.Policy = optional("external_id"), optional("source_identity"), optional("policy")
	o.TransitiveTagKeys = s.list("transitive_tag_keys")
	for _, arn := range s.list("policy_arns") {
		o.PolicyARNs = append(o.PolicyARNs, ststypes.PolicyDescriptorType{Arn: &arn})
	}
	tags := s.object("tags")
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		o.Tags = append(o.Tags, ststypes.Tag{Key: &key, Value: new(tags.text(key))})
	}
}
