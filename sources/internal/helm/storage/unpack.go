package storage

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcall/rollcall/internal/textfile"
)

// MaxRecord limits the size of one revision after decompression. Compressed, it has to fit in a 1 MiB Secret.
const MaxRecord = 64 * textfile.MiB

// asHelmReads makes the faster decoder accept what encoding/json does.
var asHelmReads = json.JoinOptions(
	json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// unpack decodes a record. Its errors never quote the content.
func unpack(packed []byte, into any) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, packed)
	if err != nil || len(raw) == 0 {
		return errors.New("it is empty or not base64")
	}
	if bytes.HasPrefix(raw, []byte("\x1f\x8b")) {
		if raw, err = gunzip(raw); err != nil {
			return err
		}
	}
	if json.Unmarshal(raw, into, asHelmReads) != nil {
		return errors.New("it is not a release in JSON")
	}
	return nil
}

// gzipReaders are reused, since a reader's own buffers are larger than most records.
var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func gunzip(packed []byte) ([]byte, error) {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	// A gzip stream ends with its uncompressed size, so the buffer can be allocated once.
	size := min(int64(binary.LittleEndian.Uint32(packed[len(packed)-4:])), MaxRecord)
	unpacked := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := unpacked.ReadFrom(io.LimitReader(reader, MaxRecord+1))
	if unpacked.Len() > MaxRecord {
		return nil, textfile.TooLargeError{Limit: MaxRecord}
	}
	return unpacked.Bytes(), err
}
