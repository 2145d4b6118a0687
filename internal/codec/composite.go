package codec

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"unsafe"
)

func (known compiler) arrayOf(c *coder, t reflect.Type, path string) error {
	elem, err := known.compile(t.Elem(), path+"[]")
	if err != nil {
		return err
	}
	if elem.flat {
		*c = verbatim(int(t.Size()))
		return nil
	}
	n, size := t.Len(), int(t.Elem().Size())
	*c = coder{
		least: n * elem.least, refers: elem.refers,
		put: func(buf []byte, p unsafe.Pointer, depth int) []byte { return elem.putEach(buf, p, n, size, depth) },
		get: func(data []byte, p unsafe.Pointer, depth int) ([]byte, error) {
			return elem.getEach(data, p, n, size, depth)
		},
	}
	return nil
}

func (c *coder) putEach(buf []byte, p unsafe.Pointer, n, size, depth int) []byte {
	const growthStep = 16
	start := len(buf)
	for i := range n {
		buf = c.put(buf, unsafe.Add(p, i*size), depth)
		if i%growthStep != growthStep-1 {
			continue
		}
		// The elements so far foretell the rest, which spares a long list most of its copies. They may mislead, hence the limits.
		if mean := (len(buf) - start) / (i + 1); cap(buf)-len(buf) < 2*growthStep*mean {
			buf = slices.Grow(buf, min(mean*(n-i-1)*9/8, 8*len(buf), 64<<20))
		}
	}
	return buf
}

// getEach decodes n elements. Each sees the data less the shortest encoding of
// those after it. Otherwise, in corrupt data, every nested slice could claim all
// the remaining bytes, and decoding would allocate far more than the data holds.
func (c *coder) getEach(data []byte, p unsafe.Pointer, n, size, depth int) ([]byte, error) {
	for i := range n {
		own := len(data) - (n-1-i)*c.least
		if own < 0 {
			return nil, errCorrupt
		}
		rest, err := c.get(data[:own], unsafe.Add(p, i*size), depth)
		if err != nil {
			return nil, err
		}
		data = data[own-len(rest):]
	}
	return data, nil
}

// putCount writes 0 for nil, else one more than the count.
func putCount(buf []byte, n int, isNil bool, depth int) []byte {
	if depth > maxDepth {
		panic(errDeep)
	}
	if isNil {
		return append(buf, nilMark)
	}
	return appendUvarint(buf, uint64(n)+1)
}

// getCount returns -1 for nil. It refuses more elements than the data can hold.
func getCount(data []byte, least, depth int) (int, []byte, error) {
	x, n := uvarint(data)
	if n <= 0 || x > math.MaxInt || depth > maxDepth {
		return 0, nil, errCorrupt
	}
	count := int(x) - 1
	if least == 0 && count > math.MaxInt32 || least > 0 && count > len(data[n:])/least {
		return 0, nil, errCorrupt
	}
	return count, data[n:], nil
}

// sliceHeader is the memory of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func (known compiler) sliceOf(c *coder, t reflect.Type, path string) error {
	elem, err := known.compile(t.Elem(), path+"[]")
	size := int(t.Elem().Size())
	c.put = func(buf []byte, p unsafe.Pointer, depth int) []byte {
		s := (*sliceHeader)(p)
		buf = putCount(buf, s.len, s.data == nil, depth)
		if elem.flat {
			if cap(buf)-len(buf) < s.len*size { // append grows by only a quarter, and would copy a list of blocks many times
				buf = slices.Grow(buf, max(s.len*size, len(buf)))
			}
			return append(buf, bytesAt(s.data, s.len*size)...)
		}
		return elem.putEach(buf, s.data, s.len, size, depth+1)
	}
	c.get = func(data []byte, p unsafe.Pointer, depth int) ([]byte, error) {
		least := elem.least
		if elem.flat {
			least = size
		}
		n, data, err := getCount(data, least, depth)
		s := (*sliceHeader)(p)
		*s = sliceHeader{}
		switch {
		case err != nil || n < 0:
			return data, err
		case n == 0 || size == 0 && least == 0:
			*s = sliceHeader{unsafe.Pointer(new(struct{})), n, n}
			return data, nil
		case elem.flat: // a clone is not zeroed first, and is aligned for any number
			*s = sliceHeader{unsafe.Pointer(&bytes.Clone(data[:n*size])[0]), n, n}
			return data[n*size:], nil
		}
		reflect.NewAt(t, p).Elem().Grow(n)
		s.len = n
		return elem.getEach(data, s.data, n, size, depth+1)
	}
	return err
}

func (known compiler) pointerTo(c *coder, t reflect.Type, path string) error {
	elem, err := known.compile(t.Elem(), path)
	c.put = func(buf []byte, p unsafe.Pointer, depth int) []byte {
		to := *(*unsafe.Pointer)(p)
		buf = putCount(buf, 1, to == nil, depth)
		if to == nil {
			return buf
		}
		return elem.put(buf, to, depth+1)
	}
	c.get = func(data []byte, p unsafe.Pointer, depth int) ([]byte, error) {
		n, data, err := getCount(data, elem.least, depth)
		*(*unsafe.Pointer)(p) = nil
		if err != nil || n < 0 {
			return data, err
		}
		to := reflect.New(t.Elem()).UnsafePointer()
		*(*unsafe.Pointer)(p) = to
		return elem.get(data, to, depth+1)
	}
	return err
}

func (known compiler) mapOf(c *coder, t reflect.Type, path string) error {
	key, err := known.compile(t.Key(), "a key of "+path)
	if err != nil {
		return err
	}
	elem, err := known.compile(t.Elem(), path+"[]")
	c.put = func(buf []byte, p unsafe.Pointer, depth int) []byte {
		m := reflect.NewAt(t, p).Elem()
		buf = putCount(buf, m.Len(), m.IsNil(), depth)
		if m.Len() == 0 {
			return buf
		}
		k, v := reflect.New(t.Key()), reflect.New(t.Elem())
		var all []byte
		entries := make([][2]int, 0, m.Len())
		for it := m.MapRange(); it.Next(); {
			k.Elem().SetIterKey(it)
			v.Elem().SetIterValue(it)
			start := len(all)
			all = elem.put(key.put(all, k.UnsafePointer(), depth+1), v.UnsafePointer(), depth+1)
			entries = append(entries, [2]int{start, len(all)})
		}
		slices.SortFunc(entries, func(a, b [2]int) int { return bytes.Compare(all[a[0]:a[1]], all[b[0]:b[1]]) })
		for _, e := range entries {
			buf = append(buf, all[e[0]:e[1]]...)
		}
		return buf
	}
	c.get = func(data []byte, p unsafe.Pointer, depth int) ([]byte, error) {
		least := key.least + elem.least
		n, data, err := getCount(data, least, depth)
		m := reflect.NewAt(t, p).Elem()
		m.SetZero()
		if err != nil || n < 0 {
			return data, err
		}
		if least == 0 && n > 1 {
			return nil, errCorrupt
		}
		m.Set(reflect.MakeMapWithSize(t, n))
		k, v := reflect.New(t.Key()), reflect.New(t.Elem())
		entry := coder{least: least, get: func(data []byte, _ unsafe.Pointer, depth int) (_ []byte, err error) {
			data, err = key.get(data, k.UnsafePointer(), depth)
			if err == nil {
				data, err = elem.get(data, v.UnsafePointer(), depth)
			}
			m.SetMapIndex(k.Elem(), v.Elem())
			return data, err
		}}
		return entry.getEach(data, nil, n, 0, depth+1)
	}
	return err
}
