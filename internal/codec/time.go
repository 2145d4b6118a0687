package codec

import (
	"fmt"
	"reflect"
	"sync"
	"time"
	"unsafe"
)

var timeType = reflect.TypeFor[time.Time]()

// The kinds of zone. A time's own MarshalBinary keeps only its offset, after
// which adding a day across a change to summer time gives the wrong hour.
const (
	zoneUTC = iota
	zoneLocal
	zoneFixed
	zoneNamed
)

// timeCoder writes the seconds, the nanoseconds and the kind of zone, and unless that is UTC, its offset and name.
var timeCoder = coder{least: 3, refers: true, put: putTime, get: getTime}

func putTime(buf []byte, p unsafe.Pointer, _ int) []byte {
	t := (*time.Time)(p)
	buf = appendVarint(appendVarint(buf, t.Unix()), int64(t.Nanosecond()))
	if t.Location() == time.UTC {
		return appendVarint(buf, zoneUTC)
	}
	kind := int64(zoneFixed)
	name, offset := t.Zone()
	if t.Location() == time.Local {
		kind = zoneLocal
	} else if start, end := t.ZoneBounds(); !start.IsZero() || !end.IsZero() {
		kind, name = zoneNamed, t.Location().String()
	}
	return putSized(appendVarint(appendVarint(buf, kind), int64(offset)), name)
}

func getTime(data []byte, p unsafe.Pointer, _ int) ([]byte, error) {
	corrupt := false
	next := func() int64 {
		x, n := varint(data)
		data, corrupt = data[max(n, 0):], corrupt || n <= 0
		return x
	}
	t, kind := time.Unix(next(), next()), next()
	if kind == zoneUTC && !corrupt {
		*(*time.Time)(p) = t.UTC()
		return data, nil
	}
	offset := int(next())
	name, data, err := getSized(data)
	if err != nil || corrupt {
		return nil, errCorrupt
	}
	zone := time.Local
	if kind == zoneNamed {
		if zone, err = namedZone(string(name)); err != nil {
			return nil, err
		}
	} else if _, local := t.Zone(); kind != zoneLocal || local != offset { // another machine's local zone is not known here
		zone = time.FixedZone(string(name), offset)
	}
	*(*time.Time)(p) = t.In(zone)
	return data, nil
}

var zones sync.Map // name to *time.Location

func namedZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf(`%w: install the time zone database on this machine, or import _ "time/tzdata" in the job's program`, err)
	}
	zones.Store(name, zone)
	return zone, nil
}
