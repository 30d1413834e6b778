package desired

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

const fingerprintBytes = 16

// combineUnknowns returns an unknown that has the reasons of both a and b, and whose fingerprint changes when either of
// theirs does. Either may be nil.
func combineUnknowns(a, b *value.Unknown) *value.Unknown {
	switch {
	case a == nil:
		return b
	case b == nil || a.Fingerprint == b.Fingerprint:
		return a
	}
	sum := sha256.Sum256([]byte(a.Fingerprint + b.Fingerprint))
	both := &value.Unknown{Reasons: slices.Clip(a.Reasons), Fingerprint: hex.EncodeToString(sum[:fingerprintBytes])}
	for _, reason := range b.Reasons {
		if !slices.Contains(both.Reasons, reason) {
			both.Reasons = append(both.Reasons, reason)
		}
	}
	return both
}

// digest returns an Unknown that carries a fingerprint of the node's content. It has no reasons, unless the node itself
// is unknown.
func (n *node) digest() *value.Unknown {
	if n.unknown != nil {
		return n.unknown
	}
	hash := sha256.New()
	n.write(hash)
	return &value.Unknown{Fingerprint: hex.EncodeToString(hash.Sum(nil)[:fingerprintBytes])}
}

func (n *node) write(w io.Writer) {
	if unknown := combineUnknowns(n.unknown, n.open); unknown != nil {
		_, _ = io.WriteString(w, unknown.Fingerprint)
	}
	_, _ = fmt.Fprintf(w, "%#v %t %t %d %q", n.scalar, n.fields != nil, n.items != nil, len(n.items), n.keys())
	for _, key := range n.keys() {
		n.fields[key].write(w)
	}
	for _, item := range n.items {
		item.write(w)
	}
}
