// Package textfile reads input with a size limit, and converts text that has a byte order mark to plain UTF-8.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MiB is the unit of the size limits.
const MiB = 1 << 20

// TooLargeError means that some input is larger than its limit.
type TooLargeError struct{ Limit int64 }

func (e TooLargeError) Error() string {
	return fmt.Sprintf("it is larger than the limit of %d MiB", e.Limit/MiB)
}

// Limit returns a reader that fails with an *http.MaxBytesError if r has more than limit bytes.
func Limit(r io.Reader, limit int64) io.Reader {
	return http.MaxBytesReader(nil, io.NopCloser(r), limit)
}

// ExplainLimit turns the error of Limit, whose text is about HTTP requests, into a TooLargeError. Other errors are unchanged.
func ExplainLimit(err error) error {
	if exceeded, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return TooLargeError{Limit: exceeded.Limit}
	}
	return err
}

// ReadAll reads r to its end. It returns a TooLargeError if r has more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(Limit(r, limit))
	if err != nil {
		return nil, ExplainLimit(err)
	}
	return data, nil
}

// UTF8 removes a byte order mark. If the mark shows that the text is UTF-16, which is what PowerShell's > operator
// writes, it also converts the text to UTF-8.
func UTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // invalid UTF-16 is replaced, and is no error
	return text
}

// NewReader combines Limit and UTF8 in a stream, for a text that is too large to keep in memory.
func NewReader(r io.Reader, limit int64) io.Reader {
	return transform.NewReader(Limit(r, limit), unicode.BOMOverride(transform.Nop))
}
