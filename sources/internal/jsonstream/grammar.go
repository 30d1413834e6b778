package jsonstream

import "strings"

const digits = "0123456789"

// value consumes one value.
func (s *Scanner) value() {
	switch s.next() {
	case '{':
		s.items('}', func() {
			s.key()
			s.value()
		})
	case '[':
		s.items(']', s.value)
	case '"':
		s.quoted()
	case 't':
		s.word("true")
	case 'f':
		s.word("false")
	case 'n':
		s.word("null")
	default:
		s.number()
	}
}

// items consumes an object or an array, whose opening bracket is the next byte.
func (s *Scanner) items(closing byte, item func()) {
	if s.depth == maxDepth {
		s.err = ErrTooDeep
		return
	}
	s.depth++
	s.take(1)
	for more := s.next() != closing; more; {
		item()
		more = s.next() == ','
		if more {
			s.take(1)
		}
	}
	s.expect(closing)
	s.depth--
}

func (s *Scanner) key() {
	if s.next() != '"' {
		s.fail()
		return
	}
	s.quoted()
	s.expect(':')
}

func (s *Scanner) expect(c byte) {
	if s.next() != c {
		s.fail()
		return
	}
	s.take(1)
}

// accept consumes the next byte if it is one of a set.
func (s *Scanner) accept(set string) bool {
	found := strings.IndexByte(set, s.current()) >= 0
	if found {
		s.take(1)
	}
	return found
}

func (s *Scanner) require(set string) {
	if !s.accept(set) {
		s.fail()
	}
}

func (s *Scanner) word(word string) {
	for i := range len(word) {
		s.require(word[i : i+1])
	}
}

func (s *Scanner) number() {
	s.accept("-")
	if !s.accept("0") {
		s.digits()
	}
	if s.accept(".") {
		s.digits()
	}
	if s.accept("eE") {
		s.accept("+-")
		s.digits()
	}
}

func (s *Scanner) digits() {
	s.require(digits)
	for more := true; more; {
		more = s.accept(digits)
	}
}

// quoted consumes a string, whose opening quote is the next byte.
func (s *Scanner) quoted() {
	s.take(1)
	sink, start := s.sink, len(s.scratch)
	for s.current() != '"' && s.err == nil {
		s.characters()
		if s.longest > 0 && len(s.scratch)-start > s.longest {
			s.sink, s.scratch = nil, s.scratch[:start]
		}
	}
	s.sink = sink
	s.require(`"`)
}

// characters consumes one escape, or the ordinary characters that are in the buffer.
func (s *Scanner) characters() {
	plain := 0
	for _, c := range s.unread {
		if c < ' ' || c == '"' || c == '\\' {
			break
		}
		plain++
	}
	if plain > 0 {
		s.take(plain)
		return
	}
	s.require(`\`)
	if !s.accept("u") {
		s.require(`"\/bfnrt`)
		return
	}
	for range 4 {
		s.require(digits + "abcdefABCDEF")
	}
}
