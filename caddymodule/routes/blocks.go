package routes

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
	"go.uber.org/zap"
)

const rewriteAdvice = "move the rewrite or try_files into a later block, or move the gate out of its block and make the block's matcher " +
	"the gate's own matcher (in JSON, the handler's \"match\")"

// checkBlocks looks for a rewrite that takes requests past a block that the gate
// is in. A gate can see through rewrites, but only if Caddy runs it.
func (s spot) checkBlocks(ctx caddy.Context) error {
	for i, block := range s.blocks {
		if !s.before[:block.start].has(is[*rewrite.Rewrite]) || !slices.ContainsFunc(everyMatcher(block.matchers), s.readsURL) {
			continue
		}
		problem, proved := s.approachTo(ctx, i).examine()
		if err := fmt.Errorf("%s is in a block %s: %s", s, problem, rewriteAdvice); proved {
			return err
		} else if problem != "" {
			ctx.Logger().Warn("some requests may miss a gate", zap.Error(err))
		}
	}
	return nil
}

var (
	rewrittenKey = regexp.MustCompile(`^http\.request\.(uri|method)`)
	urlCall      = regexp.MustCompile(`\b(` + strings.Join(urlMatchers, "|") + `)\(`)
)

// readsURL reports whether a rewrite could change the matcher's answer. It could
// through a map, which is worked out when it is read, but not through vars.
func (s spot) readsURL(matcher any) bool {
	reading := readingOf(caddyhttp.MatcherSets{{matcher}})
	uses := s.flow([]Reading{reading}).uses
	return slices.Contains(urlMatchers, caddy.GetModuleName(matcher)) || urlCall.MatchString(reading.Text) ||
		slices.ContainsFunc(uses, func(u use) bool { return u.at == uses[0].at && rewrittenKey.MatchString(u.key) })
}

// approach is the way to one of a gate's blocks, made ready for samples.
type approach struct {
	trial
	// blocks end with the one in question. Their matchers guess in favour of a sample.
	blocks []enclosure
	// ways has what comes before that block, once for each guess, and split at the start of each block.
	ways [2][]tree
	// own are the samples of its matchers, and others are those of the rewrites' matchers.
	own, others []sample
	// mount is the prefix that the handle_path blocks around it strip.
	mount string
	// unreadable says that its matchers read the URL together with something that a sample lacks.
	unreadable bool
}

// likeAFile finds a path that ends in an extension, or is that of the root directory.
var likeAFile = regexp.MustCompile(`\.\w+$|^/$`)

func (s spot) approachTo(ctx caddy.Context, depth int) *approach {
	block, lenient, start := s.blocks[depth], trial{ctx: ctx, filesMayExist: true}, 0
	a := &approach{trial: trial{ctx: ctx}, own: samplesOf(block.matchers), others: rewrittenSamples(s.before[:block.start])}
	a.unreadable = slices.ContainsFunc(everyMatcher(block.matchers), func(matcher any) bool { return s.readsURL(matcher) && !goesByURL(matcher) })
	// The block may be meant for just the files that try_files spares, such as downloads or scripts.
	a.filesMayExist = block.inside.has(is[*fileserver.FileServer]) || len(fallbackPaths(node{inside: block.inside})) > 0 ||
		slices.ContainsFunc(a.own, func(own sample) bool { return likeAFile.MatchString(own.path) })
	for _, outer := range s.blocks[:depth+1] {
		for i, guess := range []bool{true, false} {
			a.ways[i] = append(a.ways[i], a.runnable(s.before[start:outer.start], guess))
		}
		outer.matchers, start = lenient.matchers(outer.matchers, true), outer.start
		a.blocks = append(a.blocks, outer)
	}
	for _, outer := range s.blocks[:depth] {
		if first, ok := outer.inside[0].handler.(*rewrite.Rewrite); ok {
			a.mount += first.StripPathPrefix
		}
	}
	return a
}

func rewrittenSamples(t tree) (samples []sample) {
	for _, n := range t {
		if n.inside.has(is[*rewrite.Rewrite]) {
			for _, s := range samplesOf(n.matchers) {
				samples = append(samples, s.filled("x")...)
			}
			samples = append(samples, rewrittenSamples(n.inside)...)
		}
	}
	return samples
}

// examine describes requests that are meant for the block and miss it, if it finds any.
// That is proved if all the samples of one of the block's paths miss it whatever
// is guessed, and no rewrite is seen to lead any request into it.
func (a *approach) examine() (problem string, proved bool) {
	sampled := false
	for _, own := range a.own {
		o := a.try(own.filled("x", "x/x.x"))
		if !o.meant {
			o = a.try(own.filled(""))
		}
		// A rewrite may take or spare only the paths that its own matcher names.
		others := append(own.at(a.mount+own.path).filled("x"), a.others...)
		for _, other := range a.others {
			others = append(others, own.filled(other.path[1:])...)
		}
		rest := a.try(others)
		sampled = sampled || o.meant
		if miss := cmp.Or(o.miss, rest.miss); miss != "" {
			problem = "for " + own.path + ", but " + miss
		}
		if o.miss != "" && !o.inDoubt && !o.entered && !rest.entered && !a.unreadable {
			return problem, true
		}
	}
	if a.unreadable || !sampled {
		problem = "whose matcher sees only the rewritten request, and cannot be tried with a sample"
	}
	return problem, false
}

// outcome is what became of some samples.
type outcome struct {
	// meant says that the block matches one of them as it was sent, and entered that one got in.
	meant, entered bool
	// miss describes one that was meant and did not get in. inDoubt says that a request which was not tried might.
	miss    string
	inDoubt bool
}

func (a *approach) try(samples []sample) (o outcome) {
	matchers := a.blocks[len(a.blocks)-1].matchers
	for _, s := range samples {
		unmounted := strings.TrimPrefix(s.path, a.mount)
		meant := s.matches(matchers) || s.at(unmounted).matches(matchers)
		o.meant = o.meant || meant
		for _, way := range a.ways {
			end, rearranged := a.follow(way, s)
			entered := end.matches(matchers)
			if prefix, suffix, grown := strings.Cut(end.path, unmounted); grown && !entered {
				// The block may be written for a shorter path, with what the rewrites add to it.
				shorter := strings.TrimSuffix(s.path, unmounted) + strings.TrimSuffix(strings.TrimPrefix(unmounted, prefix), suffix)
				other, _ := a.follow(way, s.at(shorter))
				entered = other.matches(matchers)
			}
			if o.entered = o.entered || entered; meant && !entered {
				o.miss = cmp.Or(o.miss, fmt.Sprintf("Caddy first rewrites requests such as %s to %s, so they miss the gate", s, end))
				o.inDoubt = o.inDoubt || rearranged
			}
		}
	}
	return o
}

// follow returns the sample as it comes to the block. One that an outer block would
// not match stands for a request inside that block, so it starts again from there.
func (a *approach) follow(way []tree, s sample) (end sample, rearranged bool) {
	from := 0
	for i, block := range a.blocks {
		if end, rearranged = a.run(slices.Concat(way[from:i+1]...), s); !end.matches(block.matchers) {
			from = i + 1
		}
	}
	return end, rearranged
}
