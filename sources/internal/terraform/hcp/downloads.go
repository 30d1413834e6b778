package hcp

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	tfe "github.com/hashicorp/go-tfe"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/textfile"
)

const readState = "Read state versions (outputs alone are not enough)"

// StateVersion is a workspace's current state.
type StateVersion struct {
	ID, RunID string
	Serial    int64
	Created   time.Time
	link      string
}

// Same reports whether two values describe the same state version.
func (v StateVersion) Same(other StateVersion) bool {
	return v.ID == other.ID && v.Serial == other.Serial
}

// CurrentState finds the workspace's current state version.
func (c *Client) CurrentState(ctx context.Context, workspace evidence.Workspace) (StateVersion, error) {
	version, err := c.api.StateVersions.ReadCurrent(ctx, workspace.ID)
	if err != nil {
		return StateVersion{}, c.problem(err, "the workspace's current state", readState)
	}
	current := StateVersion{ID: version.ID, Serial: version.Serial, Created: version.CreatedAt, link: version.DownloadURL}
	if version.Run != nil {
		current.RunID = version.Run.ID
	}
	if current.link == "" && version.EncryptedStateDownloadURL != nil {
		return current, &evidence.Problem{
			Summary: "The workspace's state is encrypted with a customer key",
			Hint:    "Pass the output of `terraform state pull` with --state.",
		}
	}
	return current, nil
}

// State streams a state version to read. If the download breaks, it calls read again from the start.
func (c *Client) State(ctx context.Context, version StateVersion, read func(io.Reader)) error {
	if err := c.download(ctx, version.link, read); err != nil {
		return c.problem(err, "the content of the workspace's state", readState)
	}
	return nil
}

// download streams a link to read. It bypasses go-tfe, which would hold the whole response in memory.
func (c *Client) download(ctx context.Context, link string, read func(io.Reader)) error {
	address, err := c.target.Address.Parse(link)
	if err != nil || link == "" {
		return errors.New("it gave no link to download")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json")
	transport := c.network.Transport()
	transport.Consume = read
	resp, err := c.httpClient(ctx, transport).Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	switch {
	case resp.StatusCode == http.StatusUnauthorized:
		return tfe.ErrUnauthorized
	case resp.StatusCode == http.StatusNotFound:
		return tfe.ErrResourceNotFound
	case resp.StatusCode >= http.StatusBadRequest:
		return errors.New(resp.Status)
	}
	return nil
}

// MaxUpload is the largest size that a configuration version may have when it is unpacked.
const MaxUpload = 1024 * textfile.MiB

// Upload holds the files of a configuration version, by path. A configuration version is the archive of code that was
// uploaded for a run.
type Upload map[string]UploadedFile

// UploadedFile identifies the content of a file, so that it can be compared with a file in git.
type UploadedFile struct {
	// Hash is the file's git blob ID. HashLF is its blob ID with CRLF converted to LF, or "" if it has no CRLF.
	Hash, HashLF string
	// SHA256 and Size are for comparing with a file that git stores through Git LFS or git-crypt.
	SHA256 string
	Size   int64
	Link   bool
}

// Is reports whether the file has the content of a git blob.
func (f UploadedFile) Is(blob string) bool { return blob != "" && (f.Hash == blob || f.HashLF == blob) }

// ErrNoUpload means that a configuration version is gone, or that the token lacks permission to download it.
var ErrNoUpload = errors.New("the configuration version cannot be downloaded")

// Upload downloads a configuration version.
func (c *Client) Upload(ctx context.Context, id string) (Upload, error) {
	if id == "" {
		return nil, ErrNoUpload
	}
	archive, err := c.api.ConfigurationVersions.Download(ctx, id)
	if errors.Is(err, tfe.ErrResourceNotFound) || err != nil && strings.Contains(strings.ToLower(err.Error()), "forbidden") {
		return nil, ErrNoUpload
	}
	var upload Upload
	if err == nil {
		upload, err = readUpload(archive)
	}
	if err != nil {
		return nil, c.problem(err, "the run's configuration", "Read runs")
	}
	return upload, nil
}

// readUpload hashes each file of a gzipped tar archive. Every entry counts towards MaxUpload, even an empty one.
func readUpload(archive []byte) (Upload, error) {
	const largestText, costOfEntry = 16 * textfile.MiB, 1024
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("it is not a gzipped archive: %w", err)
	}
	upload := Upload{}
	room := int64(MaxUpload)
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return upload, nil
		} else if err != nil {
			return nil, fmt.Errorf("the archive is damaged: %w", err)
		}
		room -= costOfEntry
		if header.Size > room {
			return nil, textfile.TooLargeError{Limit: MaxUpload}
		}
		room -= header.Size
		name := path.Clean(header.Name)
		if header.Typeflag == tar.TypeSymlink {
			upload[name] = UploadedFile{Link: true}
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		var text bytes.Buffer
		hasher := plumbing.NewHasher(plumbing.BlobObject, header.Size)
		digest := sha256.New()
		sink := io.MultiWriter(hasher, digest)
		if header.Size <= largestText {
			sink = io.MultiWriter(sink, &text)
		}
		if _, err := io.CopyN(sink, entries, header.Size); err != nil {
			return nil, fmt.Errorf("the archive is damaged: %w", err)
		}
		file := UploadedFile{Hash: hasher.Sum().String(), SHA256: hex.EncodeToString(digest.Sum(nil)), Size: header.Size}
		if bytes.Contains(text.Bytes(), []byte("\r\n")) {
			file.HashLF = plumbing.ComputeHash(plumbing.BlobObject, bytes.ReplaceAll(text.Bytes(), []byte("\r\n"), []byte("\n"))).String()
		}
		upload[name] = file
	}
}
