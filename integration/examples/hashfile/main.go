// Command hashfile hashes a file with several worker processes, any of which may
// be killed, as may the server. It prints the SHA-256 of the chunks' SHA-256 digests.
//
//	hashfile [flags] FILE       submits the job, starts workers and prints the result
//	hashfile -job NAME -work    is one more worker, on any machine that sees the file
package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

var (
	url       = flag.String("url", "http://localhost:8080/arcs/MyApp", "the application's URL; its key is read from ARCS_API_KEY")
	job       = flag.String("job", "hash-"+rand.Text(), "the job's name")
	isWorker  = flag.Bool("work", false, "work on a job that has been submitted")
	workers   = flag.Int("workers", 3, "how many workers to start")
	chunkSize = flag.Int64("chunk", 64<<20, "the bytes in a chunk")
	stepSize  = flag.Int64("step", 8<<20, "the bytes that a worker hashes between saves")
	threshold = flag.Duration("threshold", 10*time.Second, "how long a silent worker keeps its chunk")
	callback  = flag.String("callback", "", "a URL to be told of each chunk")
)

// outputs are what a worker closes a chunk with.
type outputs struct{ SHA256 string }

func main() {
	flag.Parse()
	var err error
	switch {
	case *isWorker && *stepSize > 0:
		err = work(context.Background())
	case flag.NArg() == 1 && *stepSize > 0 && *chunkSize > 0:
		err = lead(context.Background(), flag.Arg(0))
	default:
		log.Fatal("give one file or -work, and sizes above 0; -help lists the flags")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func begin(ctx context.Context) (*client.Session, error) {
	return client.Begin(ctx, client.Config{URL: *url, Key: os.Getenv("ARCS_API_KEY"), Threshold: *threshold})
}

func lead(ctx context.Context, file string) error {
	chunks, err := split(file)
	if err != nil {
		return err
	}
	session, err := begin(ctx)
	if err != nil {
		return err
	}
	defer session.End(ctx) //nolint:errcheck // It holds nothing.
	// Each death of a worker uses one of its chunk's attempts.
	terms := client.Job{ID: *job, ChunkCount: len(chunks), Chunks: chunks, Requires: []string{"SHA256"}, Attempts: 100, Callback: *callback}
	if err := session.Submit(ctx, terms); err != nil {
		return err
	}
	for range *workers {
		worker := exec.Command(os.Args[0], append([]string{"-work", "-job", *job}, os.Args[1:]...)...)
		worker.Stderr = os.Stderr
		if err := worker.Start(); err != nil {
			return err
		}
		defer worker.Wait() //nolint:errcheck // The job's result is what counts.
	}
	digest, err := combine(ctx, session)
	if err != nil {
		return err
	}
	fmt.Printf("%x\n", digest)
	return session.Discard(ctx, *job)
}

// split describes each chunk by the file's path, an offset and a size.
func split(file string) (chunks []client.Description, err error) {
	if file, err = filepath.Abs(file); err != nil {
		return nil, err
	}
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	for offset := int64(0); offset == 0 || offset < info.Size(); offset += *chunkSize {
		chunks = append(chunks, client.Description{Source: file, Location: strconv.FormatInt(offset, 10), Size: min(*chunkSize, info.Size()-offset)})
	}
	return chunks, nil
}

// combine waits for the job's end, and hashes the chunks' digests in order.
func combine(ctx context.Context, session *client.Session) ([]byte, error) {
	for ; ; time.Sleep(200 * time.Millisecond) {
		if progress, err := session.Progress(ctx, *job); err != nil {
			return nil, err
		} else if progress.Done() {
			break
		}
	}
	whole := sha256.New()
	for report, err := range session.Reports(ctx, *job) {
		if err != nil {
			return nil, err
		} else if report.Status != client.Closed {
			return nil, fmt.Errorf("chunk %d failed: %s", report.ID, report.Error)
		}
		var out outputs
		if err := json.Unmarshal(report.Outputs, &out); err != nil {
			return nil, err
		}
		digest, err := hex.DecodeString(out.SHA256)
		if err != nil {
			return nil, err
		}
		whole.Write(digest)
	}
	return whole.Sum(nil), nil
}
