package standin

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// The ID and the slug of every App.
const (
	AppID   = "4242"
	appSlug = "acme-rollcall"
)

// App is a GitHub App that is installed on the repository.
type App struct {
	// Lifetime is that of the tokens that it is given, and Tokens counts them.
	Lifetime time.Duration
	Tokens   int

	key *rsa.PrivateKey
}

// NewApp returns an App and its private key in PEM.
func NewApp() (*App, string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, "", err
	}
	encoded := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return &App{Lifetime: time.Hour, key: key}, string(encoded), nil
}

// Accepts reports whether a token is valid, for git.
func (g *GitHub) Accepts(token string) (valid bool) {
	g.Update(func() { valid = token == g.Token })
	return valid
}

// login returns the account of the token that is accepted.
func (g *GitHub) login() string {
	if g.App != nil && g.App.Tokens > 0 {
		return appSlug + "[bot]"
	}
	return Bot
}

func isAppRoute(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/app/") || strings.HasSuffix(r.URL.Path, "/installation")
}

func (g *GitHub) serveApp(w http.ResponseWriter, r *http.Request) {
	switch route := r.Method + " " + r.URL.Path; {
	case !g.App.signed(r):
		refuse(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
	case route == "GET /repos/"+Repository+"/installation":
		reply(w, http.StatusOK, Object{"id": 7, "app_slug": appSlug})
	case route == "POST /app/installations/7/access_tokens":
		g.App.Tokens++
		g.Token = fmt.Sprintf("ghs_canaryInstallation%04d", g.App.Tokens)
		reply(w, http.StatusCreated, Object{"token": g.Token, "expires_at": stamp(time.Now().Add(g.App.Lifetime))})
	default:
		refuse(w, http.StatusNotFound, "Not Found")
	}
}

// signed requires RS256, the App's ID, and an expiry at most ten minutes ahead.
func (a *App) signed(r *http.Request) bool {
	var claims jwt.RegisteredClaims
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	publicKey := func(*jwt.Token) (any, error) { return &a.key.PublicKey, nil }
	_, err := jwt.ParseWithClaims(token, &claims, publicKey, jwt.WithValidMethods([]string{"RS256"}))
	return err == nil && claims.Issuer == AppID && claims.ExpiresAt != nil && time.Until(claims.ExpiresAt.Time) <= 10*time.Minute
}
