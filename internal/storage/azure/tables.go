package azure

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/storage"
)

// A row is an entity whose value is cut into the binary properties V0, V1, ...
const (
	rowFormat     = 1
	propertyBytes = 64 << 10
)

type tables struct{ client *aztables.ServiceClient }

func (t tables) table(p storage.Partition) *aztables.Client {
	return t.client.NewClient(prefix + p.Table)
}

// partitionKey stands in for the empty key, which the SDK refuses, with one
// that the contract leaves free.
func partitionKey(p storage.Partition) string { return cmp.Or(p.Key, "ø") }

func rowName(p storage.Partition, key string) string { return p.Table + "/" + p.Key + "/" + key }

func encodeRow(p storage.Partition, key string, value []byte) ([]byte, error) {
	e := entity{"PartitionKey": partitionKey(p), "RowKey": key, "Format": rowFormat}
	for i := 0; len(value) > 0; i++ {
		name, n := "V"+strconv.Itoa(i), min(len(value), propertyBytes)
		e[name], e[name+"@odata.type"], value = value[:n], "Edm.Binary", value[n:]
	}
	return json.Marshal(e)
}

// entity is a row as it travels.
type entity map[string]any

func (e entity) text(name string) string {
	s, _ := e[name].(string)
	return s
}

func (e entity) row() (storage.Row, error) {
	if e["Format"] != float64(rowFormat) {
		return storage.Row{}, fmt.Errorf("row %q is not in format %d; if Whorl wrote it, use a newer build", e.text("RowKey"), rowFormat)
	}
	modified, err := time.Parse(time.RFC3339Nano, e.text("Timestamp"))
	row := storage.Row{Key: e.text("RowKey"), ETag: e.text("odata.etag"), Modified: modified}
	for i := 0; err == nil && e["V"+strconv.Itoa(i)] != nil; i++ {
		row.Value, err = base64.StdEncoding.AppendDecode(row.Value, []byte(e.text("V"+strconv.Itoa(i))))
	}
	return row, err
}

// leanReplies spares the SDK its work on entities, which it would decode twice
// only to encode them again. An insert asks for no echo, and the reply to a
// context from decodingInto is decoded once, here.
type leanReplies struct{}

func decodingInto(ctx context.Context, v any) context.Context {
	return context.WithValue(ctx, leanReplies{}, v)
}

func (leanReplies) Do(req *policy.Request) (*http.Response, error) {
	if raw := req.Raw(); raw.Method == http.MethodPost && !strings.HasSuffix(raw.URL.Path, "$batch") {
		raw.Header.Set("Prefer", "return-no-content")
	}
	resp, err := req.Next()
	if v := req.Raw().Context().Value(leanReplies{}); v != nil && err == nil && resp.StatusCode == http.StatusOK {
		err = runtime.UnmarshalAsJSON(resp, v)
		resp.Body = http.NoBody
	}
	return resp, err
}

func (t tables) Get(ctx context.Context, p storage.Partition, key string) (storage.Row, error) {
	var found entity
	resp, err := t.table(p).GetEntity(decodingInto(ctx, &found), partitionKey(p), key, nil)
	var row storage.Row
	if err == nil {
		row, err = found.row()
		row.ETag = string(resp.ETag)
	}
	return row, explain("table", rowName(p, key), err)
}

func literal(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

func (t tables) Query(ctx context.Context, p storage.Partition, from, to string) ([]storage.Row, error) {
	filter := "PartitionKey eq " + literal(partitionKey(p))
	if from != "" {
		filter += " and RowKey ge " + literal(from)
	}
	if to != "" {
		filter += " and RowKey lt " + literal(to)
	}
	pager := t.table(p).NewListEntitiesPager(&aztables.ListEntitiesOptions{Filter: &filter, Format: new(aztables.MetadataFormatMinimal)})
	var rows []storage.Row
	for {
		var page struct{ Value []entity }
		_, err := pager.NextPage(decodingInto(ctx, &page))
		for i := 0; err == nil && i < len(page.Value); i++ {
			var row storage.Row
			row, err = page.Value[i].row()
			rows = append(rows, row)
		}
		if err != nil {
			return nil, storage.UnlessMissing(explain("table", rowName(p, from), err))
		}
		if !pager.More() { // an empty page is not the end
			return rows, nil
		}
		storage.Count(ctx, storage.TableCall)
	}
}

func (t tables) Put(ctx context.Context, p storage.Partition, key string, value []byte, cond storage.Condition) (string, error) {
	data, err := encodeRow(p, key, value)
	if err != nil {
		return "", err
	}
	table := t.table(p)
	var etag azcore.ETag
	write := func() error {
		switch {
		case cond.Absent:
			resp, err := table.AddEntity(ctx, data, nil)
			etag = resp.ETag
			return err
		case cond.ETag != "":
			resp, err := table.UpdateEntity(ctx, data, &aztables.UpdateEntityOptions{IfMatch: new(azcore.ETag(cond.ETag)), UpdateMode: aztables.UpdateModeReplace})
			etag = resp.ETag
			return err
		}
		resp, err := table.UpsertEntity(ctx, data, &aztables.UpsertEntityOptions{UpdateMode: aztables.UpdateModeReplace})
		etag = resp.ETag
		return err
	}
	err = creating(ctx, storage.TableCall, write, func() error {
		_, err := table.CreateTable(ctx, nil)
		return err
	})
	return string(etag), unmet("table", rowName(p, key), cond, err)
}

func (t tables) Delete(ctx context.Context, p storage.Partition, keys ...string) error {
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	if len(keys) > 1 {
		// One missing row fails a batch, and the SDK does not say why it failed.
		if err := explain("table", rowName(p, keys[0]), t.deleteBatch(ctx, p, keys)); err == nil || errors.Is(err, storage.ErrTransient) {
			return err
		}
		storage.Count(ctx, storage.Usage{Table: int64(len(keys))})
	}
	return async.Each(ctx, len(keys), 8, func(ctx context.Context, i int) error {
		_, err := t.table(p).DeleteEntity(ctx, partitionKey(p), keys[i], nil)
		return storage.UnlessMissing(explain("table", rowName(p, keys[i]), err))
	})
}

func (t tables) deleteBatch(ctx context.Context, p storage.Partition, keys []string) (err error) {
	defer func() {
		if recover() != nil { // the SDK panics on an empty reply
			err = errors.New("unreadable reply to a batch")
		}
	}()
	actions := make([]aztables.TransactionAction, len(keys))
	for i, key := range keys {
		if strings.Contains(p.Key+key, "'") { // the SDK does not escape it in a batch
			return errors.ErrUnsupported
		}
		actions[i].ActionType = aztables.TransactionTypeDelete
		if actions[i].Entity, err = encodeRow(p, key, nil); err != nil {
			return err
		}
	}
	_, err = t.table(p).SubmitTransaction(ctx, actions, nil)
	return err
}
