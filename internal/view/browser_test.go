package view

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

var screenshots = flag.String("screenshots", "", "keep the browser's screenshots in this `folder`")

// patience is how long a page may take to show something, on a busy machine that draws in software.
const patience = 60 * time.Second

// tab is the browser's page, as one test uses it.
type tab struct {
	*testing.T
	ctx context.Context
}

func TestInABrowser(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	// The defaults turn background networking off, and the sandbox too if this is root.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.StartTimeout(patience), chromedp.DisableGPU,
		chromedp.Flag("enable-unsafe-swiftshader", true), // WebGL without a GPU
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	defer stop()
	ctx, cancel := chromedp.NewContext(allocator)
	defer cancel()
	check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1100, 680)))

	t.Run("a heat map follows its slider", func(t *testing.T) { heatMapFollowsItsSlider(tab{t, ctx}) })
	t.Run("a compound is an exact table", func(t *testing.T) { compoundIsAnExactTable(tab{t, ctx}) })
	t.Run("HTML stays text", func(t *testing.T) { htmlStaysText(tab{t, ctx}) })
	t.Run("each class shows its value or a refusal", func(t *testing.T) { eachClassShows(tab{t, ctx}) })
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	check(b, chromedp.Do(ctx, steps...))
}

// await returns the first truthy result of a JavaScript function of the given arguments.
func await[T any](b tab, function string, args ...any) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.PollFunction[T](function,
		chromedp.WithPollingArgs(args...), chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(patience)))
	if err != nil {
		b.shoot("failure")
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		b.Fatalf("waiting for %s %q: %v; the page says:\n%s", function, args, err, text)
	}
	return result
}

// click presses the element of that role that has that text or path. It uses no coordinates, because
// toolbars move their buttons as they measure them.
func (b tab) click(role, name string) {
	b.Helper()
	await[bool](b, `(role, name) => {
		const found = [...document.querySelectorAll('[role=' + role + ']')].find((e) => (e.dataset.path ?? e.innerText) === name);
		found?.click();
		return found !== undefined;
	}`, role, name)
}

// sees waits for the page to show each text, with any white space as one space.
func (b tab) sees(texts ...string) {
	b.Helper()
	for _, text := range texts {
		await[bool](b, `(text) => document.body.innerText.replace(/\s+/g, ' ').includes(text)`, text)
	}
}

