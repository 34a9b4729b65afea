package protocol

import (
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

var (
	count = extra(argument{field: named("Count", typeInt), store: storeCount})
	// typeNumbers is a list between commas, which JSON puts in brackets.
	typeNumbers = arrayOf(&schema{Type: typeInt.json, Format: typeInt.format})
)

func storeCount(c *call, value string) error {
	number, err := parseWhole(value, 1, rules.MaxCount)
	c.command.Count = int32(number)
	return err
}

func joinSeats(seats []int32) string {
	numbers := make([]string, len(seats))
	for i, seat := range seats {
		numbers[i] = strconv.Itoa(int(seat))
	}
	return strings.Join(numbers, ",")
}
