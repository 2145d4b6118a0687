package output

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

// blobFolder is a destination among blobs: the store's own, or those in S3.
//
// Every write and deletion names the ETag that was seen before stillOurs last
// passed; a new file is created empty to give it one. _SUCCESS cannot be, so it
// is copied from a staged blob, which the next publisher deletes before all else.
//
// A blob's tag says which file of which destination it is, and whose: the
// digests of its name, the job, and the result, or "empty" for the last.
type blobFolder struct {
	blobs  storage.Blobs
	prefix string // ends with a slash
	// results holds the files to publish. If own, it is blobs itself, and can copy them.
	results storage.Blobs
	own     bool
}

func openBlobs(ctx context.Context, store *storage.Store, dest string) (blobFolder, error) {
	if _, err := connect.ParseAddress(dest); err != nil {
		return blobFolder{}, err
	}
	folder, _ := blobPrefix(dest)
	folder.Name += "/"
	d := blobFolder{prefix: folder.Name, results: store.Blobs, own: folder.Account == connect.Own}
	err := storage.CheckName(d.prefix + success)
	if err == nil {
		within := folder
		if FormatOf(dest) != "" { // it names one file
			within.Name = path.Dir(path.Clean(folder.Name)) + "/"
		}
		err = within.CheckWritable(ctx)
	}
	if err == nil {
		d.blobs, err = folder.Open(ctx, store)
	}
	return d, err
}

const emptyTag = "empty"

func (p *publication) jobTag(name string) string { return digest(name) + "-" + p.job + "-" }
func (p *publication) tag(name string) string {
	return digest(name) + "-" + strings.TrimPrefix(p.stage, stagePrefix)
}

func wroteHere(name string, b storage.Blob) bool { return strings.HasPrefix(b.Tag, digest(name)+"-") }
func isEmptyFile(name string, b storage.Blob) bool {
	return wroteHere(name, b) && strings.HasSuffix(b.Tag, emptyTag)
}

// isTaken reports whether a blob that is in the way may be replaced only with overwrite.
func (p *publication) isTaken(name string, b storage.Blob) bool {
	return !strings.HasPrefix(b.Tag, p.jobTag(name)) && !isEmptyFile(name, b)
}

func (d blobFolder) names(ctx context.Context) ([]string, error) {
	if self := strings.TrimSuffix(d.prefix, "/"); strings.Contains(self, "/") {
		if _, err := d.blobs.Stat(ctx, self); err == nil {
			return nil, errors.New("a file of that name exists, so it cannot be a folder; choose another destination")
		} else if !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
	}
	list, err := d.blobs.List(ctx, d.prefix)
	var names []string
	for _, b := range list {
		if name := b.Name[len(d.prefix):]; !isEmptyFile(name, b) {
			names = append(names, name)
		}
	}
	return names, err
}

// blobSurvey sorts what a destination holds by what is to become of it.
type blobSurvey struct {
	found  map[string]storage.Blob // by name within the destination
	rivals []storage.Blob          // staged by others
	stale  []storage.Blob          // of an old result, and not to be written again
	taken  string                  // a name that only overwrite may touch
	done   bool
}

func (d blobFolder) survey(ctx context.Context, p *publication) (blobSurvey, error) {
	list, err := d.blobs.List(ctx, d.prefix)
	s := blobSurvey{found: make(map[string]storage.Blob, len(list))}
	for _, b := range list {
		name := b.Name[len(d.prefix):]
		s.found[name] = b
		switch {
		case name == p.stage:
			continue
		case strings.HasPrefix(name, stagePrefix):
			s.rivals = append(s.rivals, b)
			continue
		case p.has[name] || name == success:
		case isPart(name) || wroteHere(name, b):
			s.stale = append(s.stale, b)
		default:
			continue
		}
		if p.isTaken(name, b) {
			s.taken = name
		}
	}
	s.done = s.found[success].Tag == p.tag(success)
	for _, f := range p.files {
		s.done = s.done && s.found[f.Name].Tag == p.tag(f.Name)
	}
	return s, err
}

func (d blobFolder) round(ctx context.Context, p *publication) error {
	s, err := d.survey(ctx, p)
	if err != nil {
		return err
	}
	if !s.done {
		err = d.replace(ctx, p, s)
		if errors.Is(err, storage.ErrConflict) {
			return errAgain
		}
	}
	if err == nil {
		err = d.blobs.Delete(ctx, d.prefix+p.stage, "")
	}
	return err
}

// makeRoom stops other publishers, and takes an old result away.
func (d blobFolder) makeRoom(ctx context.Context, p *publication, s blobSurvey) error {
	if len(s.found) == 0 {
		return nil
	}
	if err := p.stillOurs(ctx); err != nil {
		return errors.Join(err, d.withdraw(ctx, p, s.found))
	}
	if s.taken != "" && !p.overwrite {
		return occupied(s.taken)
	}
	if len(s.rivals) > 0 {
		if err := d.remove(ctx, s.rivals); err != nil {
			return err
		}
		return errAgain // one of them may have finished meanwhile
	}
	return d.clear(ctx, p, s)
}

// stage stores the manifest under a name of this publisher's, unless the survey found it there.
func (d blobFolder) stage(ctx context.Context, p *publication, s blobSurvey) (err error) {
	if _, staged := s.found[p.stage]; !staged {
		_, err = d.blobs.Put(ctx, d.prefix+p.stage, storage.PutOptions{}, storage.Bytes(p.manifest))
	}
	return err
}

