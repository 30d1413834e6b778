// Package jsonstream reads JSON that is too large to hold: Terraform's states and plans.
//
// It has a scanner of its own because the libraries' decoders buffer at least a whole string, and
// one string may be most of a state.
package jsonstream

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
)

const (
	bufferSize = 64 << 10
	// maxDepth is encoding/json's.
	maxDepth = 10_000
)

// ErrTooDeep means that a value is nested too deeply.
var ErrTooDeep = fmt.Errorf("it is nested more than %d levels deep", maxDepth)

// CutShortError means that the input ends inside a value.
type CutShortError struct{ Bytes int }

func (e CutShortError) Error() string { return fmt.Sprintf("it is cut short after %d bytes", e.Bytes) }

// SyntaxError means that the input is not JSON.
type SyntaxError struct{ Line int }

func (e SyntaxError) Error() string { return fmt.Sprintf("it is not valid JSON at line %d", e.Line) }

// Scanner finds and decodes the JSON objects in a text. Its errors never quote the input.
type Scanner struct {
	input io.Reader
	// unread is the part of buffer that is still to be scanned.
	buffer, unread []byte
	// total counts the bytes taken from input, and inputErr is what ended it.
	total    int
	inputErr error

	line, depth int
	// err is the fault in the value being scanned. Nothing more is consumed once it is set.
	err error
	// sink is given the tokens of the value being scanned, without the space between them.
	sink func([]byte)
	// longest, if set, is the length above which a string reaches the sink empty.
	longest int
	// digest is of the tokens of the last value that was decoded.
	digest maphash.Hash

	scratch  []byte
	mistyped error
	store    *store
}

// NewScanner scans UTF-8 text.
func NewScanner(input io.Reader) *Scanner { return newScanner(input, bufferSize) }

func newScanner(input io.Reader, size int) *Scanner {
	return &Scanner{input: input, buffer: make([]byte, size), line: 1, store: &store{}}
}

// InputErr returns the error of the underlying reader, if it failed.
func (s *Scanner) InputErr() error {
	if errors.Is(s.inputErr, io.EOF) {
		return nil
	}
	return s.inputErr
}

// Line returns the number of the line that the scanner has reached.
func (s *Scanner) Line() int { return s.line }

// HasPrefix reports whether the unread input starts with a short text.
func (s *Scanner) HasPrefix(prefix string) bool {
	return s.fill(len(prefix)) && string(s.unread[:len(prefix)]) == prefix
}

// AtEnd skips white space, and reports whether there is nothing after it.
func (s *Scanner) AtEnd() bool {
	s.skipSpace()
	return len(s.unread) == 0
}

// FindObject skips to a brace that begins a line, or the rest of the current one. If marker is not
// empty, it also stops where that stands in the middle of a line.
func (s *Scanner) FindObject(marker string) bool {
	for !s.AtEnd() {
		if s.unread[0] == '{' || s.skipLineUntil(marker) {
			return true
		}
	}
	return false
}

// SkipLine skips the rest of the current line.
func (s *Scanner) SkipLine() { s.skipLineUntil("") }

func (s *Scanner) skipLineUntil(marker string) (found bool) {
	stops := "\n" + marker[:min(1, len(marker))]
	for s.fill(1) {
		at := bytes.IndexAny(s.unread, stops)
		if at < 0 {
			s.unread = nil
			continue
		}
		s.unread = s.unread[at:]
		if s.unread[0] == '\n' {
			return false
		}
		if s.HasPrefix(marker) {
			return true
		}
		s.unread = s.unread[1:]
	}
	return false
}

// fill reports whether there are n unread bytes, after reading more if need be.
func (s *Scanner) fill(n int) bool {
	for len(s.unread) < n && s.inputErr == nil {
		kept := copy(s.buffer, s.unread)
		var got int
		got, s.inputErr = s.input.Read(s.buffer[kept:])
		s.unread = s.buffer[:kept+got]
		s.total += got
	}
	return len(s.unread) >= n
}

func (s *Scanner) skipSpace() {
	for s.fill(1) {
		for i, c := range s.unread {
			if c == '\n' {
				s.line++
			} else if c != ' ' && c != '\t' && c != '\r' {
				s.unread = s.unread[i:]
				return
			}
		}
		s.unread = nil
	}
}

// current returns the next byte without consuming it, or 0 at the end and after a fault.
func (s *Scanner) current() byte {
	if s.err != nil || !s.fill(1) {
		return 0
	}
	return s.unread[0]
}

// next is current, after white space.
func (s *Scanner) next() byte {
	if s.err == nil {
		s.skipSpace()
	}
	return s.current()
}

// take consumes n bytes of a token.
func (s *Scanner) take(n int) {
	_, _ = s.digest.Write(s.unread[:n])
	if s.sink != nil {
		s.sink(s.unread[:n])
	}
	s.unread = s.unread[n:]
}

// fail records that the next byte is not one that the grammar allows.
func (s *Scanner) fail() {
	switch {
	case s.err != nil:
	case len(s.unread) > 0:
		s.err = SyntaxError{Line: s.line}
	case s.InputErr() != nil:
		s.err = s.inputErr
	default:
		s.err = CutShortError{Bytes: s.total}
	}
}
