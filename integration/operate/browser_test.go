//go:build unix

package operate

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the page after each of the dashboard's tests")

// tab is a window of headless Chromium, with its own storage.
type tab struct {
	ctx   context.Context
	name  string
	phone bool
	theme string

	// unchanged is set by an answer of 304.
	unchanged atomic.Bool

	mu sync.Mutex
	// faults lists scripts' exceptions, and requests that left loopback.
	faults []string
}

// browser does everything in four tabs: at a desktop's and a phone's width, in the light and the dark theme.
type browser struct {
	t    *testing.T
	tabs []*tab
}

func newBrowser(t *testing.T) *browser {
	names := []string{"google-chrome", "chromium", "chromium-browser"}
	i := slices.IndexFunc(names, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	if i < 0 {
		t.Skipf("no browser: none of %s is on the PATH", names)
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(names[i]), chromedp.DisableGPU,
		chromedp.IgnoreCertErrors, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("force-prefers-reduced-motion", true), // animations would keep a processor busy
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(quit)
	ctx, closeFirst := chromedp.NewContext(ctx)
	t.Cleanup(closeFirst)
	testenv.Require(t, chromedp.Do(ctx))

	b := &browser{t: t}
	for _, name := range []string{"desktop-light", "desktop-dark", "phone-light", "phone-dark"} {
		device, theme, _ := strings.Cut(name, "-")
		tab := &tab{name: name, phone: device == "phone", theme: theme}
		var closeTab context.CancelFunc
		tab.ctx, closeTab = chromedp.NewContext(ctx, chromedp.WithNewBrowserContext(), chromedp.WithListener(tab.listen))
		t.Cleanup(closeTab)
		screen := chromedp.EmulateViewport(1280, 800)
		if tab.phone {
			screen = chromedp.EmulateViewport(390, 800, chromedp.EmulateMobile, chromedp.EmulateTouch)
		}
		testenv.Require(t, chromedp.Do(tab.ctx, screen))
		_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
		})
		testenv.Require(t, err)
		b.tabs = append(b.tabs, tab)
	}
	return b
}

func (tab *tab) listen(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		tab.faults = append(tab.faults, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *network.EventRequestWillBeSent:
		if url := e.Request.URL; !strings.Contains(url, "://127.0.0.1:") && !strings.HasPrefix(url, "data:") {
			tab.faults = append(tab.faults, "a request for "+url)
		}
	case *network.EventResponseReceived:
		if e.Response.Status == http.StatusNotModified {
			tab.unchanged.Store(true)
		}
	}
}

// run runs a subtest, and then checks the page that it ends on. Later subtests build on it, so a failure ends them all.
func (b *browser) run(name string, test func(t *testing.T)) {
	parent := b.t
	passed := parent.Run(name, func(t *testing.T) {
		b.t = t
		test(t)
		b.looksRight()
	})
	if b.t = parent; !passed {
		parent.FailNow()
	}
}

// looksRight checks the theme, and that no id, figure or warning is cut or off the screen.
func (b *browser) looksRight() {
	b.t.Helper()
	const clipped = `[...document.querySelectorAll("html, h1, td, .id, .tile, .notice, .box, .scroll, #trouble")]
		.filter(e => e.clientWidth > 0 && e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > screen.width + 1 && screen.width < 400)
		.map(e => e.textContent.slice(0, 80))`
	for _, tab := range b.tabs {
		if *screenshots != "" {
			picture, err := chromedp.Run(tab.ctx, chromedp.FullScreenshot(100))
			testenv.Require(b.t, err)
			testenv.Require(b.t, os.WriteFile(filepath.Join(*screenshots, path.Base(b.t.Name())+"-"+tab.name+".png"), picture, 0o600))
		}
		if cut := evaluate[[]string](b.t, tab, clipped); len(cut) > 0 {
			b.t.Errorf("%s: these do not fit: %q", tab.name, cut)
		}
		red := evaluate[int](b.t, tab, `+getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]`)
		if dark := red < 128; dark != (tab.theme == "dark") {
			b.t.Errorf("%s: the page has the other theme", tab.name)
		}
		tab.mu.Lock()
		for _, fault := range tab.faults {
			b.t.Errorf("%s: %s", tab.name, fault)
		}
		tab.mu.Unlock()
	}
}

func evaluate[T any](t *testing.T, tab *tab, script string) T {
	t.Helper()
	value, err := chromedp.Run(tab.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		t.Fatalf("%s: %s: %v", tab.name, script, err)
	}
	return value
}

func (b *browser) do(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	for _, tab := range b.tabs {
		testenv.Require(b.t, chromedp.Do(tab.ctx, step))
	}
}

// script runs some statements in each tab.
func (b *browser) script(format string, args ...any) {
	b.t.Helper()
	for _, tab := range b.tabs {
		evaluate[bool](b.t, tab, fmt.Sprintf(format, args...)+"; true")
	}
}

// open goes to a view of the page that is open.
func (b *browser) open(view string) {
	b.t.Helper()
	b.script("location.hash = %q", view)
}

// until waits for an expression to hold in each tab.
func (b *browser) until(format string, args ...any) {
	b.t.Helper()
	condition, began := fmt.Sprintf(format, args...), time.Now()
	for _, tab := range b.tabs {
		rig.Until(b.t, "the page", func() bool {
			if time.Since(began) > time.Minute {
				b.t.Fatalf("%s: gave up on %s; the page says:\n%s", tab.name, condition, evaluate[string](b.t, tab, "document.body.innerText"))
			}
			return evaluate[bool](b.t, tab, "!!("+condition+")")
		})
	}
}

// sees waits until n elements that a selector finds hold a text.
func (b *browser) sees(n int, selector, text string) {
	b.t.Helper()
	b.until("[...document.querySelectorAll(%q)].filter(e => e.textContent.includes(%q)).length === %d", selector, text, n)
}

// press clicks an element, or on a phone taps it.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.until("document.querySelector(%q)", selector)
	for _, tab := range b.tabs {
		at := evaluate[[2]float64](b.t, tab, fmt.Sprintf(`{
			const element = document.querySelector(%q);
			element.scrollIntoView({block: "center"});
			const box = element.getClientRects()[0];
			[box.x + box.width / 2, box.y + box.height / 2]
		}`, selector))
		press := chromedp.MouseClickXY(at[0], at[1])
		if tab.phone {
			press = chromedp.TapXY(at[0], at[1])
		}
		testenv.Require(b.t, chromedp.Do(tab.ctx, press))
	}
}

// enter types into a field.
func (b *browser) enter(selector, keys string) {
	b.t.Helper()
	b.until("document.querySelector(%q)", selector)
	b.script("document.querySelector(%q).focus()", selector)
	b.do(chromedp.KeyEvent(keys))
}
