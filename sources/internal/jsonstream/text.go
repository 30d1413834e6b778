package jsonstream

import (
	"bytes"
	"compress/flate"
	"io"
	"slices"
	"sync/atomic"
)

// Text is a value kept for later, like json.RawMessage, but compressed when there is much of it. The
// zero Text stands for a missing key. Once its scanner is done, it is safe for concurrent use.
type Text struct {
	store      *store
	start, end int
}

func (s *Scanner) keep() Text {
	start := s.store.size
	s.sink = s.store.add
	s.value()
	s.sink = nil
	if s.err != nil {
		return Text{}
	}
	return Text{store: s.store, start: start, end: s.store.size}
}

// Missing reports whether the key was absent.
func (t Text) Missing() bool { return t.store == nil }

func (t Text) scanner() *Scanner { return newScanner(&textReader{t}, min(t.end-t.start+1, bufferSize)) }

// DecodeInto is like Scanner.Decode.
func (t Text) DecodeInto(target any) error { return t.scanner().Decode(target) }

// Decode returns the value with numbers as json.Number, or nil if it is missing.
func (t Text) Decode() any { return t.DecodePart(nil, 0) }

// DecodePart is like Decode, but leaves out the fields of an object that wanted refuses, and
// empties the strings that are spelled with more than longest bytes. Nil and 0 leave out nothing.
func (t Text) DecodePart(wanted func(key string) bool, longest int) any {
	if t.Missing() {
		return nil
	}
	s := t.scanner()
	s.longest = longest
	if wanted == nil || s.next() != '{' {
		return s.decodeAny()
	}
	fields := map[string]any{}
	s.fields(func(key string) {
		if wanted(key) {
			fields[key] = s.decodeAny()
		} else {
			s.value()
		}
	})
	return fields
}

type textReader struct{ rest Text }

func (r *textReader) Read(p []byte) (int, error) {
	t := &r.rest
	if t.start == t.end {
		return 0, io.EOF
	}
	block := t.store.block(t.start / blockSize)[t.start%blockSize:]
	n := copy(p, block[:min(len(block), t.end-t.start)])
	t.start += n
	return n, nil
}

const (
	blockSize = 64 << 10
	// plainBlocks are not compressed, so that a state of an ordinary size costs no extra time.
	plainBlocks = 256
)

// store holds texts end to end, in blocks that can be read one at a time.
type store struct {
	size int
	full [][]byte
	// open is the block that is being filled.
	open []byte

	compressor *flate.Writer
	compressed bytes.Buffer
	// recent spares neighbouring texts from each inflating their block.
	recent atomic.Pointer[inflated]
}

type inflated struct {
	number int
	data   []byte
}

func (s *store) add(data []byte) {
	s.size += len(data)
	for len(data) > 0 {
		n := min(len(data), blockSize-len(s.open))
		s.open, data = append(s.open, data[:n]...), data[n:]
		if len(s.open) == blockSize {
			s.full = append(s.full, slices.Clone(s.pack(s.open)))
			s.open = s.open[:0]
		}
	}
}

// pack cannot fail: the level is valid, and it writes to memory.
func (s *store) pack(block []byte) []byte {
	if len(s.full) < plainBlocks {
		return block
	}
	if s.compressor == nil {
		s.compressor, _ = flate.NewWriter(nil, flate.BestSpeed)
	}
	s.compressed.Reset()
	s.compressor.Reset(&s.compressed)
	_, _ = s.compressor.Write(block)
	_ = s.compressor.Close()
	return s.compressed.Bytes()
}

func (s *store) block(number int) []byte {
	if number == len(s.full) {
		return s.open
	}
	if number < plainBlocks {
		return s.full[number]
	}
	if recent := s.recent.Load(); recent != nil && recent.number == number {
		return recent.data
	}
	data := make([]byte, blockSize)
	_, _ = io.ReadFull(flate.NewReader(bytes.NewReader(s.full[number])), data) // pack wrote it
	s.recent.Store(&inflated{number: number, data: data})
	return data
}
