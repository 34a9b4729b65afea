package caddymodule

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func (c *ApplicationConfig) parsePool(d *caddyfile.Dispenser) error {
	var resource, text string
	if !d.AllArgs(&resource, &text) {
		return d.Err("pool takes a resource and a capacity, as in `pool licences 20`")
	}
	capacity, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return d.Errf("the pool's capacity is %.40q: give a whole number from 0, as in `pool licences 20`", text)
	}
	if err := checkPool(resource, int32(capacity)); err != nil {
		return d.WrapErr(err)
	}
	if _, repeated := c.Pools[resource]; repeated {
		return d.Errf("the pool %q is given twice: keep one", resource)
	}
	if c.Pools == nil {
		c.Pools = map[string]int32{}
	}
	c.Pools[resource] = int32(capacity)
	return nil
}

func checkPool(resource string, capacity int32) error {
	switch err := rules.CheckIdentifier(resource); {
	case err != nil:
		return fmt.Errorf("the pool's resource %w", err)
	case hasPlaceholder(resource) || resource != strings.TrimSpace(resource):
		return fmt.Errorf("the pool's resource is %q: give one fixed name, with no placeholder and no space around it", resource)
	case capacity < 0:
		return fmt.Errorf("the capacity of the pool %q is %d: give a whole number from 0", resource, capacity)
	}
	return nil
}
