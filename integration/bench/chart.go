package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

const (
	chartWidth, plotLeft, plotRight = 920, 470, 850
	chartTop, lineHeight            = 64, 22
	metColour, missedColour         = "#2b7bba", "#d9822b"
)

// chart draws the rows that have a peer and a target, as bars that start at a ratio of 1 on a logarithmic scale.
func chart(results []result) string {
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Target == 0 || r.Target == 1 })
	low, high := 0.0, 1.0 // powers of two
	for _, r := range results {
		low = min(low, math.Floor(math.Log2(min(r.ratio(), r.Target))))
		high = max(high, math.Ceil(math.Log2(max(r.ratio(), r.Target))))
	}
	x := func(ratio float64) float64 { return plotLeft + (math.Log2(ratio)-low)/(high-low)*(plotRight-plotLeft) }
	bottom := chartTop + len(results)*lineHeight

	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="12" fill="#24292f">`, chartWidth, bottom+12)
	line(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	line(`<text x="12" y="24" font-size="15" font-weight="600">How many times as fast Whorl is as its peer</text>`)
	line(`<text x="12" y="42" fill="#57606a">The black mark is the target: <tspan fill="%s">met</tspan> or <tspan fill="%s">missed</tspan>. Left of 1, the peer is faster.</text>`, metColour, missedColour)
	for power := low; power <= high; power++ {
		at, colour := x(math.Exp2(power)), "#e1e4e8"
		if power == 0 {
			colour = "#57606a"
		}
		line(`<path d="M%.1f %dV%d" stroke="%s"/>`, at, chartTop, bottom, colour)
		line(`<text x="%.1f" y="%d" text-anchor="middle" fill="#57606a">%g</text>`, at, chartTop-6, math.Exp2(power))
	}
	for i, r := range results {
		y, colour := chartTop+i*lineHeight, metColour
		if r.missed() {
			colour = missedColour
		}
		line(`<text x="%d" y="%d" text-anchor="end">%s <tspan fill="#57606a">vs %s</tspan></text>`, plotLeft-10, y+15, html.EscapeString(r.Work), html.EscapeString(r.Against))
		line(`<rect x="%.1f" y="%d" width="%.1f" height="12" fill="%s"/>`, x(min(r.ratio(), 1)), y+5, math.Abs(x(r.ratio())-x(1)), colour)
		line(`<path d="M%.1f %dv18" stroke="#000" stroke-width="2"/>`, x(r.Target), y+2)
		line(`<text x="%d" y="%d" text-anchor="end" font-weight="600">%s×</text>`, chartWidth-14, y+15, r.ratioText())
	}
	line(`</svg>`)
	return b.String()
}

// scalingChart draws the speed of the 1 MB model's loop against the number of workers, beside the ideal.
func scalingChart(results []result) string {
	const left, bottom, perWorker, perRatio = 50.0, 290.0, 30.0, 28.0
	x := func(workers int) float64 { return left + perWorker*float64(workers) }
	y := func(ratio float64) float64 { return bottom - perRatio*ratio }

	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 580 335" width="580" font-family="system-ui, sans-serif" font-size="12" fill="#24292f">`)
	line(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	line(`<text x="12" y="24" font-size="15" font-weight="600">Speed against workers, with a 1 MB model on a distant store</text>`)
	line(`<text x="12" y="42" fill="#57606a">Relative to 2 workers. Real processes on Azurite behind a proxy, with tasks that sleep.</text>`)
	for ratio := 0.0; ratio <= 8; ratio += 2 {
		line(`<path d="M%g %gH%g" stroke="#e1e4e8"/>`, left, y(ratio), x(16))
		line(`<text x="%g" y="%g" text-anchor="end" fill="#57606a">%g×</text>`, left-6, y(ratio)+4, ratio)
	}
	line(`<path d="M%g %gL%g %g" stroke="#57606a" stroke-dasharray="4"/>`, x(2), y(1), x(16), y(8))
	line(`<text x="%g" y="%g" fill="#57606a">ideal</text>`, x(16)+6, y(8)+4)
	line(`<text x="%g" y="%g" text-anchor="middle" fill="#57606a">workers</text>`, x(8), bottom+36)
	lastWorkers, lastRatio := 2, 1.0
	point := func(workers int, ratio float64) {
		line(`<path d="M%g %.1fL%g %.1f" stroke="%s" stroke-width="2"/>`, x(lastWorkers), y(lastRatio), x(workers), y(ratio), metColour)
		line(`<circle cx="%g" cy="%.1f" r="4" fill="%s"/>`, x(workers), y(ratio), metColour)
		line(`<text x="%g" y="%.1f" font-weight="600">%.1f×</text>`, x(workers)+6, y(ratio)+16, ratio)
		line(`<text x="%g" y="%g" text-anchor="middle" fill="#57606a">%d</text>`, x(workers), bottom+18, workers)
		lastWorkers, lastRatio = workers, ratio
	}
	point(2, 1)
	workersOf := map[string]int{distantRows + "model-on-4": 4, distantRows + "model-speed": 8, distantRows + "model-on-16": 16}
	for _, r := range results {
		if workers := workersOf[r.ID]; workers > 0 {
			point(workers, r.ratio())
		}
	}
	line(`</svg>`)
	return b.String()
}
