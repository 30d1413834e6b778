package helm

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// StandIns makes what an untrusted template is given in place of each secret. Two stand-ins are equal
// if their secrets are, and that is all that they tell: the key is random, and the length fixed.
type StandIns struct {
	key  []byte
	made sync.Map
}

// NewStandIns returns stand-ins that have nothing in common with any others.
func NewStandIns() *StandIns { return &StandIns{key: []byte(rand.Text())} }

// For returns a scalar of the same type. A switch stays, since another would render other objects,
// and so does a stand-in.
func (s *StandIns) For(secret any) any {
	if _, isStandIn := s.made.Load(secret); isStandIn || evidence.IsSwitch(secret) {
		return secret
	}
	mac := hmac.New(sha256.New, s.key)
	_, _ = fmt.Fprint(mac, evidence.NewLeaf(nil, secret).Text) // a hash takes any write
	sum := mac.Sum(nil)
	// It must do for a port.
	number := 1024 + int64(binary.BigEndian.Uint16(sum))%60000
	var standIn any
	switch secret.(type) {
	case int64:
		standIn = number
	case float64:
		standIn = float64(number)
	default:
		// It is a plain word to YAML, and base64 of a plain word.
		word := sum[:24]
		for i := range word {
			word[i] = 'a' + word[i]%8
		}
		standIn = base64.StdEncoding.EncodeToString(word)
	}
	s.made.Store(standIn, true)
	return standIn
}

// inObject replaces all that a looked-up object holds, but for what identifies it. A secret may be
// anywhere: in a Secret, but also in a container's arguments or an annotation.
func (s *StandIns) inObject(object map[string]any) map[string]any {
	text := func(secret string) string { return fmt.Sprint(s.For(secret)) }
	concealed := nested.Map(clone(object, text))
	for _, key := range []string{"apiVersion", "kind", "type"} {
		if object[key] != nil {
			concealed[key] = object[key]
		}
	}
	metadata := nested.Map(concealed, "metadata")
	delete(metadata, "managedFields")
	for key, field := range nested.Map(object, "metadata") {
		if slices.Contains([]string{"name", "namespace", "labels"}, key) {
			metadata[key] = field
		}
	}
	for key, annotation := range nested.Map(object, "metadata", "annotations") {
		if strings.HasPrefix(key, "meta.helm.sh/") || strings.HasSuffix(key, "/is-default-class") {
			nested.Map(metadata, "annotations")[key] = annotation
		}
	}
	if object["kind"] == "Secret" {
		// Data that came from a value gets that value's stand-in.
		for key, encoded := range nested.Map(object, "data") {
			plain, _ := base64.StdEncoding.DecodeString(fmt.Sprint(encoded)) // the API server encoded it
			nested.Map(concealed, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text(string(plain))))
		}
	}
	return concealed
}
