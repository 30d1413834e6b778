package hcp

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
)

// archive returns a tar.gz whose one file claims a size.
func archive(content string, size int64) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	entries := tar.NewWriter(zipper)
	_ = entries.WriteHeader(&tar.Header{Name: "./main.tf", Size: size, Typeflag: tar.TypeReg})
	_, _ = entries.Write([]byte(content))
	_ = entries.Close()
	_ = zipper.Close()
	return packed.Bytes()
}

func TestAnUploadIsHashedAsGitHashesIt(t *testing.T) {
	const hello = "ce013625030ba8dba906f756967f9e9ca394464a" // git hash-object of "hello\n"
	if upload, err := readUpload(archive("hello\r\n", 7)); err != nil || upload["main.tf"].HashLF != hello || upload["main.tf"].Hash == hello {
		t.Errorf("got %v, %v", upload, err)
	}
	for cause, data := range map[string][]byte{"limit of 1024 MiB": archive("", 2<<30), "damaged": archive("cut", 100), "not a gzipped": []byte("<html>")} {
		if _, err := readUpload(data); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzUpload(f *testing.F) {
	f.Add(archive("hello\n", 6))
	f.Fuzz(func(t *testing.T, data []byte) {
		upload, _ := readUpload(data)
		for name, file := range upload {
			if !file.Link && len(file.Hash) != 40 {
				t.Fatalf("%s has no hash", name)
			}
		}
	})
}
