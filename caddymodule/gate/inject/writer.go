package inject

import (
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

const (
	// headLimit is how much of a page is read to find the tag's place and the page's policy.
	headLimit = 16 << 10
	// heldLimit has room for the whole of a proxy's first write, so that it can go out as one.
	heldLimit = 48 << 10
	// packedLimit is how much of a compressed page is held meanwhile. One block of zstd can be half of it.
	packedLimit = 256 << 10
)

// Page is the Writer's view of its caller. Its methods may change the reply's header.
type Page interface {
	// Script is called once the reply is known to be HTML, and completes the description of the tag.
	Script(s *Script, status int, reply http.Header)
	// LeftAlone is called for HTML that gets no tag after all.
	LeftAlone(reply http.Header)
	// EditsIfLeftAlone reports whether LeftAlone would change the header, which must then wait for it.
	EditsIfLeftAlone() bool
}

type stage uint8

const (
	// awaiting the header, then holding the start of a page, and then one of the last two.
	awaiting stage = iota
	holding
	untouched
	tagged
)

// Writer adds the tag to one reply, if that is a page that can safely have it.
type Writer struct {
	caddyhttp.ResponseWriterWrapper
	page   Page
	script Script
	// revalidates says that the browser has this page, with the tag, in its cache.
	revalidates bool
	uri         string

	stage  stage
	status int
	// headerSent can be true while the start of a page is still held.
	headerSent bool
	// These are the reply's policies as amended, and what those need of the tag.
	policies, trialPolicies []string
	permit                  permit

	// start is the page so far while it is held, head is what that says, and packed is how the app sent it.
	start, packed []byte
	head          head
	// chunk is the memory of start.
	chunk *[chunkBytes]byte
	// These are nil for a page that is not compressed.
	coding   *coding
	unpacker *unpacker
	encoder  encoder
}

// NewWriter takes a script that has at least its version. It may change the request's conditions.
func NewWriter(w http.ResponseWriter, r *http.Request, script Script, page Page) *Writer {
	x := &Writer{page: page, script: script, revalidates: script.restoreEntityTags(r.Header), head: head{start: -1}}
	if x.ResponseWriter, x.uri = w, r.RequestURI; !x.revalidates {
		askForWholePage(r)
	}
	return x
}

// PassUntouched is for a reply that is not the app's. It must come before the header.
func (w *Writer) PassUntouched() {
	if w.stage == awaiting {
		w.stage = untouched
	}
}

// WriteHeader holds the header of a page back, since the tag changes it.
func (w *Writer) WriteHeader(status int) {
	switch {
	case w.stage == holding || w.stage == tagged:
		return
	case w.stage == untouched, status < http.StatusOK && status != http.StatusSwitchingProtocols:
	case status == http.StatusNotModified:
		w.stage = untouched
		// A browser takes these headers over for the page in its cache.
		if mayBeTagged := w.revalidates || w.Header().Get("Etag") == ""; mayBeTagged && w.prepare(status) {
			w.amendHeader()
			// If the app has left Vary out, ours alone would replace all that the cached page varies by.
			if len(w.Header()["Vary"]) == 1 {
				w.Header().Del("Vary")
			}
		}
	case !isPage(status, w.Header()):
		w.stage = untouched
	case w.prepare(status):
		w.stage, w.status = holding, status
		if w.coding != nil {
			w.unpacker = w.coding.unpack(writerFunc(w.writePlain))
		}
		return
	default:
		w.stage = untouched
		w.page.LeftAlone(w.Header())
	}
	if status == http.StatusOK {
		noteTagless(w.uri, w.Header())
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *Writer) Write(p []byte) (int, error) {
	if w.stage == awaiting {
		// The server would otherwise work the type out beneath this writer.
		if header := w.Header(); header["Content-Type"] == nil && header["Content-Encoding"] == nil && len(p) > 0 {
			header.Set("Content-Type", http.DetectContentType(p))
		}
		w.WriteHeader(http.StatusOK)
	}
	switch {
	case w.stage == untouched:
		return w.ResponseWriter.Write(p)
	case w.unpacker == nil:
		return w.writePlain(p)
	case w.stage == tagged:
		return len(p), w.unpacker.write(p)
	}
	w.packed = append(w.packed, p...)
	err := w.unpacker.write(p)
	if w.stage == holding && (err != nil || len(w.packed) > packedLimit) {
		err = w.leaveAlone()
	}
	if errors.Is(err, errLeftAlone) {
		err = nil
	}
	return len(p), err
}

// errLeftAlone stops a decoder whose page has gone on as it was.
var errLeftAlone = errors.New("the page is left alone")

// writePlain takes the next part of the page, once that is not compressed.
func (w *Writer) writePlain(p []byte) (int, error) {
	rest := p
	if w.stage == holding {
		if w.chunk == nil {
			w.chunk = chunks.Get().(*[chunkBytes]byte)
			w.start = w.chunk[:0]
		}
		taken := min(len(p), heldLimit-len(w.start))
		w.start, rest = append(w.start, p[:taken]...), p[taken:]
		if w.head = readHead(w.start[:min(len(w.start), headLimit)]); !w.head.complete && !w.head.unsafe && len(w.start) < headLimit {
			return len(p), nil
		}
		if err := w.release(); err != nil {
			return 0, err
		}
	}
	if w.stage == untouched && w.unpacker != nil {
		return 0, errLeftAlone
	} else if len(rest) == 0 {
		return len(p), nil
	}
	_, err := w.output().Write(rest)
	return len(p), err
}

func (w *Writer) output() io.Writer {
	if w.encoder != nil {
		return w.encoder
	}
	return w.ResponseWriter
}

// release sends what is held, with the tag if it has a place.
func (w *Writer) release() error {
	tag := w.script.tag(w.permit)
	at := w.head.place(len(tag))
	if at < 0 {
		return w.leaveAlone()
	}
	w.stage = tagged
	w.sendAmendedHeader(len(tag))
	if w.coding != nil {
		w.encoder = w.coding.encoders.Get().(encoder)
		w.encoder.Reset(w.ResponseWriter)
	}
	defer w.dropHeld()
	_, err := w.output().Write(slices.Insert(w.start, at, tag...))
	return err
}

func (w *Writer) dropHeld() {
	if w.chunk != nil {
		chunks.Put(w.chunk)
	}
	w.start, w.packed, w.chunk = nil, nil, nil
}

func (w *Writer) leaveAlone() error {
	held := w.start
	if w.coding != nil {
		held = w.packed
	}
	defer w.dropHeld()
	w.stage = untouched
	if !w.headerSent {
		w.page.LeftAlone(w.Header())
		noteTagless(w.uri, w.Header())
		w.ResponseWriter.WriteHeader(w.status)
	}
	_, err := w.ResponseWriter.Write(held)
	return err
}

// ReadFrom hands on src itself where it can, so that a download can still go by sendfile.
func (w *Writer) ReadFrom(src io.Reader) (int64, error) {
	if w.stage == untouched {
		return w.ResponseWriterWrapper.ReadFrom(src)
	}
	chunk := chunks.Get().(*[chunkBytes]byte)
	defer chunks.Put(chunk)
	return io.CopyBuffer(writerFunc(w.Write), src, chunk[:])
}

// FlushError serves http.ResponseController. Until the tag's place is known, the page has
// nothing that a browser could show or fetch, so that much stays held. The header goes ahead
// if it can, since a browser uses the time until the body comes to make ready for the page.
func (w *Writer) FlushError() error {
	if w.stage == awaiting {
		w.WriteHeader(http.StatusOK)
	}
	if w.stage == holding {
		switch {
		case w.head.start >= 0:
			if err := w.release(); err != nil {
				return err
			}
		case !w.headerSent && w.headerSuitsBoth():
			w.sendAmendedHeader(0)
		default:
			return nil
		}
	}
	if w.encoder != nil {
		if err := w.encoder.Flush(); err != nil {
			return err
		}
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Close sends the end of a reply that the app has finished. It fails if the reply is not whole.
func (w *Writer) Close() (err error) {
	if w.unpacker != nil {
		err = w.unpacker.close()
	}
	switch {
	case w.stage == holding && err != nil:
		return w.leaveAlone()
	case w.stage == holding:
		err = w.release()
	case w.stage == untouched:
		return nil
	}
	if w.encoder != nil && err == nil {
		err = w.encoder.Close()
		w.encoder.Reset(nil)
		w.coding.encoders.Put(w.encoder)
		w.encoder = nil
	}
	return err
}

// Abandon frees the decoder of a reply that was broken off. It does nothing after Close.
func (w *Writer) Abandon() {
	if w.unpacker != nil {
		// The decoder may yet give out its last bytes, which must go nowhere.
		w.stage = untouched
		_ = w.unpacker.close() // The stream is known not to be whole.
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
