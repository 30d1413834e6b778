package render

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net"
	"reflect"
	"strings"
	"unicode"
)

// fakes has a fast replacement for each template function that spends its time on cryptography. The output of those
// functions differs in every render, so rollcall only ever compares its format, and each fake produces the same format.
// For arguments with which the real function might fail, the fake returns errNeedsReal.
type fakes struct {
	// keys holds the keys that GenPrivateKey has returned. The value is true if the key can sign a certificate.
	keys map[string]bool
}

var errNeedsReal = errors.New("the real function is needed for these arguments")

// fakeCertificate has the fields of Sprig's certificate.
type fakeCertificate struct{ Cert, Key string }

// The sizes of Sprig's keys, and of its certificates without their names, in bytes of DER.
const (
	certificateKeySize = 1191
	authoritySize      = 773
	leafSize           = 739
	altNamesSize       = 13
	authorityKeyIDSize = 33
)

var privateKeys = map[string]struct {
	label string
	size  int
}{
	"":        {"RSA PRIVATE KEY", 2348},
	"rsa":     {"RSA PRIVATE KEY", 2348},
	"dsa":     {"DSA PRIVATE KEY", 857},
	"ecdsa":   {"EC PRIVATE KEY", 121},
	"ed25519": {"PRIVATE KEY", 48},
}

func randomPEM(label string, size int) string {
	content := make([]byte, size)
	_, _ = rand.Read(content) // it never fails
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: content}))
}

func (f *fakes) GenPrivateKey(algorithm string) (string, error) {
	form, known := privateKeys[algorithm]
	if !known {
		return "", errNeedsReal
	}
	key := randomPEM(form.label, form.size)
	f.keys[key] = algorithm != "dsa"
	return key, nil
}

func (f *fakes) Bcrypt(password string) (string, error) {
	const maxPassword, saltAndHash = 72, 53
	if len(password) > maxPassword {
		return "", errNeedsReal
	}
	return "$2a$10$" + (rand.Text() + rand.Text() + rand.Text())[:saltAndHash], nil
}

func (f *fakes) Htpasswd(user, password string) (string, error) {
	if strings.Contains(user, ":") {
		return "", errNeedsReal
	}
	hash, err := f.Bcrypt(password)
	return user + ":" + hash, err
}

func (f *fakes) GenCA(name string, _ int) (fakeCertificate, error) {
	return newCertificate(authoritySize+len(name), name, nil, nil)
}

func (f *fakes) GenSelfSignedCert(name string, addresses, hosts []any, _ int) (fakeCertificate, error) {
	return newCertificate(leafSize+len(name), name, addresses, hosts)
}

func (f *fakes) GenSignedCert(name string, addresses, hosts []any, _ int, authority any) (fakeCertificate, error) {
	issuer, ok := issuerLength(authority)
	if !ok {
		return fakeCertificate{}, errNeedsReal
	}
	return newCertificate(leafSize+authorityKeyIDSize+issuer, name, addresses, hosts)
}

func (f *fakes) GenCAWithKey(name string, days int, key string) (fakeCertificate, error) {
	made, err := f.GenCA(name, days)
	return f.withKey(made, key, err)
}

func (f *fakes) GenSelfSignedCertWithKey(name string, addresses, hosts []any, days int, key string) (fakeCertificate, error) {
	made, err := f.GenSelfSignedCert(name, addresses, hosts, days)
	return f.withKey(made, key, err)
}

func (f *fakes) GenSignedCertWithKey(name string, addresses, hosts []any, days int, authority any, key string) (fakeCertificate, error) {
	made, err := f.GenSignedCert(name, addresses, hosts, days, authority)
	return f.withKey(made, key, err)
}

// withKey puts a key in a fake certificate, but only if the key is fake too. A real key from the values is the same in
// every render and is therefore compared, so it needs the real function.
func (f *fakes) withKey(made fakeCertificate, key string, err error) (fakeCertificate, error) {
	made.Key = key
	if !f.keys[key] {
		err = errNeedsReal
	}
	return made, err
}

// issuerLength returns the length of an authority's name, and whether it can sign.
func issuerLength(authority any) (int, bool) {
	if fake, ok := authority.(fakeCertificate); ok {
		block, _ := pem.Decode([]byte(fake.Cert))
		if block == nil {
			return 0, false
		}
		return max(len(block.Bytes)-authoritySize, 0) / 2, true
	}
	// What buildCustomCert returns has a type that Sprig does not export.
	custom := reflect.ValueOf(authority)
	if custom.Kind() != reflect.Struct || custom.Type().String() != "sprig.certificate" {
		return 0, false
	}
	pair, err := tls.X509KeyPair([]byte(custom.FieldByName("Cert").String()), []byte(custom.FieldByName("Key").String()))
	if err != nil || pair.Leaf == nil {
		return 0, false
	}
	return len(pair.Leaf.Subject.CommonName), true
}

// newCertificate returns a fake certificate. It adds the length of the subject's names to size, so that the PEM text
// has as many lines as a real certificate would.
func newCertificate(size int, name string, addresses, hosts []any) (fakeCertificate, error) {
	const tagAndLength = 2
	valid := isASCII(name)
	size += len(name)
	if len(addresses)+len(hosts) > 0 {
		size += altNamesSize
	}
	for _, address := range addresses {
		text, _ := address.(string)
		ip := net.ParseIP(text)
		if short := ip.To4(); short != nil {
			ip = short
		}
		valid, size = valid && ip != nil, size+tagAndLength+len(ip)
	}
	for _, host := range hosts {
		text, isText := host.(string)
		valid, size = valid && isText && isASCII(text), size+tagAndLength+len(text)
	}
	if !valid {
		return fakeCertificate{}, errNeedsReal
	}
	return fakeCertificate{Cert: randomPEM("CERTIFICATE", size), Key: randomPEM("RSA PRIVATE KEY", certificateKeySize)}, nil
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
