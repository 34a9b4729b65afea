package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

func (c *call) spec() *work.Spec {
	if c.work().Spec == nil {
		c.work().Spec = new(work.Spec)
	}
	return c.work().Spec
}

func storeJob(c *call, value string) error {
	c.work().Job = strings.Clone(value)
	return cmp.Or(checkSize(value, work.MaxJobIDBytes), rules.CheckIdentifier(value))
}

func storeFrom(c *call, value string) error {
	number, err := parseWhole(value, 0, math.MaxInt32)
	c.from = int32(number)
	return err
}

func storeChunkCount(c *call, value string) error {
	number, err := parseWhole(value, 1, work.MaxChunks)
	c.spec().ChunkCount = int32(number)
	return err
}

func storeExperiment(c *call, value string) error {
	c.spec().Experiment = strings.Clone(value)
	return rules.CheckIdentifier(value)
}

func storeAttempts(c *call, value string) error {
	number, err := parseWhole(value, 1, work.MaxAttempts)
	c.spec().Attempts = int32(number)
	return err
}

func storeJobCallback(c *call, value string) (err error) {
	c.spec().Callback, err = c.readCallback(value)
	return err
}

func checkTerms(c *call) error {
	if t := c.spec(); len(t.Chunks) > int(t.ChunkCount) {
		return fmt.Errorf("there are %d descriptions in Chunks, and ChunkCount is only %d", len(t.Chunks), t.ChunkCount)
	}
	return nil
}

func storeRequires(c *call, value string) error {
	t := c.spec()
	err := eachName(value, func(name string) error {
		switch err := rules.CheckIdentifier(name); {
		case err != nil:
			return fmt.Errorf("a name %w", err)
		case slices.Contains(t.Requires, name):
			return repeated(quote(name))
		case len(t.Requires) == work.MaxRequires:
			return fmt.Errorf("it is %w: the limit is %d names", rules.ErrTooLarge, work.MaxRequires)
		}
		t.Requires = append(t.Requires, strings.Clone(name))
		return nil
	})
	if err != nil {
		return refusedFor(err)
	}
	return nil
}

// eachName reads a JSON array of names, or names between commas.
func eachName(text string, visit func(string) error) error {
	if startsAsJSON(text) {
		return readList(text, func(j *jsonReader) error {
			name, kind, err := j.readValue()
			if err != nil || kind != '"' {
				return cmp.Or(err, errors.New("a name must be a JSON string"))
			}
			return visit(name)
		})
	}
	for name := range strings.SplitSeq(text, ",") {
		if err := visit(strings.TrimSpace(name)); err != nil {
			return err
		}
	}
	return nil
}

func storeChunks(c *call, value string) error {
	t, bytes := c.spec(), 0
	err := readList(value, func(j *jsonReader) error {
		d, err := readDescription(j)
		if err != nil {
			return fmt.Errorf("in chunk %d, %w", len(t.Chunks), err)
		}
		bytes += d.Bytes()
		if bytes > work.MaxDescriptionsBytes {
			return fmt.Errorf("it is %w from chunk %d on: the limit is %d bytes, counting the values and %d for each chunk",
				rules.ErrTooLarge, len(t.Chunks), work.MaxDescriptionsBytes, new(work.Description).Bytes())
		}
		t.Chunks = append(t.Chunks, d)
		return nil
	})
	if err != nil {
		return refusedFor(err)
	}
	return nil
}

func readDescription(j *jsonReader) (d work.Description, err error) {
	// These are in the order of descriptionFields.
	places := [...]*string{&d.Location, &d.Size, &d.StartTime, &d.EndTime, &d.Source}
	var seen [len(places)]bool
	err = j.eachMember("the description", func(m member) error {
		i := slices.IndexFunc(descriptionFields, func(f field) bool { return f.Name == m.name })
		if i < 0 {
			return unknownDescriptionMember(m.name)
		}
		if seen[i] {
			return repeated(m.name)
		}
		seen[i] = true
		if m.kind == '0' && (places[i] == &d.StartTime || places[i] == &d.EndTime) {
			m.kind = '"'
		}
		value, err := m.as(descriptionFields[i].Type)
		if err != nil || value == "" {
			return err
		}
		if *places[i], err = describing(descriptionFields[i].Type, value); err != nil {
			return fmt.Errorf("%s %w", m.name, err)
		}
		return nil
	})
	return d, err
}

// describing checks one value of a description, and gives it as it is stored.
func describing(t *valueType, value string) (string, error) {
	if t == typeLong {
		number, err := parseWhole(strings.TrimSpace(value), 0, maxExact)
		return strconv.FormatInt(number, 10), err
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return "", errors.New("has a control character")
	}
	return strings.Clone(value), checkText(value, work.MaxDescriptionBytes)
}

func unknownDescriptionMember(name string) error {
	var known []string
	for _, f := range descriptionFields {
		known = append(known, f.Name)
	}
	return unknownName("member", name, known)
}
