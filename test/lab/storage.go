package lab

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// startServer runs a program until the world ends, and waits until it listens. In its arguments, $HOST and
// $PORT stand for a free address on loopback. It returns the server's URL.
func (w *World) startServer(variables []string, program string, args ...string) *url.URL {
	w.Helper()
	address, err := FreeAddress()
	Must(w, err)
	host, port, _ := net.SplitHostPort(address) // FreeAddress has joined them
	for i, arg := range args {
		args[i] = strings.NewReplacer("$HOST", host, "$PORT", port).Replace(arg)
	}
	server := w.Command(program, args...)
	server.Dir, server.Env = w.Home, append(server.Env, variables...)
	dieWithParent(server)
	Must(w, server.Start())
	w.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	Must(w, Eventually(func() error {
		connection, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}))
	return &url.URL{Scheme: "http", Host: address}
}

// StartGCS starts fake-gcs-server with an empty bucket, as storage.googleapis.com of the world's Internet.
func StartGCS(w *World, bucket string) {
	w.Helper()
	server := tool{dir: "fake-gcs-server", module: "github.com/fsouza/fake-gcs-server"}
	source, err := server.source()
	Must(w, err)
	program, err := server.build(source)
	Must(w, err)
	// The server takes each directory that it finds for a bucket.
	data := filepath.Join(w.Home, "gcs")
	Must(w, os.MkdirAll(filepath.Join(data, bucket), 0o750))
	const host = "storage.googleapis.com"
	address := w.startServer(nil, program, "-backend", "memory", "-data", data, "-scheme", "http", "-host", "$HOST", "-port", "$PORT",
		"-public-host", host, "-external-url", "https://"+host)
	w.Host(host, httputil.NewSingleHostReverseProxy(address))
}

// The one account of the Azure storage emulator.
const (
	AzureAccount = "labstates"
	AzureKey     = "Y2FuYXJ5LWF6dXJlLWFjY291bnQta2V5"
)

const azuriteVersion = "3.37.0"

// StartAzurite starts Microsoft's emulator of the Blob service with an empty container, as AzureAccount of the
// world's Internet. It checks signatures as Azure does.
func StartAzurite(w *World, container string) {
	w.Helper()
	w.Use(node)
	prefix := filepath.Join(cacheDir(), "azurite-"+azuriteVersion)
	program := filepath.Join(prefix, "node_modules", ".bin", "azurite-blob")
	if _, err := os.Stat(program); err != nil {
		fmt.Fprintf(os.Stderr, "lab: installing azurite %s into %s\n", azuriteVersion, prefix)
		npm := filepath.Join(filepath.Dir(w.Path(node)), "npm")
		install := exec.CommandContext(context.Background(), npm, "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", "azurite@"+azuriteVersion)
		install.Env = append(os.Environ(), "PATH="+w.Env["PATH"])
		if out, err := install.CombinedOutput(); err != nil {
			w.Fatalf("install azurite: %v\n%s", err, out)
		}
	}
	address := w.startServer([]string{"AZURITE_ACCOUNTS=" + AzureAccount + ":" + AzureKey}, program,
		"--blobHost", "$HOST", "--blobPort", "$PORT", "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	const host = AzureAccount + ".blob.core.windows.net"
	w.Host(host, httputil.NewSingleHostReverseProxy(address))
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPut, "https://"+host+"/"+container+"?restype=container&"+AzureSAS("rwc"), nil)
	Must(w, err)
	resp, err := w.Internet.Transport().RoundTrip(req)
	Must(w, err)
	Must(w, resp.Body.Close())
	if resp.StatusCode != http.StatusCreated {
		w.Fatalf("creating a container: %s", resp.Status)
	}
}

// AzureSAS returns a shared access signature for all of AzureAccount's blobs, with some permissions.
func AzureSAS(permissions string) string {
	const services, resourceTypes, version = "b", "sco", "2019-12-12"
	expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	key, _ := base64.StdEncoding.DecodeString(AzureKey) // it is a constant
	signature := hmac.New(sha256.New, key)
	signature.Write([]byte(strings.Join([]string{AzureAccount, permissions, services, resourceTypes, "", expiry, "", "", version, ""}, "\n")))
	return url.Values{
		"sv": {version}, "ss": {services}, "srt": {resourceTypes}, "sp": {permissions}, "se": {expiry},
		"sig": {base64.StdEncoding.EncodeToString(signature.Sum(nil))},
	}.Encode()
}
