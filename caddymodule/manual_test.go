package caddymodule

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

var (
	codeSpan = regexp.MustCompile("(?s)```.*?```|`[^`\n]+`")
	longFlag = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`)
)

// expectDocumented looks for each name in the code spans and blocks of some pages.
func expectDocumented(t *testing.T, names []string, pages ...string) {
	t.Helper()
	var code []string
	for _, page := range pages {
		text, err := os.ReadFile(filepath.Join("..", "docs", "reference", page+".md"))
		if err != nil {
			t.Fatal(err)
		}
		code = append(code, codeSpan.FindAllString(string(text), -1)...)
	}
	if len(names) == 0 {
		t.Fatalf("found no option for %s", pages)
	}
	for _, name := range names {
		if !slices.ContainsFunc(code, regexp.MustCompile(`[^\w-]`+regexp.QuoteMeta(name)+`[^\w-]`).MatchString) {
			t.Errorf("%s is not in %s", name, pages)
		}
	}
}

func jsonFields(of reflect.Type) (names []string) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return jsonFields(of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				names = append(append(names, name), jsonFields(field.Type)...)
			} else if field.Anonymous {
				names = append(names, jsonFields(field.Type)...)
			}
		}
	default:
	}
	return names
}

func TestTheManualHasEveryJSONField(t *testing.T) {
	for id, pages := range map[string][]string{
		"arcs":                         {"configuration", "events"},
		"arcs.stores.file":             {"configuration"},
		"arcs.stores.etcd":             {"stores"},
		"arcs.stores.postgres":         {"stores"},
		"http.handlers.arcs_api":       {"configuration"},
		"http.handlers.arcs_gate":      {"gate", "identity", "locks", "presence", "queue", "waiting-page", "configuration", "commands"},
		"http.handlers.arcs_dashboard": {"configuration"},
	} {
		module, err := caddy.GetModule(id)
		if err != nil {
			t.Fatal(err)
		}
		expectDocumented(t, jsonFields(reflect.TypeOf(module.New())), pages...)
	}
}

// keywords finds the strings that a parser switches on, or looks up in a map.
func keywords(t *testing.T, file string) (words []string) {
	t.Helper()
	syntax, err := parser.ParseFile(token.NewFileSet(), file, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(syntax) {
		var choices []ast.Expr
		switch node := node.(type) {
		case *ast.CaseClause:
			choices = node.List
		case *ast.CompositeLit:
			if _, isMap := node.Type.(*ast.MapType); isMap {
				for _, entry := range node.Elts {
					choices = append(choices, entry.(*ast.KeyValueExpr).Key)
				}
			}
		case *ast.BinaryExpr:
			if node.Op == token.EQL || node.Op == token.NEQ {
				choices = []ast.Expr{node.Y}
			}
		}
		for _, choice := range choices {
			if literal, ok := choice.(*ast.BasicLit); ok && literal.Kind == token.STRING && len(literal.Value) > len(`"{"`) {
				words = append(words, strings.Trim(literal.Value, `"`))
			}
		}
	}
	return words
}

func TestTheManualHasEveryCaddyfileOption(t *testing.T) {
	for file, pages := range map[string][]string{
		"caddyfile.go":           {"configuration"},
		"store_etcd.go":          {"stores"},
		"store_postgres.go":      {"stores"},
		"api/caddyfile.go":       {"configuration"},
		"gate/caddyfile.go":      {"gate", "identity", "locks", "presence", "queue", "waiting-page", "configuration", "commands"},
		"dashboard/caddyfile.go": {"configuration"},
	} {
		expectDocumented(t, keywords(t, file), pages...)
	}
}

func commandsAndFlags(parent *cobra.Command) (names []string) {
	for _, command := range parent.Commands() {
		names = append(append(names, command.Name()), commandsAndFlags(command)...)
		for _, flag := range longFlag.FindAllStringSubmatch(command.Flags().FlagUsages(), -1) {
			names = append(names, flag[1])
		}
	}
	return names
}

func TestTheManualHasEveryCommandAndFlag(t *testing.T) {
	root := new(cobra.Command)
	caddycmd.Commands()["arcs"].CobraFunc(root)
	expectDocumented(t, commandsAndFlags(root), "commands", "client")
}
