package notify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// Receipt records the last message that a receiver accepted about a target. The zero Receipt stands for none.
type Receipt struct {
	State
	// CheckedAt is the time of the message's verification. Of two receipts, the one with the later time counts.
	CheckedAt time.Time
}

// Exists reports whether there was a message.
func (r Receipt) Exists() bool { return !r.CheckedAt.IsZero() }

// String returns the receipt as it is stored. Later releases must keep reading this form.
func (r Receipt) String() string {
	return fmt.Sprintf("Notified: the verdict %s of %s was delivered (%s)", r.Verdict, r.CheckedAt.UTC().Format(time.RFC3339Nano), r.Digest)
}

var receiptText = regexp.MustCompile(`^Notified: the verdict (\w+) of (\S+) was delivered \((\w+)\)$`)

// parseReceipt is the inverse of String. Any other text counts as no receipt, which at worst repeats a message.
func parseReceipt(text string) Receipt {
	var r Receipt
	match := receiptText.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil || r.Verdict.UnmarshalText([]byte(match[1])) != nil || r.CheckedAt.UnmarshalText([]byte(match[2])) != nil {
		return Receipt{}
	}
	r.Digest = match[3]
	return r
}

// Store keeps one target's receipts where the next process will find them. A receiver is named by a short hash of its
// address, so that telling one receiver does not count as telling another.
type Store interface {
	// Load returns the text of the newest receipt, or "" if there is none.
	Load(ctx context.Context, receiver string) (string, error)
	// Save stores a receipt's text, unless it is safely stored already. It is called after Load.
	Save(ctx context.Context, receiver, text string) error
}

// FileStore is the Store of a target that posts nothing to GitHub. It keeps each receipt in a small file.
type FileStore struct {
	// CacheDir is rollcall's cache directory. If it is empty, nothing is stored.
	CacheDir string
	// Key holds whatever tells the target from the others that use that directory.
	Key []string
}

func (f FileStore) path(receiver string) string {
	return filepath.Join(f.CacheDir, "notified", shortHash(16, f.Key...)+"-"+receiver)
}

// Load implements Store.
func (f FileStore) Load(_ context.Context, receiver string) (string, error) {
	if f.CacheDir == "" {
		return "", nil
	}
	data, err := os.ReadFile(f.path(receiver))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}

// Save implements Store.
func (f FileStore) Save(ctx context.Context, receiver, text string) error {
	if f.CacheDir == "" {
		return errors.New("there is no cache directory; name one with --cache-dir")
	}
	if stored, err := f.Load(ctx, receiver); err == nil && stored == text {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(f.path(receiver)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(f.path(receiver), []byte(text), 0o600)
}
