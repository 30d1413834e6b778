package git

import (
	"bytes"
	"regexp"
)

// Filtered describes a blob that is not what a checkout would hold, because a filter stands between.
type Filtered struct {
	// SHA256 is the content's, for a Git LFS pointer.
	SHA256 string
	// Encrypted is set for git-crypt, which keeps only the content's Size.
	Encrypted bool
	Size      int64
}

var lfsPointer = regexp.MustCompile(`\Aversion https://git-lfs\.github\.com/spec/v1\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n`)

// FilterOf recognises the blobs that Git LFS and git-crypt store.
func FilterOf(blob []byte) (Filtered, bool) {
	const gitCryptMagic, gitCryptNonce = "\x00GITCRYPT\x00", 12
	if bytes.HasPrefix(blob, []byte(gitCryptMagic)) {
		return Filtered{Encrypted: true, Size: int64(len(blob) - len(gitCryptMagic) - gitCryptNonce)}, true
	}
	if match := lfsPointer.FindSubmatch(blob); match != nil {
		return Filtered{SHA256: string(match[1])}, true
	}
	return Filtered{}, false
}
