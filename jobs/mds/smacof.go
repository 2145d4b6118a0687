package mds

import "math"

// points holds N points a dimension at a time: coordinate k of point i is X[k*N+i].
type points struct {
	N int
	X []float64
}

func (p points) dims() int { return len(p.X) / p.N }

func (p points) axis(k int) []float64 { return p.X[k*p.N:][:p.N] }

// at copies point i to buf.
func (p points) at(i int, buf []float64) []float64 {
	for k := range buf {
		buf[k] = p.X[k*p.N+i]
	}
	return buf
}

// fromRows makes n points from coordinates that come a point at a time.
func fromRows(n int, rows []float64) points {
	p := points{N: n, X: make([]float64, len(rows))}
	dims := p.dims()
	for i, x := range rows {
		p.X[i%dims*n+i/dims] = x
	}
	return p
}

// band is a run of the distance matrix's rows, each the last n of stride values.
type band struct {
	first, n, stride int
	values           []float64
}

// rows yields each row with its number.
func (b band) rows(yield func(int, []float64) bool) {
	for i, end := b.first, b.stride; end <= len(b.values) && yield(i, b.values[end-b.n:end]); i, end = i+1, end+b.stride {
	}
}

// A walk adds up terms over the distances from point to others, whose
// dimensions lie stride apart. Term j goes to lane j%lanes of a sum, and no
// product is fused with an addition, so that every kernel gives the same bits.
type walk func(wanted, others []float64, stride int, point, sums []float64)

const lanes = 4

type kernels struct{ pull, misfit walk }

// pull adds to a sum for each dimension the directions away from the others, scaled to the wanted distances.
func pull(wanted, others []float64, stride int, point, sums []float64) {
	for j, w := range wanted {
		if d := distance(others[j:], stride, point); d != 0 {
			ratio := w / d
			for k, x := range point {
				sums[k*lanes+j%lanes] += float64((x - others[k*stride+j]) * ratio)
			}
		}
	}
}

// misfit adds up the squared errors of the distances.
func misfit(wanted, others []float64, stride int, point, sums []float64) {
	for j, w := range wanted {
		e := distance(others[j:], stride, point) - w
		sums[j%lanes] += float64(e * e)
	}
}

func distance(other []float64, stride int, point []float64) float64 {
	var square float64
	for k, x := range point {
		d := x - other[k*stride]
		square += float64(d * d)
	}
	return math.Sqrt(square)
}

func total(sum []float64) float64 { return (sum[0] + sum[1]) + (sum[2] + sum[3]) }

// guttman returns the next coordinates of the band's points, a point at a time.
func (k kernels) guttman(b band, p points) []float64 {
	point, sums := make([]float64, p.dims()), make([]float64, p.dims()*lanes)
	next := make([]float64, 0, len(b.values)/p.N*p.dims())
	for i, wanted := range b.rows {
		clear(sums)
		k.pull(wanted, p.X, p.N, p.at(i, point), sums)
		for d := range point {
			next = append(next, total(sums[d*lanes:])/float64(p.N))
		}
	}
	return next
}

// stress returns the band's part of the stress. Each point answers for the half
// of the others that follow it round a circle, so that all rows cost the same.
func (k kernels) stress(b band, p points) float64 {
	point, sums := make([]float64, p.dims()), make([]float64, lanes)
	var stress float64
	for i, wanted := range b.rows {
		clear(sums)
		end := i + 1 + (p.N-1)/2
		if p.N%2 == 0 && i < p.N/2 {
			end++ // the point opposite
		}
		p.at(i, point)
		k.misfit(wanted[i+1:min(end, p.N)], p.X[i+1:], p.N, point, sums)
		k.misfit(wanted[:max(end-p.N, 0)], p.X, p.N, point, sums)
		stress += total(sums)
	}
	return stress
}
