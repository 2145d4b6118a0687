package azure

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/storagetest"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// emulator is shared by the tests, and started by the first that needs it.
var emulator struct {
	once   sync.Once
	server *testenv.AzuriteServer
	err    error
}

func TestMain(m *testing.M) {
	m.Run()
	if emulator.server != nil {
		emulator.server.Stop()
	}
}

func azurite(t testing.TB) *testenv.AzuriteServer {
	t.Helper()
	emulator.once.Do(func() { emulator.server, emulator.err = testenv.StartAzurite() })
	testenv.Require(t, emulator.err)
	return emulator.server
}

func open(t testing.TB, spec string, opt Options) *storage.Store {
	t.Helper()
	s, err := Open(t.Context(), spec, opt)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// TestConformance runs on the account in WHORL_TEST_ACCOUNT, or else on Azurite.
func TestConformance(t *testing.T) {
	spec, run := os.Getenv("WHORL_TEST_ACCOUNT"), storagetest.Run
	if spec == "" {
		spec, run = azurite(t).ConnectionString, storagetest.RunDisposable
	}
	run(t, storagetest.Retrying(open(t, spec, Options{})))
}

func BenchmarkAzurite(b *testing.B) {
	ctx, s := b.Context(), open(b, azurite(b).ConnectionString, Options{})
	for _, size := range []int{200, 20_000} {
		value := make([]byte, size)
		run := func(name string, op func() error) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					ok(b, op())
				}
			})
		}
		var etag string
		run("RowPut", func() (err error) {
			etag, err = s.Tables.Put(ctx, part, "k", value, storage.Condition{ETag: etag})
			return err
		})
		run("RowGet", func() error {
			_, err := s.Tables.Get(ctx, part, "k")
			return err
		})
		run("RowQuery", func() error {
			_, err := s.Tables.Query(ctx, part, "k", "l")
			return err
		})
	}
}
