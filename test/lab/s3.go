package lab

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

// The S3 server's one account.
const (
	S3AccessKey = "lab-s3"
	S3SecretKey = "canary-s3-secret"
)

// StartS3 starts MinIO, a real S3 server that also has STS, with an empty bucket. It returns its URL.
func StartS3(w *World, bucket string) string {
	w.Helper()
	data := filepath.Join(w.Home, "minio")
	// The server takes each directory that it finds for a bucket.
	Must(w, os.MkdirAll(filepath.Join(data, bucket), 0o750))
	// Without the first two it would look for updates, and open a second port for its console.
	variables := []string{"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_ROOT_USER=" + S3AccessKey, "MINIO_ROOT_PASSWORD=" + S3SecretKey}
	address := w.startServer(variables, w.Path(minio), "server", data, "--address", "$HOST:$PORT", "--quiet").Host
	Must(w, Eventually(func() error {
		req, _ := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+address+"/minio/health/cluster", nil)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		_ = resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("the S3 server answers %s", resp.Status)
		}
		return nil
	}))
	return "http://" + address
}
