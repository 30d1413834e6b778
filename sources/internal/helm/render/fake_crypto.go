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

// fakes has a quick method in place of each template function that spends its time on cryptography.
// What those functions make differs in every render, so only its form is ever compared, and a fake has that
// form. Where the real function might fail, a method returns errNeedsReal.
type fakes struct {
	// keys are those of GenPrivateKey that can sign a certificate.
	keys map[string]bool
}

var errNeedsReal = errors.New("the real function must judge these arguments")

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

func (d *fakes) GenPrivateKey(algorithm string) (string, error) {
	form, known := privateKeys[algorithm]
	if !known {
		return "", errNeedsReal
	}
	key := randomPEM(form.label, form.size)
	d.keys[key] = algorithm != "dsa"
	return key, nil
}

func (d *fakes) Bcrypt(password string) (string, error) {
	const maxPassword, saltAndHash = 72, 53
	if len(password) > maxPassword {
		return "", errNeedsReal
	}
	return "$2a$10$" + (rand.Text() + rand.Text() + rand.Text())[:saltAndHash], nil
}

func (d *fakes) Htpasswd(user, password string) (string, error) {
	if strings.Contains(user, ":") {
		return "", errNeedsReal
	}
	hash, err := d.Bcrypt(password)
	return user + ":" + hash, err
}

func (d *fakes) GenCA(name string, _ int) (fakeCertificate, error) {
	return newCertificate(authoritySize+len(name), name, nil, nil)
}

func (d *fakes) GenSelfSignedCert(name string, addresses, hosts []any, _ int) (fakeCertificate, error) {
	return newCertificate(leafSize+len(name), name, addresses, hosts)
}

func (d *fakes) GenSignedCert(name string, addresses, hosts []any, _ int, authority any) (fakeCertificate, error) {
	issuer, ok := issuerLength(authority)
	if !ok {
		return fakeCertificate{}, errNeedsReal
	}
	return newCertificate(leafSize+authorityKeyIDSize+issuer, name, addresses, hosts)
}

func (d *fakes) GenCAWithKey(name string, days int, key string) (fakeCertificate, error) {
	made, err := d.GenCA(name, days)
	return d.withKey(made, key, err)
}

func (d *fakes) GenSelfSignedCertWithKey(name string, addresses, hosts []any, days int, key string) (fakeCertificate, error) {
	made, err := d.GenSelfSignedCert(name, addresses, hosts, days)
	return d.withKey(made, key, err)
}

func (d *fakes) GenSignedCertWithKey(name string, addresses, hosts []any, days int, authority any, key string) (fakeCertificate, error) {
	made, err := d.GenSignedCert(name, addresses, hosts, days, authority)
	return d.withKey(made, key, err)
}

// withKey takes only a fake. A key from the values comes out the same each time, and so is compared.
func (d *fakes) withKey(made fakeCertificate, key string, err error) (fakeCertificate, error) {
	if made.Key = key; !d.keys[key] {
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

// newCertificate adds the subject's names to a size, so that the text has as many lines as a real one.
func newCertificate(size int, name string, addresses, hosts []any) (fakeCertificate, error) {
	const tagAndLength = 2
	valid := isASCII(name)
	if size += len(name); len(addresses)+len(hosts) > 0 {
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
