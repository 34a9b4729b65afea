package main

import (
	"context"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// isSetback reports whether a worker should start over in a new session.
func isSetback(err error) bool {
	return errors.Is(err, client.ErrLost) || errors.Is(err, client.ErrUnreachable) || errors.Is(err, client.ErrInDoubt)
}

func work(ctx context.Context) error {
	for {
		err := workInSession(ctx)
		if errors.Is(err, client.ErrJobDone) || errors.Is(err, client.ErrNoJob) {
			return nil
		} else if !isSetback(err) {
			return err
		}
		log.Printf("starting over: %v", err)
	}
}

func workInSession(ctx context.Context) error {
	session, err := begin(ctx)
	if err != nil {
		return err
	}
	defer session.End(ctx) //nolint:errcheck // Otherwise its threshold frees what it holds.
	for {
		chunk, err := session.Claim(ctx, *job, time.Minute)
		if errors.Is(err, client.ErrFull) {
			continue // Others hold the rest, but one of them may yet die.
		} else if err != nil {
			return err
		}
		ending := client.Ending{Outcome: client.Close}
		if ending.Outputs, err = hashChunk(ctx, chunk); isSetback(err) {
			return err // The state stays for the next holder.
		} else if err != nil {
			ending = client.Ending{Outcome: client.Fail, Error: err.Error()}
		}
		if err := chunk.Finish(ctx, ending); err != nil {
			return err
		}
	}
}

// hashChunk goes on from the chunk's saved state, which is the count of the bytes
// that are done and the hash's own state in hexadecimal.
func hashChunk(ctx context.Context, chunk *client.Chunk) (json.RawMessage, error) {
	start, err := strconv.ParseInt(chunk.Location, 10, 64)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(chunk.Source)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	hash, done, state := sha256.New(), int64(0), []byte(nil)
	if chunk.State != "" {
		if _, err := fmt.Sscanf(chunk.State, "%d %x", &done, &state); err != nil {
			return nil, err
		}
		if err := hash.(encoding.BinaryUnmarshaler).UnmarshalBinary(state); err != nil {
			return nil, err
		}
		log.Printf("resuming chunk %d after %d bytes", chunk.ID, done)
	}
	for done < chunk.Size {
		step := min(*stepSize, chunk.Size-done)
		if _, err := io.CopyN(hash, io.NewSectionReader(file, start+done, step), step); err != nil {
			return nil, err
		}
		done += step
		if state, err = hash.(encoding.BinaryMarshaler).MarshalBinary(); err != nil {
			return nil, err
		}
		if err := chunk.Save(ctx, fmt.Sprintf("%d %x", done, state), ""); err != nil {
			return nil, err
		}
	}
	return json.Marshal(outputs{hex.EncodeToString(hash.Sum(nil))})
}
