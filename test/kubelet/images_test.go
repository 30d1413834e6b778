//go:build e2e && linux

package kubelet

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"

	"github.com/rollcall/rollcall/test/standin"
)

// imageBuilder makes images of one layer, and puts them in the registry.
type imageBuilder struct {
	registry      *standin.Registry
	host, busybox string
}

// image is a tag in the registry, and the manifest that it was given.
type image struct {
	name     string
	manifest ocispec.Descriptor
}

var platform = ocispec.Platform{OS: "linux", Architecture: runtime.GOARCH}

func (b *imageBuilder) put(mediaType string, data []byte, tags ...string) ocispec.Descriptor {
	b.registry.Put(data, tags...)
	return content.NewDescriptorFromBytes(mediaType, data)
}

func (b *imageBuilder) putJSON(mediaType string, document any, tags ...string) ocispec.Descriptor {
	data, _ := json.Marshal(document) // the specification's types always encode
	return b.put(mediaType, data, tags...)
}

// build makes an image with /tmp and some of this machine's files, by their paths in the image.
func (b *imageBuilder) build(tag string, config ocispec.ImageConfig, files map[string]string) (image, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	err := writer.WriteHeader(&tar.Header{Name: "tmp/", Mode: 0o1777})
	for _, name := range slices.Sorted(maps.Keys(files)) {
		data, readErr := os.ReadFile(files[name])
		headerErr := writer.WriteHeader(&tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: 0o755, Size: int64(len(data))})
		_, writeErr := writer.Write(data)
		err = errors.Join(err, readErr, headerErr, writeErr)
	}
	err = errors.Join(err, writer.Close())
	layer := b.put(ocispec.MediaTypeImageLayer, archive.Bytes())
	described := ocispec.Image{Platform: platform, Config: config, RootFS: ocispec.RootFS{Type: "layers"}}
	described.RootFS.DiffIDs = append(described.RootFS.DiffIDs, layer.Digest)
	manifest := b.putJSON(ocispec.MediaTypeImageManifest, ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: b.putJSON(ocispec.MediaTypeImageConfig, described), Layers: []ocispec.Descriptor{layer},
	}, tag)
	return image{name: b.host + "/lab:" + tag, manifest: manifest}, err
}

// shell makes an image that has sh, and sleeps as root. Each tag, and each version of one, is another image.
func (b *imageBuilder) shell(tag string, version ...string) (image, error) {
	config := ocispec.ImageConfig{Cmd: []string{"/bin/sleep", "86400"}, Env: []string{"PATH=/bin", "BUILD=" + tag + strings.Join(version, "")}}
	return b.build(tag, config, map[string]string{"/bin/sh": b.busybox, "/bin/sleep": b.busybox})
}

// retag gives a tag to an index that holds an image. It has another digest, and the same content. containerd reports the lowest
// of an image's digests, so the index is annotated until its digest is the lower one.
func (b *imageBuilder) retag(of image, tag string) {
	of.manifest.Platform = &platform
	index := ocispec.Index{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: []ocispec.Descriptor{of.manifest},
	}
	for try := 0; b.putJSON(ocispec.MediaTypeImageIndex, index, tag).Digest > of.manifest.Digest; try++ {
		index.Annotations = map[string]string{"try": strconv.Itoa(try)}
	}
}
