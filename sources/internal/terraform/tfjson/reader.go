// Package tfjson reads the JSON that Terraform prints: states and plans. These files can be too large to hold in memory,
// wrappers such as Terragrunt print log lines around them, and they contain secrets, so no error quotes them.
package tfjson

import (
	"bufio"
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"strings"

	"github.com/rollcall/rollcall/internal/textfile"
)

const bufferSize = 64 << 10

// Reader finds the JSON objects among the lines of a text, and decodes them one at a time.
type Reader struct {
	input *bufio.Reader
	// offset and line are the position of the next byte of input.
	offset int64
	line   int
	digest maphash.Hash
	// store holds the Text values of all the objects.
	store *store
}

// NewReader reads a text of at most limit bytes, which may start with a byte order mark.
func NewReader(input io.Reader, limit int64) *Reader {
	return &Reader{input: bufio.NewReaderSize(textfile.NewReader(input, limit), bufferSize), line: 1, store: &store{}}
}

// Err returns the error that ended the input early, if there was one. To the other methods it looks like the end of the text.
func (r *Reader) Err() error {
	_, err := r.peek()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return textfile.ExplainLimit(err)
}

// Line returns the number of the line that the reader has reached.
func (r *Reader) Line() int { return r.line }

// HasPrefix reports whether the unread input starts with a short text.
func (r *Reader) HasPrefix(prefix string) bool {
	start, _ := r.input.Peek(len(prefix)) // Err reports a failure
	return string(start) == prefix
}

// AtEnd skips white space, and reports whether there is nothing after it.
func (r *Reader) AtEnd() bool {
	return !r.skipTo(func(c rune) bool { return !strings.ContainsRune(" \t\r\n", c) })
}

// SkipLine skips the rest of the current line.
func (r *Reader) SkipLine() { r.skipTo(func(c rune) bool { return c == '\n' }) }

// FindObject skips to the next opening brace that has only white space before it, on its line or after the previous
// object. If marker is not empty, an object that starts with that text is also found in the middle of a line.
func (r *Reader) FindObject(marker string) bool {
	for !r.AtEnd() {
		if r.HasPrefix("{") {
			return true
		}
		for r.skipTo(func(c rune) bool { return c == '\n' || c == '{' }) && r.HasPrefix("{") {
			if marker != "" && r.HasPrefix(marker) {
				return true
			}
			r.advance(1)
		}
	}
	return false
}

// skipTo skips to the first character that is wanted, and reports whether there is one.
func (r *Reader) skipTo(wanted func(rune) bool) bool {
	for {
		chunk, err := r.peek()
		if err != nil {
			return false
		}
		if at := bytes.IndexFunc(chunk, wanted); at >= 0 {
			r.advance(at)
			return true
		}
		r.advance(len(chunk))
	}
}

// peek returns at least one unread byte, or an error.
func (r *Reader) peek() ([]byte, error) {
	if _, err := r.input.Peek(1); err != nil {
		return nil, err
	}
	return r.input.Peek(r.input.Buffered())
}

// advance consumes n of the bytes that peek returned.
func (r *Reader) advance(n int) {
	consumed, _ := r.input.Peek(n) // they are in the buffer, so none of these calls can fail
	_, _ = r.digest.Write(consumed)
	r.line += bytes.Count(consumed, []byte("\n"))
	r.offset += int64(n)
	_, _ = r.input.Discard(n)
}
