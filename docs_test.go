package h5_test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A fragment in the docs may use these packages, the module's public ones, the names below, whatever the
// blocks above it on its page declare, and Go declarations in the page's <!-- given: ... --> comments.
var fragmentImports = []string{
	"bytes", "context", "errors", "fmt", "io", "io/fs", "log", "math", "net/http", "os", "slices", "strings", "time",
}

const fragmentNames = `
var (
	ctx    context.Context
	c      *comm.Comm
	f      *h5.File
	g      *h5.Group
	d      *h5.Dataset
	client *http.Client
	err    error

	path, url  string
	rank, step int
)
`

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	givenNames  = regexp.MustCompile(`(?ms)^<!-- given:(.*?)-->`)
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s:]+)\)`) // without a scheme
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	unusedName  = regexp.MustCompile(`declared and not used|imported and not used`)
)

func docPages() []string {
	return append(must(filepath.Glob("*.md")), must(filepath.Glob("docs/*.md"))...)
}

func pageText(page string) string {
	return strings.ReplaceAll(string(must(os.ReadFile(page))), "\r\n", "\n")
}

// pageCode returns the whole programs on a page, and one file that holds the rest of its Go code, in which
// each block of statements is a scope inside the one before it. Positions are those in the page.
func pageCode(page string, imports []string) (programs []string, fragments string) {
	text := pageText(page)
	var declarations, statements, closing string
	for _, given := range givenNames.FindAllStringSubmatch(text, -1) {
		declarations += given[1] + "\n"
	}
	for _, at := range fencedBlock.FindAllStringSubmatchIndex(text, -1) {
		if text[at[2]:at[3]] != "go" {
			continue
		}
		code := fmt.Sprintf("//line %s:%d\n%s", page, 1+strings.Count(text[:at[4]], "\n"), text[at[4]:at[5]])
		switch {
		case parses(code):
			programs = append(programs, code)
		case parses("package p\n" + code):
			declarations += code
		default:
			statements, closing = statements+"{\n"+code, closing+"}\n"
		}
	}
	head := "package p\nimport (\n\"" + strings.Join(imports, "\"\n\"") + "\"\n)\n"
	return programs, head + fragmentNames + declarations + "func _() error {\n" + statements + closing + "return nil\n}\n"
}

func parses(source string) bool {
	_, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	return err == nil
}

func TestCodeInTheDocsCompiles(t *testing.T) {
	public := strings.Fields(goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./..."))
	public = slices.DeleteFunc(public, func(pkg string) bool { return strings.Contains(pkg, "/internal/") })
	imports := slices.Concat(fragmentImports, public)
	exports := map[string]string{}
	for line := range strings.Lines(goList(t, append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, imports...)...)) {
		pkg, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[pkg] = file
	}
	positions := token.NewFileSet()
	compiled := importer.ForCompiler(positions, "gc", func(pkg string) (io.ReadCloser, error) { return os.Open(exports[pkg]) })
	check := func(source string, whole bool) {
		file, err := parser.ParseFile(positions, "", source, 0)
		if err != nil {
			t.Error(err)
			return
		}
		config := types.Config{Importer: compiled, Error: func(err error) {
			if whole || !unusedName.MatchString(err.Error()) {
				t.Error(err)
			}
		}}
		_, _ = config.Check("p", positions, []*ast.File{file}, nil) // Error has had them all
	}
	for _, page := range docPages() {
		programs, fragments := pageCode(page, imports)
		for _, program := range programs {
			check(program, true)
		}
		check(fragments, false)
	}
}

func prose(page string) string { return fencedBlock.ReplaceAllString(pageText(page), "") }

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(page), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksInTheDocsResolve(t *testing.T) {
	for _, page := range docPages() {
		for _, link := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(page), ""), -1) {
			name, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if name != "" {
				target = filepath.Join(filepath.Dir(page), name)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(target), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}
