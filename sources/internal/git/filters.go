package git

import (
	"bytes"
	"regexp"
)

// Filtered describes a blob that Git LFS or git-crypt stored in place of a file's real content.
type Filtered struct {
	// SHA256 is the hash of the real content. It is set for a Git LFS pointer.
	SHA256 string
	// Encrypted is set for git-crypt. The Size of the real content is then all that is known about it.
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
