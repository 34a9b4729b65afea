package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"
)

// file is an archive's member. Its mode is ours and it has no owner, so that
// the builder's system and umask leave no mark.
type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// readDocuments returns what each archive holds beside the binary.
func readDocuments(checkout fs.FS) ([]file, error) {
	licences, err := fs.Glob(checkout, "LICEN[CS]E*")
	if err != nil {
		return nil, err
	}
	var files []file
	for _, root := range append(licences, "README.md", "CHANGELOG.md", "Caddyfile.example", "deploy", "docs") {
		err := fs.WalkDir(checkout, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(checkout, name)
			files = append(files, file{name, 0o644, content})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// writeArchive packs files into a folder that is named like the archive, and
// returns the archive's line for sha256sum.
func writeArchive(out, version string, p platform, files []file) (string, error) {
	folder := fmt.Sprintf("caddy-arcs_%s_%s_%s", version, p.os, p.arch)
	name, pack := folder+".tar.gz", packTar
	if p.os == "windows" {
		name, pack = folder+".zip", packZip
	}
	var archive bytes.Buffer
	if err := pack(&archive, folder, files); err != nil {
		return "", err
	}
	line := fmt.Sprintf("%x  %s\n", sha256.Sum256(archive.Bytes()), name)
	return line, os.WriteFile(filepath.Join(out, name), archive.Bytes(), 0o644)
}

func packTar(w io.Writer, folder string, files []file) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		// Rounding up, as tar would, makes it warn of a time in the future.
		header := &tar.Header{Name: path.Join(folder, f.name), Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: time.Now().Truncate(time.Second)}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func packZip(w io.Writer, folder string, files []file) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: path.Join(folder, f.name), Method: zip.Deflate, Modified: time.Now()}
		header.SetMode(f.mode)
		member, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := member.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
