package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// servers returns the rows on PostgreSQL, which runs with its default settings and so flushes every commit.
func (l *lab) servers() []trial {
	text, records := l.text(200), l.fromKit("records", "records.txt", "--mb", l.scaled(500))
	table, init := l.points(1000, 20, 10)
	compare := func(id, work, check string, m measure, target float64, args []string, spark *entrant) trial {
		folder, s3 := onPostgres("Whorl on PostgreSQL", false, args), onPostgres("Whorl on PostgreSQL and S3", true, args)
		if id == "overhead" {
			folder, s3 = together(folder), together(s3)
		}
		return trial{name: work + ", on PostgreSQL", judge: l.kitCheck(check), rows: []row{
			versus("postgres/"+id, work+", PostgreSQL and a folder", m, target, folder, spark),
			versus("postgres-s3/"+id, work+", PostgreSQL and S3", m, 0, s3, spark),
		}}
	}
	return []trial{
		compare("wordcount", "Word count", "wordcount", wholeCommand, 4, l.whorl("wordcount", text), kitPeer("wordcount", "spark-rdd", text)),
		compare("sort", "Sort", "sort", wholeCommand, 4, l.whorl("sort", records), kitPeer("sort", "spark-sql", records)),
		compare("overhead", "An iteration with next to no work", "kmeans", iteration, 2, l.tinyLloyd(200),
			kitPeer("kmeans", "spark-rdd", table, "--init", init, "--max-iter", "200")),
	}
}

// servers holds a site's PostgreSQL and S3 server, each of which starts when first needed.
type servers struct {
	postgres *testenv.PostgresServer
	s3       *testenv.S3Server
}

func (s *servers) stop() {
	if s.postgres != nil {
		s.postgres.Stop()
	}
	if s.s3 != nil {
		s.s3.Stop()
	}
}

// newDatabase returns the URL of an empty database, and a place for its blobs.
func (s *site) newDatabase(inS3 bool) (url, place string, err error) {
	if s.servers.postgres == nil {
		s.servers.postgres, err = testenv.StartPostgres()
	}
	if err == nil && inS3 && s.servers.s3 == nil {
		s.servers.s3, err = testenv.StartS3()
	}
	if err != nil {
		return "", "", err
	}
	place = filepath.Join(s.dir, "shared")
	if inS3 {
		place = "s3://" + s.servers.s3.Bucket
		for _, variable := range s.servers.s3.Env() { // for this process and the commands that it starts
			name, value, _ := strings.Cut(variable, "=")
			err = cmp.Or(err, os.Setenv(name, value))
		}
	}
	url, dbErr := s.servers.postgres.NewDatabase()
	return url, place, cmp.Or(err, dbErr)
}

// onPostgres runs a job on new workers. Its input already lies where the blobs do, in a shared folder or a bucket, and its output goes there.
func onPostgres(name string, inS3 bool, args []string) *entrant {
	return &entrant{name: name, args: args, run: func(shared *site, out string) (sample, error) {
		url, place, err := shared.newDatabase(inS3)
		if err != nil {
			return sample{}, err
		}
		output := place + "/" + shared.newOutput()
		s := *shared // with a store of its own
		s.store, err = connect.Open(s.ctx, url, connect.WithBlobs(place))
		if err != nil {
			return sample{}, err
		}
		defer s.store.Close()
		cp := func(from, to string) error {
			_, err := timed(command(s.ctx, url, args[0], "cp", from, to))
			return err
		}
		placed := slices.Clone(args)
		for i, arg := range args {
			file, isInput := strings.CutPrefix(arg, s.inputs())
			if !isInput {
				continue
			}
			placed[i] = fmt.Sprint(place, "/input/", filepath.ToSlash(file))
			if !s.uploaded[placed[i]] {
				if err := cp(arg, placed[i]); err != nil {
					return sample{}, err
				}
				s.uploaded[placed[i]] = true
			}
		}
		var id string
		got, err := s.withFleet(slices.Repeat([]string{url}, fleetSize), args[0], nil, func([]*os.Process) (got sample, err error) {
			got, id, err = s.job(url, placed, output)
			return got, err
		})
		if err == nil && len(got.laps) > 1 {
			got.shared, err = s.sharedLaps(id, got.laps)
			got.note = fmt.Sprintf("both workers in %d of the last %d", len(got.shared), len(laterHalf(got.laps)))
		}
		switch {
		case err != nil:
			return got, err
		case inS3:
			return got, cp(output, out)
		}
		return got, os.Rename(output, out)
	}}
}
