package submit

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// Module is the path of Whorl's module.
const Module = "github.com/whorl-mr/whorl"

// findBinary pins the job to the executable that it ships, if any. The file stays open, so that a new build cannot take its place.
func (d *Draft) findBinary() (err error) {
	switch {
	case d.options.Binary != "":
		d.binary, err = os.Open(d.options.Binary)
	case d.options.Ship:
		d.binary, err = worker.OpenSelf()
	default:
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot open the binary to ship; give --binary the path of a build of this program: %w", err)
	}
	info, err := buildinfo.Read(d.binary)
	if err != nil {
		return fmt.Errorf("%s is not a Go executable; build one with go build", d.binary.Name())
	}
	if !slices.ContainsFunc(append(info.Deps, &info.Main), func(m *debug.Module) bool { return m.Path == Module }) {
		return fmt.Errorf("%s is not a Whorl program: it was built without %s; give --binary a build of this program", d.binary.Name(), Module)
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	binary := &ledger.Binary{Platform: settings["GOOS"] + "/" + settings["GOARCH"]}
	if binary.SHA256, err = ledger.HashBinary(d.binary); err != nil {
		return fmt.Errorf("reading the binary to ship: %w", err)
	}
	d.Spec.Binary, d.Spec.Code = binary, "sha256-"+binary.SHA256[:32]
	return nil
}

func (d *Draft) storeBinary(ctx context.Context, db *ledger.Ledger) error {
	if d.binary == nil {
		return nil
	}
	info, err := d.binary.Stat()
	if err == nil {
		err = db.StoreBinary(ctx, &d.Spec.Header, io.NewSectionReader(d.binary, 0, info.Size()))
	}
	if err != nil {
		return fmt.Errorf("shipping the binary: %w", err)
	}
	return nil
}
