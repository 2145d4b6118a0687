package output

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"
	"testing"
)

// table makes a result whose parts are CSV under one header, and a model beside them.
func (s site) table(job string, parts int) result {
	r := s.result(job, parts)
	header := int64(len(fmt.Sprintln(job, 0)))
	whole := r.want["part-00000"][:header]
	for i := range r.files {
		whole += r.want[r.files[i].Name][header:]
		r.files[i].Name += ".csv"
		r.files[i].Frame = &Frame{Rows: 2999, Head: header}
	}
	r.files = append(r.files, File{Name: "_model.json", Data: []byte(job)})
	r.want = map[string]string{"x.csv": whole, "x.model.json": job}
	return r
}

func (s site) publishFile(r result, overwrite bool, stillOurs func(context.Context) error) error {
	return Publish(s.Context(), s.store, s.at("x.csv"), r.job, r.files, overwrite, stillOurs)
}

func (s site) at(name string) string { return strings.TrimSuffix(s.dest, "/") + "/" + name }

func (s site) holdsOnly(r result) {
	s.Helper()
	if found := s.read(); !maps.Equal(found, r.want) {
		s.Errorf("want the result of %s, found %.12q", r.job, found)
	}
}

func TestOneFile(t *testing.T) {
	everywhere(t, func(s site) {
		ok(s.T, Check(s.Context(), s.store, s.at("x.csv"), false))
		old, next := s.table("old", 3), s.table("next", 2)
		ok(s.T, s.publishFile(old, false, nil))
		ok(s.T, s.publishFile(old, false, nil))
		s.holdsOnly(old)
		for _, err := range []error{Check(s.Context(), s.store, s.at("x.csv"), false), s.publishFile(next, false, nil)} {
			if !errors.Is(err, ErrOccupied) {
				s.Errorf("without overwrite: %v", err)
			}
		}
		s.holdsOnly(old)
		ok(s.T, s.publishFile(next, true, nil))
		s.holdsOnly(next)

		s.write("folder.csv/part-00000", "x")
		if err := Check(s.Context(), s.store, s.at("folder.csv"), true); !errors.Is(err, errIsFolder) {
			s.Errorf("a folder in the file's place: %v", err)
		}
		ok(s.T, Check(s.Context(), s.store, s.at("folder.csv/"), true))
	})
}

func TestOneFileAppearsWholeOrNotAtAll(t *testing.T) {
	everywhere(t, func(s site) {
		old, next := s.table("old", 2), s.table("next", 3)
		ok(s.T, s.publishFile(old, false, nil))
		next.files = next.files[:3]
		next.files[2].Sum++
		if _, lost := errors.AsType[*SourceError](s.publishFile(next, true, nil)); !lost {
			s.Error("the damaged part was not named")
		}
		s.holdsOnly(old)
	})
}

func TestLatePublisherOfOneFile(t *testing.T) {
	everywhere(t, func(s site) {
		late, next := s.table("late", 2), s.table("next", 2)
		asked := 0
		// It learns that the destination is its own, and then sleeps while another job takes that over.
		err := s.publishFile(late, true, func(context.Context) error {
			if asked++; asked > 1 {
				return errOver
			}
			return s.publishFile(next, true, nil)
		})
		if !errors.Is(err, errOver) {
			s.Errorf("the late publisher gave %v", err)
		}
		s.holdsOnly(next)
	})
}

func TestPartitionsAreReplacedWhole(t *testing.T) {
	everywhere(t, func(s site) {
		ok(s.T, s.publish(s.result("old", 0, "a=1/b=1/part-00000.csv", "a=2/b=1/part-00000.csv", "part-00000.csv.gz"), false))
		ok(s.T, Check(s.Context(), s.store, s.dest, true))
		next := s.result("next", 0, "a=2/b=2/part-00000.parquet")
		ok(s.T, s.publish(next, true))
		s.holds(next)
		for i, name := range []string{"day=1/data_0.parquet", "day=1/hour=2/part-00000-3f2a.c000.snappy.parquet"} {
			s.write(path.Join(fmt.Sprint(i), name), "x")
			if err := Check(s.Context(), s.store, s.at(fmt.Sprint(i)), true); !errors.Is(err, ErrOccupied) {
				s.Errorf("beside %s: %v", name, err)
			}
		}
	})
}
