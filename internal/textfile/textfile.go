// Package textfile reads text the way people save it, within a size limit.
package textfile

import (
	"bytes"
	"fmt"
	"io"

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

// UTF8 drops a byte order mark and converts UTF-16, which PowerShell's > writes.
func UTF8(data []byte) []byte {
	var order unicode.Endianness
	switch {
	case len(data) < 2:
		return data
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		order = unicode.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		order = unicode.BigEndian
	default:
		return bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	}
	decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
	if err != nil {
		return data
	}
	return decoded
}
