package file

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Every file starts with a header: magic (8 bytes), format version (4), four
// numbers (8 each) and a checksum (4). All versions must keep this layout,
// which is how a newer file is told from a damaged one.
const (
	headerBytes   = 48
	formatVersion = 1

	manifestMagic = "ARCSMANI"
	segmentMagic  = "ARCSSEGM"
	snapshotMagic = "ARCSSNAP"
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// headerFields are a header's numbers; their meaning depends on the magic.
type headerFields [4]uint64

func encodeHeader(magic string, fields headerFields) []byte {
	header := order.AppendUint32([]byte(magic), formatVersion)
	for _, field := range fields {
		header = order.AppendUint64(header, field)
	}
	return order.AppendUint32(header, crc32.Checksum(header, castagnoli))
}

func decodeHeader(path string, data []byte, magic string) (headerFields, error) {
	const sumAt = headerBytes - 4
	var fields headerFields
	if len(data) < headerBytes {
		return fields, damaged(path, "is cut short")
	}
	if string(data[:8]) != magic || order.Uint32(data[sumAt:]) != crc32.Checksum(data[:sumAt], castagnoli) {
		return fields, damaged(path, "has a corrupt header")
	}
	if version := order.Uint32(data[8:]); version > formatVersion {
		return fields, fmt.Errorf("%w: %s has format %d and this build reads format %d; run the newer build, or restore a backup from before the upgrade",
			store.ErrNewer, path, version, formatVersion)
	}
	for i := range fields {
		fields[i] = order.Uint64(data[12+8*i:])
	}
	return fields, nil
}

func damaged(path, fault string) error {
	return fmt.Errorf("%w: %s %s; restore the whole directory from a backup, or move it aside to start with no leases",
		store.ErrDamaged, path, fault)
}