func (d blobFolder) replace(ctx context.Context, p *publication, s blobSurvey) error {
	if err := d.makeRoom(ctx, p, s); err != nil {
		return err
	}
	var staging errgroup.Group
	staging.Go(func() error { return d.stage(ctx, p, s) })
	targets, err := d.reserve(ctx, p, s.found)
	if err := cmp.Or(staging.Wait(), err); err != nil {
		return err
	}
	if p.stillOurs(ctx) != nil {
		return errAgain // the next round finds what to withdraw
	}
	err = each(ctx, p.files, func(ctx context.Context, i int, f File) error {
		_, err := d.fill(ctx, p, f, targets[i])
		return err
	})
	if err != nil {
		return err
	}
	_, err = d.blobs.Copy(ctx, d.prefix+success, d.prefix+p.stage, storage.PutOptions{If: storage.Condition{Absent: true}, Tag: p.tag(success), Durable: true})
	if errors.Is(err, storage.ErrNotFound) {
		return errAgain
	}
	return err
}

func (d blobFolder) remove(ctx context.Context, blobs []storage.Blob) error {
	return each(ctx, blobs, func(ctx context.Context, _ int, b storage.Blob) error { return d.blobs.Delete(ctx, b.Name, b.ETag) })
}

// withdraw removes what a job that is over had only reserved.
func (d blobFolder) withdraw(ctx context.Context, p *publication, found map[string]storage.Blob) error {
	var ours []storage.Blob
	for _, f := range p.files {
		if b := found[f.Name]; b.Tag == p.jobTag(f.Name)+emptyTag {
			ours = append(ours, b)
		}
	}
	if b, ok := found[p.stage]; ok {
		ours = append(ours, b)
	}
	return d.remove(ctx, ours)
}

// clear takes an old result away, unless the new one turns out to be lost.
func (d blobFolder) clear(ctx context.Context, p *publication, s blobSurvey) error {
	if s.taken != "" {
		err := each(ctx, p.files, func(ctx context.Context, _ int, f File) error {
			if f.Blob == "" || s.found[f.Name].Tag == p.tag(f.Name) {
				return nil
			}
			b, err := d.results.Stat(ctx, f.Blob)
			if err == nil && b.Size != f.Size {
				err = errDamaged
			}
			return f.blame(err)
		})
		if err != nil {
			return err
		}
	}
	if old, ok := s.found[success]; ok {
		if old.Tag == p.tag(success) {
			// A listing is no snapshot: a twin may have finished while it was read.
			if again, err := d.survey(ctx, p); err != nil || again.done {
				return errors.Join(err, errAgain)
			}
		}
		if err := d.blobs.Delete(ctx, old.Name, old.ETag); err != nil {
			return err
		}
	}
	return d.remove(ctx, s.stale)
}

// reserve returns a blob for each file to replace.
func (d blobFolder) reserve(ctx context.Context, p *publication, found map[string]storage.Blob) ([]storage.Blob, error) {
	targets := make([]storage.Blob, len(p.files))
	return targets, each(ctx, p.files, func(ctx context.Context, i int, f File) (err error) {
		targets[i] = found[f.Name]
		if targets[i].ETag == "" {
			opt := storage.PutOptions{If: storage.Condition{Absent: true}, Tag: p.jobTag(f.Name) + emptyTag}
			targets[i], err = d.blobs.Put(ctx, d.prefix+f.Name, opt, storage.Bytes(nil))
		}
		return err
	})
}

// fill gives target the content of f, reads back what was copied unseen, and returns the ETag.
func (d blobFolder) fill(ctx context.Context, p *publication, f File, target storage.Blob) (etag string, err error) {
	opt := storage.PutOptions{If: storage.Condition{ETag: target.ETag}, Tag: p.tag(f.Name), Durable: true}
	switch {
	case target.Tag == opt.Tag && (!d.own || f.Lent || target.ETag == f.Placed):
		return target.ETag, nil
	case !d.own || f.Lent: // the content passes through here, and is checked before the write is complete
		target, err = d.blobs.Put(ctx, target.Name, opt, func(w io.Writer) error { return f.copyTo(ctx, d.results, w) })
		return target.ETag, err
	case target.Tag == opt.Tag:
	case f.Blob == "":
		target, err = d.blobs.Put(ctx, target.Name, opt, storage.Bytes(f.Data))
	default:
		target, err = d.blobs.Copy(ctx, target.Name, f.Blob, opt)
	}
	if err != nil || f.Blob == "" {
		return target.ETag, f.blame(err)
	}
	if err := d.readBack(ctx, f, target); err != nil {
		return "", err
	}
	return target.ETag, nil
}

// readBack checks a copy of f, and removes it if it is damaged.
func (d blobFolder) readBack(ctx context.Context, f File, target storage.Blob) error {
	body, err := storage.Stream(ctx, d.blobs, target.Name, target.ETag, 0, f.Size+1)
	if err == nil {
		defer body.Close()
		err = f.verify(io.Discard, body)
	}
	if errors.Is(err, errDamaged) || errors.Is(err, storage.ErrNotFound) {
		if err := d.blobs.Delete(ctx, target.Name, target.ETag); err != nil {
			return err
		}
		// If the source is sound, only the copy was not.
		if err = f.copyTo(ctx, d.blobs, io.Discard); err == nil {
			err = errAgain
		}
	}
	return err
}
