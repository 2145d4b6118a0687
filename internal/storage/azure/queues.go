package azure

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"

	"github.com/whorl-mr/whorl/internal/storage"
)

const neverExpire = -1

// A body travels as base64, since a message holds only what XML can.
type queues struct{ client *azqueue.ServiceClient }

func (q queues) queue(name string) *azqueue.QueueClient {
	return q.client.NewQueueClient(prefix + "-" + name)
}

func (q queues) Send(ctx context.Context, queue string, body []byte) error {
	client := q.queue(queue)
	return explain("queue", queue, creating(ctx, storage.QueueCall, func() error {
		_, err := client.EnqueueMessage(ctx, base64.StdEncoding.EncodeToString(body), &azqueue.EnqueueMessageOptions{TimeToLive: new(int32(neverExpire))})
		return err
	}, func() error {
		_, err := client.Create(ctx, nil)
		return err
	}))
}

func (q queues) Receive(ctx context.Context, queue string, n int, hide time.Duration) ([]storage.Message, error) {
	resp, err := q.queue(queue).DequeueMessages(ctx, &azqueue.DequeueMessagesOptions{
		NumberOfMessages: new(int32(n)), VisibilityTimeout: new(int32(hide / time.Second)),
	})
	if err != nil {
		return nil, storage.UnlessMissing(explain("queue", queue, err))
	}
	messages := make([]storage.Message, len(resp.Messages))
	for i, m := range resp.Messages {
		body, err := base64.StdEncoding.DecodeString(value(m.MessageText))
		if err != nil { // not ours; it must not block those beside it
			body = []byte(value(m.MessageText))
		}
		messages[i] = storage.Message{ID: value(m.MessageID), Receipt: value(m.PopReceipt), Body: body}
	}
	return messages, nil
}

// Release sends the body again, because an update always replaces it.
func (q queues) Release(ctx context.Context, queue string, m storage.Message) error {
	_, err := q.queue(queue).UpdateMessage(ctx, m.ID, m.Receipt, base64.StdEncoding.EncodeToString(m.Body),
		&azqueue.UpdateMessageOptions{VisibilityTimeout: new(int32(0))})
	return explain("queue", queue, err)
}

func (q queues) Delete(ctx context.Context, queue string, m storage.Message) error {
	_, err := q.queue(queue).DeleteMessage(ctx, m.ID, m.Receipt, nil)
	return explain("queue", queue, err)
}

func (q queues) Length(ctx context.Context, queue string) (int, error) {
	resp, err := q.queue(queue).GetProperties(ctx, nil)
	return int(value(resp.ApproximateMessagesCount)), storage.UnlessMissing(explain("queue", queue, err))
}
