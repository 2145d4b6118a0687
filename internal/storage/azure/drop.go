package azure

import (
	"context"

	"github.com/whorl-mr/whorl/internal/storage"
)

func (t tables) drop(ctx context.Context, table string) error {
	_, err := t.client.DeleteTable(ctx, prefix+table, nil)
	return storage.UnlessMissing(explain("table", table, err))
}

func (q queues) drop(ctx context.Context, queue string) error {
	_, err := q.queue(queue).Delete(ctx, nil)
	return storage.UnlessMissing(explain("queue", queue, err))
}
