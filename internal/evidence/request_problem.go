package evidence

import (
	"crypto/x509"
	"errors"
	"regexp"
)

var urlInText = regexp.MustCompile(`(?:Get|Post|Patch|Head) "[^"]*": |read tcp \S+: `)

// RequestProblem turns the error of an HTTP request into a Problem with the given summary, unless the error already
// wraps a Problem. It removes the URL from the error's text, because a signed URL is a credential.
func RequestProblem(summary string, err error) *Problem {
	var known *Problem
	if errors.As(err, &known) {
		return known
	}
	problem := &Problem{Summary: summary, Detail: urlInText.ReplaceAllString(err.Error(), "")}
	var authority x509.UnknownAuthorityError
	if errors.As(err, &authority) {
		problem.Hint = "If the server uses a private certificate authority, name its certificate with --ca-file."
	}
	return problem
}
