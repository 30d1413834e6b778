//go:build e2e

package modules

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/rollcall/rollcall/test/lab"
)

// MinIO checks each signature as S3 does.
func TestAnArchiveInS3(t *testing.T) {
	w := lab.NewWorld(t)
	server := lab.StartS3(w, "modules")
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &server, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(lab.S3AccessKey, lab.S3SecretKey, ""),
	})
	_, err := client.PutObject(t.Context(), &s3.PutObjectInput{
		Bucket: new("modules"), Key: new("team=a/net-1.0.0+b.zip"), Body: strings.NewReader(zipOf(t, lab.Files{"main.tf": "stored"})),
	})
	lab.Must(t, err)
	const object, keys = "/modules/team=a/net-1.0.0+b.zip", "?aws_access_key_id=" + lab.S3AccessKey + "&aws_access_key_secret=" + lab.S3SecretKey
	w.Env["AWS_ENDPOINT_URL"] = server
	expect(t, newLoader(w, t.TempDir()), map[string]string{
		"s3::" + server + object + keys:                          "stored (pinned)",
		"s3::https://s3-eu-west-1.amazonaws.com" + object + keys: "stored (pinned)",
		"modules.s3.amazonaws.com/team=a/net-1.0.0+b.zip" + keys: "stored (pinned)",
		"s3::" + server + object:                                 "answered 403 Forbidden; give rollcall AWS credentials that have s3:GetObject",
	})
}
