package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

const lockName = "lock"

// dirLock is held on the lock file and on the directory itself, so that deleting
// the file lets no second process in.
type dirLock struct{ dir, file *flock.Flock }

func lockDir(dir string) (dirLock, error) {
	l := dirLock{flock.New(dir, flock.SetFlag(os.O_RDONLY)), flock.New(filepath.Join(dir, lockName))}
	locked, err := l.dir.TryLock()
	// Windows and NFS cannot lock a directory.
	if locked || err != nil {
		locked, err = l.file.TryLock()
	}
	switch {
	case err != nil:
		err = fmt.Errorf("locking the store: %w", err)
	case !locked:
		err = fmt.Errorf("%w: %s is locked; stop the other Caddy, or give this one its own directory with `store file <directory>`",
			store.ErrLocked, dir)
	default:
		return l, nil
	}
	return l, errors.Join(err, l.Unlock())
}

func (l dirLock) Unlock() error { return errors.Join(l.file.Unlock(), l.dir.Unlock()) }
