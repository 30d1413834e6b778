package tfjson

import (
	"bytes"
	"compress/flate"
	"io"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
)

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

// keep adds the decoder's next value to the store, and makes text refer to it.
func (s *store) keep(decoder *jsontext.Decoder, text *Text) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	*text = Text{store: s, start: s.size, end: s.size + len(value)}
	s.add(value)
	return nil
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
