package storage

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"slices"
	"strings"
	"testing"
)

func TestARecordThatIsTooLargeIsRefused(t *testing.T) {
	var bomb bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&bomb, gzip.BestSpeed)
	_, _ = zipper.Write(make([]byte, MaxRecord+1))
	_ = zipper.Close()
	if err := unpack(base64.StdEncoding.AppendEncode(nil, bomb.Bytes()), new(any)); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("a bomb gave %v", err)
	}
}

func TestALongHistoryIsReadInPart(t *testing.T) {
	entries := []Entry{{Number: 100, Status: "deployed"}, {Number: 99, Status: "failed"}, {Number: 40, Status: "failed"}}
	var numbers []int
	for _, entry := range Recent(entries) {
		numbers = append(numbers, entry.Number)
	}
	if !slices.Equal(numbers, []int{100, 99, 40, 98, 97}) {
		t.Errorf("got %v", numbers)
	}
}
