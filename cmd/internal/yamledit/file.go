package yamledit

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/rollcall/rollcall/internal/textfile"
)

// encodings lists what textfile.UTF8 can read.
var encodings = []encoding.Encoding{
	unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

// decode returns the text of a file, and a function that encodes a text in the same way.
func decode(file []byte) (text string, encode func(string) ([]byte, error), err error) {
	text = string(textfile.UTF8(file))
	for _, each := range encodings {
		encode = func(text string) ([]byte, error) { return each.NewEncoder().Bytes([]byte(text)) }
		if again, err := encode(text); err == nil && bytes.Equal(again, file) {
			return text, encode, nil
		}
	}
	return "", nil, errors.New("the file is not valid UTF-8 or UTF-16")
}

// WriteFile creates or replaces a file in one step, so that nobody sees a part of it. It keeps the file's permissions, and writes
// through a symbolic link.
func WriteFile(name string, data []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(name); err == nil {
		mode = info.Mode().Perm()
		if name, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
	}
	temporary, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }() // it is gone after the rename
	_, err = temporary.Write(data)
	if err = errors.Join(err, temporary.Chmod(mode), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), name)
}