func (b tab) shoot(name string) []byte {
	b.Helper()
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	check(b, err)
	if *screenshots != "" {
		check(b, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
	return picture
}

func heatMapFollowsItsSlider(b tab) {
	const side, field = 48, "/steps/000050/temperature"
	path := filepath.Join(b.TempDir(), "heat.h5")
	if out, err := exec.CommandContext(b.Context(), "go", "run", "../../examples/heat", "-size", strconv.Itoa(side), "-steps", "50", "-o", path).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	s := serve(b, path, Config{})
	stored := must(h5.Read[float64](must(s.viewer.file.OpenDataset(field))))

	b.do(chromedp.Navigate(s.link()))
	for _, step := range []string{"/steps", "/steps/000050", field} {
		b.click("treeitem", step)
	}
	// showsHotSpot waits until the hot spot is drawn, and its tooltip gives the value stored in plane z.
	showsHotSpot := func(z int) {
		var tip []string
		for deadline := time.Now().Add(patience); ; {
			at := await[[2]float64](b, `() => {
				const box = document.querySelector('canvas')?.getBoundingClientRect();
				return box?.height > 200 && [box.x + 0.4 * box.width, box.y + 0.6 * box.height];
			}`)
			b.do(chromedp.MouseEvent("mouseMoved", at[0]+1, at[1]), chromedp.MouseEvent("mouseMoved", at[0], at[1]))
			tip = await[[]string](b, `() => document.body.innerText.match(/x=(\d+), y=(\d+)\s+(\S+)/) ?? []`)
			if len(tip) > 0 {
				x, y := must(strconv.Atoi(tip[1])), must(strconv.Atoi(tip[2]))
				shown, want := must(strconv.ParseFloat(strings.ReplaceAll(tip[3], "−", "-"), 64)), stored[(z*side+y)*side+x]
				if math.Abs(shown-want) < 1e-4*want && isYellow(b.shoot(fmt.Sprint("heat", z)), at) {
					return
				}
			}
			if time.Now().After(deadline) {
				b.shoot("failure")
				b.Fatalf("plane %d does not show its hot spot and value; the tooltip is %q", z, tip)
			}
		}
	}
	showsHotSpot(0)
	b.do(chromedp.Focus(chromedp.CSS("[role=slider][aria-valuemax='47']")), chromedp.KeyEvent(strings.Repeat(kb.ArrowUp, 19)))
	showsHotSpot(19)
}

// isYellow reports whether the plot has the colour of the highest values beside the pointer's cross hairs.
func isYellow(picture []byte, at [2]float64) bool {
	red, green, blue, _ := must(png.Decode(bytes.NewReader(picture))).At(int(at[0])-5, int(at[1])-5).RGBA()
	return red > 0xc000 && green > 0xc000 && blue < 0x6000
}

func compoundIsAnExactTable(b tab) {
	type particle struct {
		ID     int64   `h5:"id"`
		Energy float64 `h5:"energy"`
		Kind   string  `h5:"kind"`
		Alive  bool    `h5:"alive"`
	}
	rows := []particle{{1<<53 + 1, math.NaN(), "muon", true}, {2, 1.5, "pion", false}, {3, math.Inf(1), "kaon", true}}
	b.do(chromedp.Navigate(serve(b, create(b, "table.h5", map[string]any{"particles": rows}), Config{}).link()))
	b.click("treeitem", "/particles")
	b.click("radio", "Exact")
	b.sees("id energy kind alive", "9007199254740993 NaN muon true", "2 1.5 pion false", "3 Infinity kaon true")
	b.shoot("table")
}

func htmlStaysText(b tab) {
	const markup = `<img src=x onerror="window.ran=1">`
	s := serve(b, create(b, "a.h5", map[string]any{markup: "<script>window.ran=1</script>"}, func(f *h5.File) {
		check(b, must(f.OpenDataset(markup)).SetAttr("<i>name</i>", "<b>value</b>"))
	}), Config{})
	s.viewer.name = `"><u>a.h5`
	b.do(chromedp.Navigate(s.link()))
	b.click("treeitem", "/"+markup)
	b.sees(s.viewer.name, markup, "<script>window.ran=1</script>")
	b.click("tab", "Inspect")
	b.sees(`<i>name</i> "<b>value</b>"`)
	b.shoot("html")
	if harm := await[string](b, `() => JSON.stringify([window.ran, document.querySelector('img, i, b, u, body script')?.outerHTML])`); harm != "[null,null]" {
		b.Errorf("markup took effect: %s", harm)
	}
}

func eachClassShows(b tab) {
	shown := map[string]string{}
	s := serve(b, create(b, "classes.h5", nil, func(f *h5.File) {
		add := func(data any, t dtype.Type, text string) {
			shown[must(f.WriteDataset(t.Class().String(), h5.Value{Data: data, Type: t, Shape: []int{}})).Path()] = text
		}
		add(uint64(math.MaxUint64), dtype.Uint64, "18446744073709551615")
		add(1.25, dtype.Float16, "1.25")
		add(1234, dtype.Time{Bytes: 4, Precision: 32}, "1234")
		add(201, dtype.Bitfield{Bytes: 1, Precision: 8}, "201")
		add([2]byte{7, 8}, dtype.Opaque{Bytes: 2}, "[ 7,8 ]")
		add(3+4i, dtype.Complex{Part: dtype.Float64.(dtype.Float)}, "3 + 4 i")
		add(must(f.CreateGroup("a/target")).Ref(), dtype.ObjectReference, `"/a/target"`)
		add(2, dtype.EnumOf(dtype.Int16, map[string]int{"SOLID": 1, "LIQUID": 2}), "LIQUID")
		add([][]int8{{5, 6}}, dtype.SequenceOf(dtype.Int8), "[ 5, 6 ]")
		add([][2][2]int8{{{1, 2}, {3, 4}}}, dtype.ArrayOf(dtype.Int8, 2, 2), "[ 1, 2, 3, 4 ]")
		shown[must(f.CreateDataset("vast", dtype.Float32, []int{1 << 20, 1 << 20}, h5.Chunks(8, 8))).Path()] = "too large for a browser"

		line := must(f.WriteDataset("line", []float32{1, 4, float32(math.NaN()), 2}))
		check(b, line.SetAttr("_FillValue", float32(math.NaN()))) // as xarray writes it
	}), Config{})
	b.do(chromedp.Navigate(s.link()))
	for path, text := range shown {
		b.click("treeitem", path)
		b.sees(text)
	}
	b.click("treeitem", "/line")
	await[bool](b, `() => document.querySelector('canvas') !== null`)
	b.shoot("line")
	b.click("tab", "Inspect")
	b.sees(`_FillValue "NaN"`)
}
