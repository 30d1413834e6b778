// Package textfile reads text the way people save it, within a size limit.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// MiB is the unit of the size limits.
const MiB = 1 << 20

// TooLargeError says that input passed its limit.
type TooLargeError struct{ Limit int64 }

func (e TooLargeError) Error() string {
	return fmt.Sprintf("it is larger than the limit of %d MiB", e.Limit/MiB)
}

// ReadAll reads r to its end, and refuses to hold more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, TooLargeError{Limit: limit}
	}
	return data, err
}

// Limit returns a reader that fails with a TooLargeError once more than limit bytes have been read.
func Limit(r io.Reader, limit int64) io.Reader { return &limitedReader{r: r, limit: limit} }

// NewReader is ReadAll and UTF8 for text that is not to be held whole.
func NewReader(r io.Reader, limit int64) io.Reader {
	buffered := bufio.NewReader(Limit(r, limit))
	start, err := buffered.Peek(len(byteOrderMark))
	if err != nil && !errors.Is(err, io.EOF) {
		return failedReader{err}
	}
	if decoder := utf16Decoder(start); decoder != nil {
		return decoder.Reader(buffered)
	}
	if string(start) == byteOrderMark {
		_, _ = buffered.Discard(len(start)) // these were peeked
	}
	return buffered
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

type limitedReader struct {
	r           io.Reader
	read, limit int64
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	l.read += int64(n)
	if l.read > l.limit {
		return 0, TooLargeError{Limit: l.limit}
	}
	return n, err
}

const byteOrderMark = "\xef\xbb\xbf"

// UTF8 drops a byte order mark and converts UTF-16, which PowerShell's > writes.
func UTF8(data []byte) []byte {
	decoder := utf16Decoder(data)
	if decoder == nil {
		return bytes.TrimPrefix(data, []byte(byteOrderMark))
	}
	decoded, err := decoder.Bytes(data)
	if err != nil {
		return data
	}
	return decoded
}

// utf16Decoder returns nil unless a text starts as UTF-16 does.
func utf16Decoder(start []byte) *encoding.Decoder {
	switch {
	case len(start) < 2:
	case start[0] == 0xff && start[1] == 0xfe, start[0] != 0 && start[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder()
	case start[0] == 0xfe && start[1] == 0xff, start[0] == 0 && start[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder()
	}
	return nil
}
